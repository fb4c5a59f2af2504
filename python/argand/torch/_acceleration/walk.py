"""Turns the layers of a model that is written in PyTorch into Argand's."""

import warnings
from functools import partial
from itertools import chain
from typing import Any, TypeVar

import torch
from torch.nn.modules.lazy import LazyModuleMixin
from torch.nn.modules.linear import NonDynamicallyQuantizableLinear
from torch.nn.utils import parametrize

from .. import nn
from ..adapters._registry import adapter_for
from ..functional._arguments import Accuracy
from ..nn._casting import KeepsDtypes
from .adapted import adapted_class
from .probe import difference

Model = TypeVar("Model", bound=torch.nn.Module)

# PyTorch runs these on complex values too, but with other formulas or other random numbers.
_DIFFERENT = ("GRU", "LSTM", "RMSNorm", "Dropout", "Dropout1d", "Dropout2d", "Dropout3d")
# An activation that is only for real values has nothing to add to PyTorch's.
_OURS: dict[type, type[torch.nn.Module]] = {
    getattr(torch.nn, name): ours
    for name, ours in vars(nn).items()
    if name not in _DIFFERENT
    and isinstance(ours, type)
    and issubclass(ours, getattr(torch.nn, name, ()))
    and not hasattr(ours, "_is_real_only")
}


def _floating_tensors(module: torch.nn.Module) -> list[torch.Tensor]:
    tensors = chain(module.parameters(), module.buffers())
    return [tensor for tensor in tensors if tensor.dtype.is_floating_point or tensor.dtype.is_complex]


def _is_complex(module: torch.nn.Module) -> bool:
    return any(tensor.dtype.is_complex for tensor in _floating_tensors(module))


def _is_real(module: torch.nn.Module) -> bool:
    """A module without tensors is neither."""
    return bool(_floating_tensors(module)) and not _is_complex(module)


def _kind_of(module: torch.nn.Module) -> type:
    """The class that a layer has but for its parametrizations, or that a lazy one will have."""
    future = module.cls_to_become if isinstance(module, LazyModuleMixin) else None
    kind: type = future or parametrize.type_before_parametrizations(module)
    return kind


def _obstacle(module: torch.nn.Module, base: type) -> str | None:
    """What would change if a layer that is a `base` became ours."""
    if _kind_of(module) is not base:
        return f"is a subclass of {base.__name__}; derive it from argand.torch.nn.{base.__name__} instead"
    if "forward" in vars(module):
        return "has a forward of its own"
    lacking = ("max_norm", "scale_grad_by_freq", "sparse", "add_zero_attn")
    used = [option for option in lacking if getattr(module, option, None)]
    if getattr(module, "bias_k", None) is not None:
        used.append("add_bias_kv")
    return f"uses {' and '.join(used)}, which Argand lacks" if used else None


def _first_forward(module: torch.nn.Module, *args: Any, **kwargs: Any) -> Any:
    """PyTorch looks up a lazy layer's `forward` before it gives the layer its tensors and its class."""
    if isinstance(module, LazyModuleMixin):  # called directly, without the hook that does so
        return type(module).forward(module, *args, **kwargs)
    del module.forward
    if isinstance(module, KeepsDtypes):
        module._correct_dtypes()
    return module.forward(*args, **kwargs)


def _adopt(module: torch.nn.Module, ours: type[torch.nn.Module]) -> None:
    """Only the class changes, so whatever refers to the layer or to its parameters stays valid."""
    if isinstance(module, LazyModuleMixin):
        module.cls_to_become = ours
        vars(module)["forward"] = partial(_first_forward, module)
    elif parametrize.is_parametrized(module):
        # The parametrized tensors are properties of a class that PyTorch has made, and that copies of the layer share.
        made = type(module)
        module.__class__ = type(made.__name__, (ours,), dict(vars(made)))
    else:
        module.__class__ = ours
    if isinstance(module, KeepsDtypes):
        module._correct_dtypes()


def _swap(module: torch.nn.Module, accuracy: Accuracy) -> str | None:
    """Swaps a module if it is a layer that we have and may meet complex values, or else says what prevents that."""
    kind = _kind_of(module)
    base = next((base for base in _OURS if issubclass(kind, base)), None)
    # That class only holds the weights of MultiheadAttention's projection.
    if base is None or kind is NonDynamicallyQuantizableLinear or _is_real(module):
        return None
    ours = _OURS[base]
    if not issubclass(kind, ours):
        if obstacle := _obstacle(module, base):
            return obstacle
        _adopt(module, ours)
    if accuracy and hasattr(ours, "accuracy"):
        vars(module)["accuracy"] = accuracy
    return None


def accelerate(model: Model, *, accuracy: Accuracy = None) -> Model:
    """Makes the complex layers of `model` Argand's, in place, and returns it.

    The layers and their parameters stay the same objects, so optimizers, hooks and tied weights are not affected.
    Pooling and other layers without parameters learn to take complex input. Layers with real parameters stay PyTorch's,
    as does all of a model whose parameters are all real. A warning names each complex layer that cannot be swapped.
    `accuracy` is given to the convolutions and linear layers.
    """
    if not isinstance(model, torch.nn.Module):
        raise TypeError(f"accelerate: the model must be a torch.nn.Module, not {type(model).__name__}")
    if accuracy not in (None, "checked", "elementwise", "normwise"):
        raise ValueError(
            f"accelerate: accuracy must be 'checked', 'elementwise', 'normwise' or None, but is {accuracy!r}"
        )
    for name, module in model.named_modules():
        if adapter := adapter_for(type(module)):
            if obstacle := adapter.obstacle(module) or difference(module, adapter):
                warnings.warn(f"accelerate: '{name}' is not swapped, since it {obstacle}", stacklevel=2)
            else:
                module.__class__ = adapted_class(type(module), adapter)
    for name, module in () if _is_real(model) else model.named_modules():
        if isinstance(module, torch.nn.TransformerEncoder) and _is_complex(module):
            module.use_nested_tensor = False  # Only PyTorch's kernel for real layers takes nested tensors.
        if (obstacle := _swap(module, accuracy)) and _is_complex(module):
            layer = f"'{name}'" if name else "the model"
            warnings.warn(
                f"accelerate: {layer} ({type(module).__name__}) is not swapped, since it {obstacle}", stacklevel=2
            )
    if not any(
        issubclass(_kind_of(module), tuple(_OURS.values())) or hasattr(module, "_forward_in_any_order")
        for module in model.modules()
    ):
        warnings.warn(
            f"accelerate: this {type(model).__name__} has no complex layer of torch.nn to swap; where it calls "
            "torch.nn.functional on complex tensors, call argand.torch.functional instead",
            stacklevel=2,
        )
    return model
