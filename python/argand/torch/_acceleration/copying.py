"""Copies of a module as it was before `accelerate`."""

import copy
import weakref
from collections.abc import Callable
from typing import Any

from torch import Tensor, nn
from torch.utils._pytree import tree_leaves

from .swapping import revert

# The attributes of every module that hold its hooks.
_HOOKS = frozenset(name for name, value in vars(nn.Module()).items() if "hooks" in name and isinstance(value, dict))
_TABLES = ("_parameters", "_buffers", "_modules")


def shallow_twin(module: Any, twins: dict[int, nn.Module]) -> nn.Module:
    """New modules of the original classes, with the same tensors and hooks. `twins` collects them by identity."""
    if id(module) not in twins:
        twin = twins[id(module)] = object.__new__(type(module))
        vars(twin).update(vars(module) | {table: copy.copy(vars(module)[table]) for table in _TABLES})
        revert(twin)
        for name, child in twin._modules.items():
            twin._modules[name] = None if child is None else shallow_twin(child, twins)
    return twins[id(module)]


def isolated_twin(module: nn.Module, convert: Callable[[Tensor], Tensor]) -> nn.Module:
    """A copy without hooks that shares nothing with the module, and has `convert(x)` for each tensor x."""
    copies: dict[int, Any] = {}
    root = shallow_twin(module, copies)
    states = [vars(twin) for twin in copies.values()]
    mutable = []
    for state in states:
        state.pop("_compiled_call_impl", None)
        for name, value in state.items():
            if name in _HOOKS:
                state[name] = type(value)()
            elif name != "_modules" and not isinstance(value, (int, float, str, type(None))):
                mutable.append((state, name, value))
    # `deepcopy` takes what it finds here for the copy. It would refuse a tensor with a history.
    for _, _, value in mutable:
        for x in value.values() if isinstance(value, dict) else tree_leaves(value):
            if isinstance(x, Tensor) and id(x) not in copies:
                converted = convert(x.detach())
                copies[id(x)] = nn.Parameter(converted, False) if isinstance(x, nn.Parameter) else converted
    for state, name, value in mutable:
        state[name] = copy.deepcopy(value, copies)
    return root


class Scriptable:
    """As a module's `__prepare_scriptable__`, it gives TorchScript the code that the module had before.

    The containers need it too, since TorchScript puts what it gets into the parent, which must then be a twin itself.
    """

    def __init__(self, module: nn.Module | None) -> None:
        # A cycle would keep the weights until the next garbage collection. A shallow copy may outlive the module.
        self._module = (lambda: None) if module is None else weakref.ref(module)

    def __reduce__(self) -> Any:
        return Scriptable, (self._module(),)

    def __call__(self) -> Any:
        twin = shallow_twin(self._module(), {})
        return getattr(twin, "__prepare_scriptable__", lambda: twin)()
