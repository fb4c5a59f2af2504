"""Finds the names of PyTorch's that a module's `forward` uses, itself and through its helpers, without running it.

The search is by name and errs both ways. A mistake costs speed or a warning, and never changes a result.
"""

import dis
import inspect
import sys
from collections.abc import Iterator
from functools import lru_cache, partial
from types import BuiltinFunctionType, CodeType, FunctionType, MethodDescriptorType, MethodType, ModuleType
from typing import Any

import torch
from torch import Tensor, nn

# Each step leads from a name to its object, or from an object to a part of it. A call of a helper takes one to three.
_MOST_STEPS = 12
_OPERATORS = {"@": "matmul", "/": "div", "**": "pow"}
_ATTRIBUTE_LOADS = ("LOAD_ATTR", "LOAD_METHOD")
_LIBRARIES = sys.stdlib_module_names | {"argand", "numpy", "torch"}


def is_user_written(thing: Any) -> bool:
    """Whether a function, a class or a Python module comes from neither PyTorch, NumPy, Argand nor Python."""
    home = thing.__name__ if isinstance(thing, ModuleType) else getattr(thing, "__module__", None)
    return str(home).partition(".")[0] not in _LIBRARIES


def _is_readable(thing: Any) -> bool:
    """A user's layer may inherit its calls from one of PyTorch's."""
    home = str(thing.__module__)
    return is_user_written(thing) or (home.startswith("torch.nn.modules.") and home != nn.Module.__module__)


def _inner(code: CodeType) -> list[CodeType]:
    return [constant for constant in code.co_consts if isinstance(constant, CodeType)]


@lru_cache(4096)
def names_in(code: CodeType) -> frozenset[str]:
    """All its globals and attributes, and those of its inner functions."""
    return frozenset(code.co_names).union(*map(names_in, _inner(code)))


@lru_cache(4096)
def _torch_names_in(code: CodeType) -> frozenset[str]:
    """The names that may be PyTorch's. An operator counts as its function, and `1j` as "complex"."""
    names = {"complex" for constant in code.co_consts if isinstance(constant, complex)}
    steps = list(dis.get_instructions(code))
    for before, step, after in zip(steps, steps[1:], steps[2:], strict=False):
        if step.opname == "BINARY_OP" and step.argrepr in _OPERATORS:
            names.add(_OPERATORS[step.argrepr])
        elif step.opname in ("LOAD_GLOBAL", "IMPORT_FROM"):
            names.add(step.argval)
        elif step.opname in _ATTRIBUTE_LOADS:
            # Some instructions load two variables at once.
            owner = before.argval[-1] if type(before.argval) is tuple and before.argval else before.argval
            is_package = step.argval == "fft" and after.opname in _ATTRIBUTE_LOADS
            if not is_package and owner not in ("self", "math", "np"):
                names.add(step.argval)
    return frozenset(names).union(*map(_torch_names_in, _inner(code)))


def _parts(thing: Any) -> Iterator[Any]:
    """What a call of the thing may reach, other than its attributes."""
    if isinstance(thing, FunctionType):
        yield vars(thing).get("__wrapped__")
        if _is_readable(thing):
            yield from (thing.__globals__.get(name) for name in names_in(thing.__code__))
            yield from thing.__defaults__ or ()
            for cell in thing.__closure__ or ():
                try:
                    yield cell.cell_contents
                except ValueError:  # The variable has no value yet.
                    continue
    elif isinstance(thing, MethodType | staticmethod | classmethod):
        yield thing.__func__
    elif isinstance(thing, partial):
        yield from (thing.func, *thing.args, *thing.keywords.values())
    elif isinstance(thing, property):
        yield thing.fget
    elif type(thing) in (list, tuple, dict):
        yield from filter(callable, thing.values() if isinstance(thing, dict) else thing)
    elif isinstance(thing, type) and issubclass(thing, torch.autograd.Function):
        yield inspect.getattr_static(thing, "forward")


def _namespaces(thing: Any) -> list[Any]:
    """The dictionaries of the thing's attributes. Reading them runs none of its code."""
    if isinstance(thing, ModuleType):
        return [vars(thing)] if is_user_written(thing) else []
    kind = thing if isinstance(thing, type) else type(thing)
    spaces: list[Any] = [vars(base) for base in kind.__mro__ if _is_readable(base)]
    if spaces and not isinstance(thing, type):
        spaces.append(getattr(thing, "__dict__", {}))
    return [*spaces, thing._modules] if isinstance(thing, nn.Module) else spaces


def _own_names(thing: Any) -> frozenset[str]:
    if isinstance(thing, FunctionType) and _is_readable(thing):
        return _torch_names_in(thing.__code__)
    if isinstance(thing, FunctionType | BuiltinFunctionType | MethodDescriptorType):  # perhaps under another name
        return frozenset({thing.__name__.removeprefix("fft_").removeprefix("linalg_")})
    dtype = thing.dtype if isinstance(thing, Tensor) else thing
    is_complex = isinstance(thing, complex) or (isinstance(dtype, torch.dtype) and dtype.is_complex)
    return frozenset({"complex"} if is_complex else ())


def names_used(module: nn.Module) -> set[str]:
    """The `forward` of another module does not count, since that module is examined by itself."""
    used: set[str] = set()
    wanted = {"forward", "__call__"}
    reached: dict[int, Any] = {}
    spaces: list[tuple[Any, bool]] = []
    found: list[Any] = [module]
    for _ in range(_MOST_STEPS):
        fresh = {id(thing): thing for thing in found if id(thing) not in reached}
        if not fresh:
            break
        reached |= fresh
        found = []
        for thing in fresh.values():
            used |= _own_names(thing)
            if isinstance(thing, FunctionType) and _is_readable(thing):
                wanted |= names_in(thing.__code__)
            found += _parts(thing)
            is_other_module = isinstance(thing, nn.Module) and thing is not module
            spaces += [(space, is_other_module) for space in _namespaces(thing)]
        for space, is_other_module in spaces:
            found += [space[name] for name in wanted & space.keys() if name != "forward" or not is_other_module]
    return used
