"""`accelerate` and `restore`."""

import warnings
from collections.abc import Callable
from typing import Any, TypeVar

import torch
from torch import nn

from ..adapters._registry import adapter_for
from ..functional._arguments import Accuracy
from . import interception, layers
from .adapted import adapt, is_adapted
from .chain import chaining, gains_from_chaining
from .copying import Scriptable
from .probe import Verdict, configuration, probe
from .routed import unrouted_methods
from .swapping import Swapped, original_class, override, revert, swap, swapped_by, unswap

Model = TypeVar("Model", bound=nn.Module)
# The name of a layer that stays, the layer, and the reason.
Complaint = tuple[str, nn.Module, str | None]


def require_module(function: str, model: object) -> None:
    if not isinstance(model, nn.Module):
        raise TypeError(f"{function}: the model must be a torch.nn.Module, not {type(model).__name__}")


def _adapt_layers(model: nn.Module) -> list[Complaint]:
    """Returns the layers that are not what their adapter expects. Nothing at all is done to those."""
    verdicts: dict[Any, Verdict] = {}
    complaints: list[Complaint] = []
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


def _adopt_where(model: nn.Module, chosen: Callable[[nn.Module], bool]) -> list[Complaint]:
    """Swaps the layers of torch.nn for which `chosen` is true."""
    complaints: list[Complaint] = []
    for name, module in model.named_modules():
        base = layers.base_of(module)
        if base is None or isinstance(module, Swapped) or layers.is_ours(module) or not chosen(module):
            continue
        if obstacle := layers.obstacle(module, base):
            complaints.append((name, module, obstacle))
        else:
            layers.adopt(module, base)
    return complaints


def _is_activation(module: nn.Module) -> bool:
    return isinstance(module, (nn.Sigmoid, nn.Tanh))


def _adopt_layers(model: nn.Module) -> tuple[bool, list[Complaint]]:
    """Swaps the layers of torch.nn that may meet complex values. Returns whether any layer of the model gains."""
    complaints = _adopt_where(model, layers.is_complex)
    modules = list(model.modules())
    gains = any(is_adapted(x) or (layers.is_ours(x) and layers.floating_tensors(x)) for x in modules)
    if gains or not layers.is_real(model):
        # Pooling and the like learn to take complex values. PyTorch's activations do already, and are no gain alone.
        _adopt_where(model, lambda x: not layers.floating_tensors(x) and (gains or not _is_activation(x)))
    if not layers.floating_tensors(model):
        gains = gains or any(layers.is_ours(x) and not _is_activation(x) for x in modules)
    return gains, complaints


def _set_options(model: nn.Module, accuracy: Accuracy) -> None:
    for module in model.modules():
        if accuracy and layers.is_ours(module) and hasattr(type(module), "accuracy"):
            override(module, "accuracy", accuracy)
        for part in module.modules() if accuracy and is_adapted(module) else ():
            override(part, "_argand_accuracy", accuracy)
        if isinstance(module, nn.TransformerEncoder) and layers.is_complex(module):
            override(module, "use_nested_tensor", False)  # Only PyTorch's kernel for real layers takes nested tensors.


def _keep_scriptable(module: nn.Module, seen: dict[int, bool]) -> bool:
    """Returns whether anything in the module has been swapped."""
    if id(module) not in seen:
        seen[id(module)] = False
        below = [_keep_scriptable(child, seen) for child in module.children()]
        if any(below) or isinstance(module, Swapped) or layers.was_adopted(module):
            seen[id(module)] = True
            override(module, "__prepare_scriptable__", Scriptable(module))
    return seen[id(module)]


def accelerate(model: Model, *, accuracy: Accuracy = None) -> Model:
    """Makes `model` run on Argand's kernels wherever they are faster, in place, and returns it.

    It swaps the complex layers of torch.nn and the layers whose adapter proves to give the same values, and routes the
    costly calls in the model's own code. The layers and their parameters stay the same objects, so optimizers, hooks
    and tied weights are not affected. A call that Argand cannot serve goes to the model's own code. `accuracy` is for
    convolutions and products. `report` says what was swapped, and `restore` undoes it.
    """
    require_module("accelerate", model)
    if accuracy not in (None, "checked", "elementwise", "normwise"):
        raise ValueError(
            f"accelerate: accuracy must be 'checked', 'elementwise', 'normwise' or None, but is {accuracy!r}"
        )
    # An earlier call may have swapped a module for its own code, which an adapter can now stand in for.
    interception.uninstall(model)
    for module in model.modules():
        if swapped_by(module) is chaining:
            unswap(module)
    suspects = _adapt_layers(model)
    gains, obstacles = _adopt_layers(model)
    _set_options(model, accuracy)
    interception.install(model, accuracy)
    for module in model.modules() if gains else ():
        is_free = swapped_by(module) in (None, unrouted_methods)
        if is_free and gains_from_chaining(module, is_alone=module is model):
            swap(module, chaining)
    for _, module, _ in suspects:
        unswap(module)
    if hasattr(torch.jit, "script"):  # PyTorch is removing it.
        _keep_scriptable(model, {})

    routed = interception.summary(model)
    for name, module, reason in suspects + [obstacle for obstacle in obstacles if obstacle[0] not in routed]:
        layer = f"'{name}'" if name else "the model"
        warnings.warn(f"accelerate: {layer} ({type(module).__name__}) is not swapped, since it {reason}", stacklevel=2)
    if not gains and not routed:
        warnings.warn(
            f"accelerate: this {type(model).__name__} has no complex layer to swap and no call to route, so it has "
            "nothing to gain; argand.torch.report(model) gives the reasons",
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
