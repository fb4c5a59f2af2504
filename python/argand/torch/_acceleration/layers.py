"""Turns the layers of torch.nn into their namesakes in argand.torch.nn."""

from functools import partial
from itertools import chain
from typing import Any

import torch
from torch.nn.modules.lazy import LazyModuleMixin
from torch.nn.modules.linear import NonDynamicallyQuantizableLinear

from .. import nn
from ..nn._casting import KeepsDtypes
from .patches import is_patched
from .swapping import class_of, overridden, override, replace_class, swap

# PyTorch runs these on complex values too, but with other formulas or other random numbers.
_DIFFERENT = ("GRU", "LSTM", "RMSNorm", "Dropout", "Dropout1d", "Dropout2d", "Dropout3d")
# The methods that make up the call of one of PyTorch's layers, and that ours do without or replace.
_STEPS = frozenset({"forward", "_conv_forward", "_apply_instance_norm", "_sa_block", "_ff_block"})
# Our encoder layer passes its masks as these two understand them.
_ATTENTIONS = torch.nn.MultiheadAttention.forward, nn.MultiheadAttention.forward
# An activation that is only for real values has nothing to add to PyTorch's.
_OURS: dict[type, type[torch.nn.Module]] = {
    getattr(torch.nn, name): ours
    for name, ours in vars(nn).items()
    if name not in _DIFFERENT
    and isinstance(ours, type)
    and issubclass(ours, getattr(torch.nn, name, ()))
    and not hasattr(ours, "_is_real_only")
}


def floating_tensors(module: torch.nn.Module) -> list[torch.Tensor]:
    tensors = chain(module.parameters(), module.buffers())
    return [tensor for tensor in tensors if tensor.dtype.is_floating_point or tensor.dtype.is_complex]


def is_complex(module: torch.nn.Module) -> bool:
    return any(tensor.dtype.is_complex for tensor in floating_tensors(module))


def is_real(module: torch.nn.Module) -> bool:
    """A module without tensors is neither."""
    return bool(floating_tensors(module)) and not is_complex(module)


def _kind_of(module: torch.nn.Module) -> type:
    """The class that a layer has but for its parametrizations, or that a lazy one will have."""
    future = module.cls_to_become if isinstance(module, LazyModuleMixin) else None
    return future or class_of(module)


def base_of(module: torch.nn.Module) -> type | None:
    """The layer of torch.nn that the module is, if we have a namesake with the same values."""
    kind = _kind_of(module)
    # That class only holds the weights of MultiheadAttention's projection.
    if kind is NonDynamicallyQuantizableLinear:
        return None
    return next((base for base in kind.__mro__ if base in _OURS), None)


def is_ours(module: torch.nn.Module) -> bool:
    base = base_of(module)
    return base is not None and issubclass(_kind_of(module), _OURS[base])


def has_other_formula(module: torch.nn.Module) -> bool:
    return type(module).__module__.startswith("torch.") and type(module).__name__ in _DIFFERENT


def _clashes(module: torch.nn.Module, base: type) -> bool:
    """Whether a subclass defines a name that our layer defines too, or is one of PyTorch's special layers."""
    kind, ours = _kind_of(module), _OURS[base]
    names = {name for part in ours.__mro__ if part not in base.__mro__ for name in vars(part)}
    names = {name for name in names | _STEPS if not name.startswith("__")} - {"reset_parameters", "extra_repr"}
    own = {name for part in kind.__mro__ if part not in base.__mro__ for name in vars(part)}
    own |= {*vars(module), *module._parameters, *module._buffers, *module._modules}
    return bool(names & own) or isinstance(module, LazyModuleMixin) or kind.__module__.startswith("torch.")


def obstacle(module: torch.nn.Module, base: type) -> str | None:
    """What would change if a layer that is a `base` became ours."""
    for step in sorted(_STEPS.intersection(dir(base))):
        if step in vars(module):
            return f"has a {step} of its own"
        if is_patched(base, step):
            return f"has a patched {step}"
    if base is torch.nn.TransformerEncoderLayer and getattr(type(module.self_attn), "forward", None) not in _ATTENTIONS:
        return "has an attention of its own"
    if _kind_of(module) is not base and _clashes(module, base):
        return f"is a subclass of {base.__name__}; derive it from argand.torch.nn.{base.__name__} instead"
    lacking = ("max_norm", "scale_grad_by_freq", "sparse", "add_zero_attn")
    used = [option for option in lacking if getattr(module, option, None)]
    if getattr(module, "bias_k", None) is not None:
        used.append("add_bias_kv")
    return f"uses {' and '.join(used)}, which Argand lacks" if used else None


def _correct_dtypes(module: torch.nn.Module) -> None:
    """Running variances are real, and statistics have 32 bits. The old dtypes are kept for `restore_dtypes`."""
    if isinstance(module, KeepsDtypes):
        before = {name: x.dtype for name, x in module.named_buffers(recurse=False)}
        module._correct_dtypes()
        changes = {name: (old, module.get_buffer(name).dtype) for name, old in before.items()}
        override(module, "_argand_dtypes", {name: pair for name, pair in changes.items() if pair[0] != pair[1]})


def restore_dtypes(module: torch.nn.Module) -> None:
    for name, (old, new) in vars(module).get("_argand_dtypes", {}).items():
        if (x := module._buffers.get(name)) is not None:
            # The model may have been cast since.
            module._buffers[name] = x.to(old if x.dtype == new else x.dtype.to_complex() if old.is_complex else x.dtype)


def _first_forward(module: torch.nn.Module, *args: Any, **kwargs: Any) -> Any:
    """PyTorch looks up a lazy layer's `forward` before it gives the layer its tensors and its class."""
    if isinstance(module, LazyModuleMixin):  # called directly, without the hook that does so
        return type(module).forward(module, *args, **kwargs)
    del module.forward
    override(module, "_argand_class", base_of(module))
    _correct_dtypes(module)
    return module.forward(*args, **kwargs)


def adopt(module: torch.nn.Module, base: type) -> None:
    ours = _OURS[base]
    if _kind_of(module) is not base:
        swap(module, ours)
    else:
        # fx makes one node of a call of a layer if this attribute says that it is PyTorch's.
        override(module, "__module__", base.__module__)
        if isinstance(module, LazyModuleMixin):
            override(module, "cls_to_become", ours)
            override(module, "forward", partial(_first_forward, module))
        else:
            replace_class(module, ours)
    _correct_dtypes(module)


def was_adopted(module: torch.nn.Module) -> bool:
    """As opposed to being built as one of our layers."""
    return is_ours(module) and ("__module__" in overridden(module) or hasattr(module, "_argand_origin"))
