"""Chooses the modules whose own calls are routed, by what their code names, and swaps their classes."""

from collections.abc import Iterator
from itertools import chain
from types import FunctionType

from torch import nn
from torch.nn.modules.lazy import LazyModuleMixin

from ..functional._arguments import Accuracy
from .chain import gains_from_chaining
from .names import is_user_written, names_used
from .routed import linked_and_routed_methods, routed_methods, unrouted_methods
from .routes import ROUTES
from .swapping import original_class, override, revert, swap, swapped_by

_ROUTED = frozenset(route.name for route in ROUTES.values())
# Code that uses one of these names makes or expects complex values, whatever its parameters are.
_SIGNS_OF_COMPLEX = frozenset(
    {"complex", "polar", "imag", "angle", "sgn", "conj", "view_as_complex", "view_as_real"}
    | {"chalf", "cfloat", "cdouble", "complex32", "complex64", "complex128"}
    | {name for name in _ROUTED if "fft" in name or "stft" in name}
)
# PyTorch does not take the fused paths of these under a function mode.
_FUSED = (nn.MultiheadAttention, nn.TransformerEncoderLayer, nn.TransformerEncoder)


def _has_own_forward(module: nn.Module) -> bool:
    forward = original_class(module).forward
    return isinstance(forward, FunctionType) and is_user_written(forward)


def _is_swappable(module: nn.Module) -> bool:
    if original_class(module).__module__.startswith("argand."):  # Our layers turn the mode off by themselves.
        return False
    return swapped_by(module) is None and "forward" not in vars(module) and not isinstance(module, LazyModuleMixin)


def is_routed(module: nn.Module) -> bool:
    return swapped_by(module) in (routed_methods, linked_and_routed_methods)


def _is_installed(module: nn.Module) -> bool:
    return is_routed(module) or swapped_by(module) is unrouted_methods


def _may_meet_complex(model: nn.Module, names: dict[nn.Module, set[str]]) -> bool:
    """Where there are no parameters, the input alone decides."""
    tensors = [*model.parameters(), *model.buffers()]
    if not tensors or any(x.is_complex() for x in tensors):
        return True
    return any(used & _SIGNS_OF_COMPLEX for used in names.values())


def _bystanders(module: nn.Module) -> Iterator[nn.Module]:
    """The nearest modules below this one that would suffer from running under its mode."""
    for child in module.children():
        if _has_own_forward(child) or isinstance(child, _FUSED):
            yield child
        else:
            yield from _bystanders(child)


def install(model: nn.Module, accuracy: Accuracy = None) -> bool:
    """Routes the calls in the model's own code, and says whether that code has any that may gain.

    Layers must have been swapped already, and an earlier installation undone.
    """
    names = {module: names_used(module) for module in model.modules() if _has_own_forward(module)}
    if not _may_meet_complex(model, names):
        return False
    routed = [m for m, used in names.items() if used & _ROUTED and _is_swappable(m) and not isinstance(m, _FUSED)]
    for module in routed:
        swap(module, linked_and_routed_methods if gains_from_chaining(module, is_alone=True) else routed_methods)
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
        name: tuple(sorted(names_used(module) & _ROUTED)) for name, module in model.named_modules() if is_routed(module)
    }
