"""`accelerate` and `restore`."""

import warnings
from typing import Any, TypeVar

from torch import nn

from ..adapters._registry import adapter_for
from ..functional._arguments import Accuracy
from . import layers
from .adapted import Adapting, adapt
from .chain import chaining, gains_from_chaining
from .copying import Scriptable
from .probe import Verdict, configuration, probe
from .swapping import Swapped, original_class, override, revert, swap, swapped_by

Model = TypeVar("Model", bound=nn.Module)
# The name of a layer that stays, the layer, and the reason.
Complaint = tuple[str, nn.Module, str | None]


def require_module(function: str, model: object) -> None:
    if not isinstance(model, nn.Module):
        raise TypeError(f"{function}: the model must be a torch.nn.Module, not {type(model).__name__}")


def _adapt_layers(model: nn.Module) -> list[Complaint]:
    verdicts: dict[Any, Verdict] = {}
    complaints = []
    for name, module in model.named_modules():
        adapter = adapter_for(original_class(module))
        if adapter is None:
            continue
        if "forward" in vars(module):
            verdict = Verdict({}, "has a forward of its own")
        else:
            key = configuration(module)
            verdict = verdicts[key] = verdicts.get(key) or probe(module, adapter)
        adapt(module, adapter, verdict)
        if verdict.is_unexpected:
            complaints.append((name, module, verdict.reason))
    return complaints


def _adopt_layers(model: nn.Module, chosen: Any) -> list[Complaint]:
    """Swaps the layers of torch.nn for which `chosen` is true."""
    complaints = []
    for name, module in model.named_modules():
        base = layers.base_of(module)
        if base is None or isinstance(module, Swapped) or layers.is_ours(module) or not chosen(module):
            continue
        if obstacle := layers.obstacle(module, base):
            complaints.append((name, module, obstacle))
        else:
            layers.adopt(module, base)
    return complaints


def _is_adapted(module: nn.Module) -> bool:
    return isinstance(swapped_by(module), Adapting)


def _is_activation(module: nn.Module) -> bool:
    return isinstance(module, (nn.Sigmoid, nn.Tanh))


def _swap_layers(model: nn.Module) -> tuple[bool, list[Complaint]]:
    """Returns whether the model gains from it."""
    complaints = _adapt_layers(model) + _adopt_layers(model, layers.is_complex)
    modules = list(model.modules())
    gains = any(_is_adapted(x) or (layers.is_ours(x) and layers.floating_tensors(x)) for x in modules)
    if gains or not layers.is_real(model):
        # Pooling and the like learn to take complex values. PyTorch's activations do already, and are no gain alone.
        _adopt_layers(model, lambda x: not layers.floating_tensors(x) and (gains or not _is_activation(x)))
    if not layers.floating_tensors(model):
        gains = gains or any(layers.is_ours(x) and not _is_activation(x) for x in modules)
    return gains, complaints


def _children_first(module: nn.Module, seen: dict[nn.Module, None]) -> dict[nn.Module, None]:
    for child in module.children():
        if child not in seen:
            _children_first(child, seen)
    seen[module] = None
    return seen


def accelerate(model: Model, *, accuracy: Accuracy = None) -> Model:
    """Makes `model` run on Argand's kernels wherever they are faster, in place, and returns it.

    It swaps the complex layers of torch.nn, and the layers for which an adapter proves to give the same values. The
    layers and their parameters stay the same objects, so optimizers, hooks and tied weights are not affected. A call
    that Argand cannot serve goes to the layer's own code. `report` says what was swapped, and `restore` undoes it.
    `accuracy` is given to the convolutions and linear layers of torch.nn.
    """
    require_module("accelerate", model)
    if accuracy not in (None, "checked", "elementwise", "normwise"):
        raise ValueError(
            f"accelerate: accuracy must be 'checked', 'elementwise', 'normwise' or None, but is {accuracy!r}"
        )
    gains, complaints = _swap_layers(model)
    modules = _children_first(model, {})
    for module in modules:
        if accuracy and layers.is_ours(module) and hasattr(type(module), "accuracy"):
            override(module, "accuracy", accuracy)
        if isinstance(module, nn.TransformerEncoder) and layers.is_complex(module):
            override(module, "use_nested_tensor", False)  # Only PyTorch's kernel for real layers takes nested tensors.
        if gains and not isinstance(module, Swapped) and gains_from_chaining(module, module is model):
            swap(module, chaining)
    for module in modules:
        is_changed = isinstance(module, Swapped) or layers.was_adopted(module)
        if is_changed or any("__prepare_scriptable__" in vars(child) for child in module.children()):
            override(module, "__prepare_scriptable__", Scriptable(module))

    for name, module, reason in complaints:
        layer = f"'{name}'" if name else "the model"
        warnings.warn(f"accelerate: {layer} ({type(module).__name__}) is not swapped, since it {reason}", stacklevel=2)
    if not gains:
        warnings.warn(
            f"accelerate: this {type(model).__name__} has no complex layer of torch.nn to swap; where it calls "
            "torch.nn.functional on complex tensors, call argand.torch.functional instead",
            stacklevel=2,
        )
    return model


def restore(model: Model) -> Model:
    """Undoes `accelerate`, in place, and returns the model. The parameters keep what they have learnt."""
    require_module("restore", model)
    for module in model.modules():
        layers.restore_dtypes(module)
        revert(module)
    return model
