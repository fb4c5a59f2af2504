"""Chooses the modules whose own calls are routed, by what their code names, and swaps their classes."""

from itertools import chain

from torch import nn
from torch.nn.modules.lazy import LazyModuleMixin

from ..functional._arguments import Accuracy
from .bystanders import FUSED, bystanders, has_own_forward
from .chain import gains_from_chaining
from .names import names_used
from .routed import linked_and_routed_methods, no_methods, routed_methods, unrouted_methods
from .routes import ROUTES
from .swapping import original_class, override, revert, swap, swapped_by

_ROUTED = frozenset(route.name for route in ROUTES.values()) | {"absolute", "divide", "true_divide"}
# Code that uses one of these names makes or expects complex values, whatever its parameters are.
_SIGNS_OF_COMPLEX = frozenset(
    {"complex", "polar", "imag", "angle", "sgn", "conj", "view_as_complex", "view_as_real"}
    | {"chalf", "cfloat", "cdouble", "complex32", "complex64", "complex128"}
    | {name for name in _ROUTED if "fft" in name or "stft" in name}
)


def _is_swappable(module: nn.Module) -> bool:
    if original_class(module).__module__.startswith("argand."):  # Our layers turn the mode off by themselves.
        return False
    return swapped_by(module) is None and "forward" not in vars(module) and not isinstance(module, LazyModuleMixin)


def is_routed(module: nn.Module) -> bool:
    return swapped_by(module) in (routed_methods, linked_and_routed_methods)


def _is_installed(module: nn.Module) -> bool:
    return is_routed(module) or swapped_by(module) in (unrouted_methods, no_methods)


def _may_meet_complex(model: nn.Module, names: dict[nn.Module, set[str]]) -> bool:
    """Where there are no parameters, the input alone decides."""
    tensors = [*model.parameters(), *model.buffers()]
    if not tensors or any(x.is_complex() for x in tensors):
        return True
    return any(used & _SIGNS_OF_COMPLEX for used in names.values())


def install(model: nn.Module, accuracy: Accuracy = None) -> bool:
    """Routes the calls in the model's own code, and says whether that code has any that may gain.

    Layers must have been swapped already, and an earlier installation undone.
    """
    names = {module: names_used(module) for module in model.modules() if has_own_forward(module)}
    if not _may_meet_complex(model, names):
        return False
    routed = [m for m, used in names.items() if used & _ROUTED and _is_swappable(m) and not isinstance(m, FUSED)]
    for module in routed:
        swap(module, linked_and_routed_methods if gains_from_chaining(module, is_alone=True) else routed_methods)
        override(module, "_argand_verdicts", {})
        override(module, "_argand_accuracy", accuracy)
    for module in chain.from_iterable(map(bystanders, routed)):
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
