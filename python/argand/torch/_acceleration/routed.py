"""The methods that turn the routing mode on and off around a module's own."""

import inspect
from collections.abc import Callable
from functools import partial, update_wrapper
from itertools import islice
from types import FunctionType, MethodType
from typing import Any, TypeAlias

import torch
from torch import Tensor, nn
from torch._C import _len_torch_function_stack
from torch.compiler import is_dynamo_compiling

from .bystanders import FUSED, bystanders
from .chain import linked_methods
from .fallback import is_foreign
from .mode import Routing, active_routing, without_routing
from .names import is_user_written, names_in
from .swapping import Factory, override, swap, swapped_by

Method: TypeAlias = Callable[..., Any]
# Beside the work on a tensor with fewer elements, even the few microseconds that it takes to find a verdict count.
_SMALL = 2**12


def _size(x: Any, depth: int = 2) -> int:
    """Roughly how much work an argument stands for. An integer may be a length."""
    if type(x) in (Tensor, nn.Parameter):
        x = x.numel()
    elif isinstance(x, (list, tuple, dict)) and depth:
        return sum([_size(part, depth - 1) for part in islice(x.values() if isinstance(x, dict) else x, 16)])
    return x if isinstance(x, int) else 0  # A tracer's sizes are not plain numbers.


def _situation(name: str, module: nn.Module, arguments: tuple[Any, ...]) -> tuple[Any, ...]:
    """Calls of a method that agree in all this are likely to agree in whether they gain."""
    situation: tuple[Any, ...] = name, module.training, torch.is_grad_enabled(), torch._C._is_any_autocast_enabled()
    for x in arguments:
        kind = (x.dtype, x.is_cpu, x.requires_grad) if type(x) is Tensor else type(x).__name__
        situation += kind, _size(x).bit_length()
    return situation


def _swap_bystanders(module: nn.Module, old: Factory, new: Factory) -> None:
    for child in bystanders(module):
        if swapped_by(child) is old and not isinstance(child, FUSED):
            swap(child, new)


def _stand_down(module: Any, input: Any) -> None:
    """For a module that has never gained. Its children lose their wrappers, and a small input skips the verdicts."""
    _swap_bystanders(module, unrouted_methods, no_methods)
    if type(input) is Tensor and (size := _size(input)) < _SMALL:
        override(module, "_argand_idle_sizes", module._argand_idle_sizes | {input.dtype: 2 ** size.bit_length() - 1})


def _run_eagerly(name: str, method: Method, module: nn.Module, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Runs the method under the mode, unless it gained nothing the first time that it was in this situation.

    The verdict never changes after that, so a checkpoint's recomputation routes what its first run did.
    """
    arguments = (*args, *kwargs.values()) if kwargs else args
    situation = _situation(name, module, arguments)
    verdicts = module.__dict__.get("_argand_verdicts", {})
    verdict = verdicts.get(situation)
    # Images of bytes are no reason to stand aside, since the method converts them.
    if verdict is False or is_foreign(*[x for x in arguments if isinstance(x, Tensor) and x.dtype != torch.uint8]):
        return method(module, *args, **kwargs)
    if verdict is None:
        verdicts[situation] = True
        _swap_bystanders(module, no_methods, unrouted_methods)
    mode = Routing(module.__dict__.get("_argand_accuracy"), is_traced=False)
    # Unlike `with`, this leaves no gap in which a KeyboardInterrupt could strand the mode.
    try:
        torch._C._push_on_torch_function_stack(mode)
        result = method(module, *args, **kwargs)
    finally:
        if active_routing() is mode:
            torch._C._pop_torch_function_stack()
    if verdict is None:
        verdicts[situation] = mode.has_gained
        if not any(verdicts.values()):
            _stand_down(module, args[0] if name == "forward" and len(args) == 1 and not kwargs else None)
    return result


def _with_routing(original: type[nn.Module], name: str, replacement: Method | None = None) -> Method:
    def routed(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        method = replacement or getattr(original, name)  # The user may patch the class.
        if not is_dynamo_compiling():
            if _len_torch_function_stack() and active_routing() is not None:
                return nested(self, *args, **kwargs)
            # This is all that a tiny module with nothing to gain pays, so it calls no function of ours.
            size = x.numel() if len(args) == 1 and not kwargs and type(x := args[0]) is Tensor else None
            if type(size) is int and size <= self._argand_idle_sizes.get(x.dtype, -1) and name == "forward":
                return method(self, x)
            return _run_eagerly(name, method, self, args, kwargs)
        from .tracing import may_enter_mode

        outer = active_routing()
        if (outer is not None and outer.is_traced) or is_foreign() or not may_enter_mode():
            return method(self, *args, **kwargs)
        with Routing(getattr(self, "_argand_accuracy", None), is_traced=True):
            return method(self, *args, **kwargs)

    nested = without_routing(routed)
    return routed


class _OnlyOnInstances:
    """A `forward` that instances see, while the class shows its original."""

    def __init__(self, forward: Method, original: type[nn.Module]) -> None:
        forward.__code__ = forward.__code__.replace()  # Dynamo allows each code object only a few compilations.
        self.forward, self.original = update_wrapper(forward, original.forward, updated=()), original

    def __get__(self, module: nn.Module | None, owner: type | None = None) -> Any:
        if module is None:
            return self.original.forward
        # Dynamo cannot trace the binding of a method.
        return partial(self.forward, module) if is_dynamo_compiling() else MethodType(self.forward, module)


def _safe_from_fx(forward: Method, original: type[nn.Module]) -> Any:
    """If the class's `forward` has variable or keyword-only arguments, fx edits its code, which breaks a wrapper."""
    parameters = inspect.signature(original.forward).parameters.values()
    is_edited = any(x.kind in (x.VAR_POSITIONAL, x.KEYWORD_ONLY, x.VAR_KEYWORD) for x in parameters)
    return _OnlyOnInstances(forward, original) if is_edited else forward


def _checkpointed_methods(kind: type[nn.Module]) -> set[str]:
    """Those that the class may hand to `checkpoint`, which calls them again outside `forward`."""
    attributes = {name: value for base in kind.__mro__[::-1] for name, value in vars(base).items()}
    names = {
        name: names_in(value.__code__)
        for name, value in attributes.items()
        if isinstance(value, FunctionType) and is_user_written(value) and not name.startswith("__")
    }
    beside_checkpoints = [used for used in names.values() if any("checkpoint" in name for name in used)]
    return {name for name in names if any(name in used for used in beside_checkpoints)}


def routed_methods(original: type[nn.Module]) -> dict[str, Any]:
    """The factory for a module whose calls may gain."""
    methods = {name: _with_routing(original, name) for name in _checkpointed_methods(original)}
    return methods | {"forward": _safe_from_fx(_with_routing(original, "forward"), original), "_argand_idle_sizes": {}}


def linked_and_routed_methods(original: type[nn.Module]) -> dict[str, Any]:
    """The factory for one that also passes activations between its layers in any memory order."""
    linked = linked_methods(original)
    forward = {"forward": _with_routing(original, "forward", linked["forward"])} if linked else {}
    return linked | routed_methods(original) | forward


def unrouted_methods(original: type[nn.Module]) -> dict[str, Any]:
    """The factory for a module that would otherwise pay for its parent's mode."""

    def forward(self: nn.Module, /, *args: Any, **kwargs: Any) -> Any:
        return original.forward(self, *args, **kwargs)

    return {"forward": _safe_from_fx(without_routing(forward), original)}


def no_methods(original: type[nn.Module]) -> dict[str, Any]:
    """The factory for such a module while its parent needs no mode."""
    return {}
