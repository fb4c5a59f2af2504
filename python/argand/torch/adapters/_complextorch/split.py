"""Layers that treat the real and the imaginary part each by itself."""

from typing import Any

import torch
from torch import Tensor

from ... import functional as AF
from .._noise import noise_for
from .._registry import register
from .common import any_shape, kind, named, planes, serves

_ELEMENTWISE = ("ReLU", "LeakyReLU", "PReLU", "ELU", "CELU", "SELU", "GELU", "SiLU", "Mish", "Softplus", "Sigmoid")
_ELEMENTWISE += ("Tanh", "Hardtanh", "Hardswish", "ReLU6")
_ALIASED = ("ReLU", "Tanh", "Sigmoid", "ELU", "CELU", "GELU")


def _obstacle(layer: Any) -> str | None:
    for child in (layer.activation_r, layer.activation_i):
        if kind(child) not in _ELEMENTWISE:
            return f"applies a {kind(child)}, which is not known to act element by element"
        if getattr(child, "inplace", False):
            return "overwrites its input; pass inplace=False"
    return None


def _samples(layer: Any) -> list[Tensor]:
    """A PReLU may have a slope for each channel."""
    channels = max(getattr(child, "num_parameters", 1) for child in (layer.activation_r, layer.activation_i))
    return [noise_for(layer, 4, channels, 3, 3)]


def _gelu(z: Tensor, approximate: str) -> Tensor:
    # For dense floats on the CPU, PyTorch calls oneDNN, whose GELU has fewer digits in the tails and is twice as fast.
    if z.is_cpu and z.dtype == torch.complex64 and approximate == "none" and z.is_contiguous():
        return torch.view_as_complex(torch.nn.functional.gelu(torch.view_as_real(z.resolve_conj())))
    return AF.cgelu(z, approximate)


def _fused(z: Tensor, f: Any, g: Any) -> Tensor | None:
    """One pass over both parts, if they get the same function and we have it."""
    name = kind(f) if kind(f) == kind(g) else None
    if name == "ReLU":
        return AF.crelu(z)
    if name == "Tanh":
        return AF.ctanh(z)
    if name == "Sigmoid":
        return AF.csigmoid(z)
    if name == "SiLU":
        return AF.csilu(z)
    if name == "LeakyReLU" and f.negative_slope == g.negative_slope:
        return AF.cleaky_relu(z, f.negative_slope)
    if (name == "ELU" and f.alpha == g.alpha) or (name == "CELU" and f.alpha == g.alpha == 1):
        return AF.split_elu(z, f.alpha)
    if name == "GELU" and f.approximate == g.approximate:
        return _gelu(z, f.approximate)
    return None


@register(
    *named("GeneralizedSplitActivation", "CPReLU"),
    *named(*(prefix + name for name in _ALIASED for prefix in ("C", "CVSplit"))),
    samples=_samples,
    obstacle=_obstacle,
)
def split_activation(layer: Any, input: Tensor) -> Any:
    if not serves(input) or _obstacle(layer):
        return NotImplemented
    f, g = layer.activation_r, layer.activation_i
    result = _fused(input, f, g)
    if result is not None:
        return result
    real, imaginary = planes(input)
    return AF.complex(f(real), g(imaginary))


@register(*named("CVSplitAbs"), samples=any_shape)
def split_abs(layer: Any, input: Tensor) -> Any:
    if not serves(input):
        return NotImplemented
    real, imaginary = planes(input)
    return AF.complex(real.abs(), imaginary.abs())


@register(*named("CVSoftMax"), samples=any_shape)
def split_softmax(layer: Any, input: Tensor) -> Any:
    if not serves(input) or kind(layer.softmax) != "Softmax":
        return NotImplemented
    real, imaginary = planes(input)
    return AF.complex(layer.softmax(real), layer.softmax(imaginary))
