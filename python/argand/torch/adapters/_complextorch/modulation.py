"""Layers that multiply their input by a learned factor. They keep its memory order."""

from typing import Any

import torch
from torch import Tensor

from ... import functional as AF
from ...nn._order import call_in_any_order
from .._noise import noise_for
from .._pairs import convolution_sample
from .._registry import accuracy_of, register
from .common import in_each_rank, kind, named, serves
from .polar_form import modulus_of


def _scaling_samples(layer: Any) -> list[Tensor]:
    sizes = next(layer.parameters()).shape
    if len(sizes) != 1:
        return [noise_for(layer, 3, *sizes)]
    shape = [2] * max(4, abs(layer.broadcast_dim) + 1)
    shape[layer.broadcast_dim] = sizes[0]
    return [noise_for(layer, *shape)]


def _scaled(z: Tensor, factors: Tensor, dim: int) -> Any:
    """A vector of factors runs along `dim`. Any other shape broadcasts as usual."""
    if factors.dim() != 1 or z.dim() == 1:
        return z * factors
    if not -z.dim() <= dim < z.dim():
        return NotImplemented
    return z * factors.reshape(-1, *[1] * (z.dim() - 1 - dim % z.dim()))


@register(*named("ComplexScaling"), samples=_scaling_samples)
def scaling(layer: Any, input: Tensor) -> Any:
    if not serves(input):
        return NotImplemented
    return _scaled(input, torch.complex(layer.alpha, layer.beta), layer.broadcast_dim)


@register(*named("PhaseShift"), samples=_scaling_samples)
def phase_shift(layer: Any, input: Tensor) -> Any:
    if not serves(input):
        return NotImplemented
    return _scaled(input, torch.complex(layer.phi.cos(), layer.phi.sin()), layer.broadcast_dim)


def _divisor(wrapper: Any, z: Tensor) -> Any:
    """The convolution of z. Dividing by a sum that nearly cancels magnifies its rounding.

    So the sum has 64 bits where that costs little: on a CPU, and with the one filter that is the default.
    """
    conv: Any = getattr(wrapper, "conv", None)
    is_plain = kind(wrapper) == kind(conv) == f"Conv{z.dim() - 2}d" and z.shape[1] == conv.in_channels
    if not (is_plain and z.is_cpu and conv.out_channels == 1 and z.dtype == conv.weight.dtype == torch.complex64):
        return call_in_any_order(wrapper, z)
    convolve = (AF.conv1d, AF.conv2d, AF.conv3d)[z.dim() - 3]
    geometry = conv.stride, conv.padding, conv.dilation, conv.groups
    g = convolve(
        z, conv.weight.cdouble(), conv.bias, *geometry, padding_mode=conv.padding_mode, accuracy=accuracy_of(conv)
    )
    return g.to(z.dtype)


def _modulated(layer: Any, z: Tensor, divides: bool) -> Any:
    """Multiplies the middle of z by the conjugate of its convolution g, and perhaps divides by |g|^2 + eps."""
    if not serves(z) or z.dim() != layer.nd + 2:
        return NotImplemented
    g = _divisor(layer.conv, z) if divides else call_in_any_order(layer.conv, z)
    for axis in range(2, z.dim()):
        margin = z.shape[axis] - g.shape[axis]
        if margin < 0:
            return NotImplemented
        if margin > 0:
            z = z.narrow(axis, margin // 2, g.shape[axis])
    # By default g has one channel, so the factor is much smaller than z.
    factor = g.conj()
    if divides:
        factor = factor * (modulus_of(g).square() + layer.eps).reciprocal()
    return z * factor


def _modulation_samples(layer: Any) -> list[Tensor]:
    return [convolution_sample(layer.conv.conv)]


@register(*named(*in_each_rank("PhaseConjConv")), samples=_modulation_samples)
def conjugate_modulation(layer: Any, input: Tensor) -> Any:
    return _modulated(layer, input, divides=False)


@register(*named(*in_each_rank("PhaseDivConv")), samples=_modulation_samples)
def dividing_modulation(layer: Any, input: Tensor) -> Any:
    return _modulated(layer, input, divides=True)
