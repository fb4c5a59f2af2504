"""Turns the routing mode on while the user's own `forward` methods run, wherever their code may gain from it."""

from collections.abc import Callable, Iterator
from itertools import chain
from types import FunctionType
from typing import Any

import torch
from torch import Tensor, nn
from torch._C import _len_torch_function_stack
from torch.compiler import is_dynamo_compiling
from torch.nn.modules.lazy import LazyModuleMixin

from ..functional._arguments import Accuracy
from .fallback import is_foreign
from .mode import Routing, active_routing, without_routing
from .names import is_user_written, names_in, names_used
from .routes import ROUTES
from .swapping import original_class, override, revert, swap, swapped_by, unswap

_ROUTED = frozenset(route.name for route in ROUTES.values())
# Code that uses one of these names makes or expects complex values, whatever its parameters are.
_SIGNS_OF_COMPLEX = frozenset(
    {"complex", "polar", "imag", "angle", "sgn", "conj", "view_as_complex", "view_as_real"}
    | {"chalf", "cfloat", "cdouble", "complex32", "complex64", "complex128"}
    | {name for name in _ROUTED if "fft" in name or "stft" in name}
)
# PyTorch does not take the fused paths of these under a function mode.
_FUSED = (nn.MultiheadAttention, nn.TransformerEncoderLayer, nn.TransformerEncoder)


def _situation(name: str, module: nn.Module, arguments: tuple[Any, ...]) -> tuple[Any, ...] | None:
    """Calls of a method that agree in all this are likely to agree in whether they gain. Without tensors it is None."""
    situation: tuple[Any, ...] = ()
    for x in arguments:
        if type(x) is Tensor and type(size := x.numel()) is int:  # A tracer's sizes are not plain numbers.
            situation += (x.dtype, x.is_cpu, x.requires_grad, size.bit_length())
    if not situation:
        return None
    return name, module.training, torch.is_grad_enabled(), torch._C._is_any_autocast_enabled(), situation


def _run_routed(mode: Routing, method: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Unlike `with`, this leaves no gap in which a KeyboardInterrupt could strand the mode."""
    try:
        torch._C._push_on_torch_function_stack(mode)
        return method(*args, **kwargs)
    finally:
        if active_routing() is mode:
            torch._C._pop_torch_function_stack()


def _with_routing(name: str, method: Callable[..., Any]) -> Callable[..., Any]:
    def run_eagerly(self: nn.Module, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """Runs the method under the mode, unless it gained nothing the first time that it was in this situation.

        The verdict never changes after that, so a checkpoint's recomputation routes what its first run did.
        """
        arguments = (*args, *kwargs.values()) if kwargs else args
        situation = _situation(name, self, arguments)
        verdicts = self.__dict__.get("_argand_verdicts", {}) if situation else {}
        verdict = verdicts.get(situation)
        if verdict is False or is_foreign(*[x for x in arguments if isinstance(x, Tensor)]):
            return method(self, *args, **kwargs)
        verdicts[situation] = True
        mode = Routing(self.__dict__.get("_argand_accuracy"), is_traced=False)
        result = _run_routed(mode, method, self, *args, **kwargs)
        if verdict is None:
            verdicts[situation] = mode.has_gained
        return result

    run_nested = without_routing(run_eagerly)

    def routed(self: nn.Module, /, *args: Any, **kwargs: Any) -> Any:
        if not is_dynamo_compiling():
            return (run_nested if _len_torch_function_stack() else run_eagerly)(self, args, kwargs)
        from .tracing import may_enter_mode

        outer = active_routing()
        if (outer is not None and outer.is_traced) or is_foreign() or not may_enter_mode():
            return method(self, *args, **kwargs)
        with Routing(getattr(self, "_argand_accuracy", None), is_traced=True):
            return method(self, *args, **kwargs)

    return routed


def _checkpointed_methods(kind: type[nn.Module]) -> set[str]:
    """Those that the class may hand to `checkpoint`, which calls them again outside `forward`."""
    attributes = {name: value for base in kind.__mro__[::-1] for name, value in vars(base).items()}
    methods = {name: f for name, f in attributes.items() if isinstance(f, FunctionType) and is_user_written(f)}
    callers = [names_in(f.__code__) for name, f in methods.items() if not name.startswith("__")]
    named = chain.from_iterable(names for names in callers if any("checkpoint" in name for name in names))
    return {name for name in named if name in methods and not name.startswith("__")}


def routed_methods(original: type[nn.Module]) -> dict[str, Any]:
    return {
        name: _with_routing(name, getattr(original, name)) for name in {"forward"} | _checkpointed_methods(original)
    }


def unrouted_methods(original: type[nn.Module]) -> dict[str, Any]:
    return {"forward": without_routing(original.forward)}


def _has_own_forward(module: nn.Module) -> bool:
    forward = original_class(module).forward
    return isinstance(forward, FunctionType) and is_user_written(forward)


def _is_swappable(module: nn.Module) -> bool:
    if original_class(module).__module__.startswith("argand."):  # Our layers turn the mode off by themselves.
        return False
    return swapped_by(module) is None and "forward" not in vars(module) and not isinstance(module, LazyModuleMixin)


def _is_installed(module: nn.Module) -> bool:
    return swapped_by(module) in (routed_methods, unrouted_methods)


def _may_meet_complex(model: nn.Module, names: dict[nn.Module, set[str]]) -> bool:
    """Where there are no parameters, the input alone decides."""
    tensors = [*model.parameters(), *model.buffers()]
    return (
        not tensors or any(x.is_complex() for x in tensors) or any(used & _SIGNS_OF_COMPLEX for used in names.values())
    )


def _bystanders(module: nn.Module) -> Iterator[nn.Module]:
    """The nearest modules below this one that would suffer from running under its mode."""
    for child in module.children():
        if _has_own_forward(child) or isinstance(child, _FUSED):
            yield child
        else:
            yield from _bystanders(child)


def install(model: nn.Module, accuracy: Accuracy = None) -> bool:
    """Routes the calls in the model's own code, and says whether that code has any that may gain."""
    for module in filter(_is_installed, model.modules()):
        unswap(module)
    names = {module: names_used(module) for module in model.modules() if _has_own_forward(module)}
    if not _may_meet_complex(model, names):
        return False
    routed = [m for m, used in names.items() if used & _ROUTED and _is_swappable(m) and not isinstance(m, _FUSED)]
    for module in routed:
        swap(module, routed_methods)
        override(module, "_argand_verdicts", {})
        override(module, "_argand_accuracy", accuracy)
    for module in chain.from_iterable(map(_bystanders, routed)):
        if _is_swappable(module):
            swap(module, unrouted_methods)
    return bool(routed)


def uninstall(model: nn.Module) -> None:
    for module in filter(_is_installed, model.modules()):
        revert(module)


def summary(model: nn.Module) -> dict[str, tuple[str, ...]]:
    """For each module whose calls are routed, the functions with a route that its code names."""
    return {
        name: tuple(sorted(names_used(module) & _ROUTED))
        for name, module in model.named_modules()
        if swapped_by(module) is routed_methods
    }
