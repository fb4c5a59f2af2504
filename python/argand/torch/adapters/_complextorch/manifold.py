"""Layers that average the logarithm of the modulus and the phase: weighted Fréchet means, and their activations.

The package unfolds its input into patches. Every sum over those is a real convolution.
"""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from ... import functional as AF
from .._noise import noise_for
from .._registry import accuracy_of, register
from .._sizes import LEAST_FOR_COSTLY
from .common import any_shape, has_channels, named, per_channel, serves
from .polar_form import modulus_of, phase_of, polar


def _shares(weights: Tensor, dim: int | None = None) -> Tensor:
    """The squares, scaled so that they add up to 1."""
    squares = weights.square()
    return squares / squares.sum(dim, keepdim=True)


def _samples(layer: Any) -> list[Tensor]:
    sizes = (k + s + 1 for k, s in zip(layer.kernel_size, layer.stride, strict=True))
    return [noise_for(layer, 2, layer.in_channels, *sizes) + 0.1]


def _is_batch(layer: Any, z: Tensor, weight: Tensor) -> bool:
    if not serves(z, weight) or z.dim() != 4 or z.shape[1] != layer.in_channels:
        return False
    return all(size + 2 * p >= k for size, k, p in zip(z.shape[2:], layer.kernel_size, layer.padding, strict=True))


def _padded(layer: Any, x: Tensor) -> Tensor:
    """The package pads with zeros before it takes logarithms or cosines."""
    rows, columns = layer.padding
    return F.pad(x, (columns, columns, rows, rows))


def _folded(layer: Any, taps: Tensor, z: Tensor) -> Tensor:
    """For each channel and position of z, the sum of the taps [channels, kernel] of the windows that cover it."""
    axes = zip(z.shape[2:], layer.kernel_size, layer.stride, layer.padding, strict=True)
    rows, columns = ((size + 2 * p - k) // s + 1 for size, k, s, p in axes)
    patches = taps.reshape(-1, 1).expand(-1, rows * columns)
    return F.fold(patches, z.shape[2:], layer.kernel_size, 1, layer.padding, layer.stride)


def _convolved(layer: Any, x: Tensor, weight: Tensor, stride: Any = 1, padding: Any = 0, groups: int = 1) -> Tensor:
    return AF.conv2d(x, weight, None, stride, padding, groups=groups, accuracy=accuracy_of(layer))


def _separable(layer: Any, x: Tensor, taps: Tensor, mixing: Tensor) -> Tensor:
    """A depthwise convolution, and then a pointwise one."""
    depthwise = _convolved(layer, x, taps.reshape(-1, 1, *layer.kernel_size), layer.stride, groups=x.shape[1])
    return _convolved(layer, depthwise, mixing[..., None, None])


@register(*named("wFMConv2d"), samples=_samples)
def frechet_mean(layer: Any, input: Tensor) -> Any:
    offsets, gains, mean = layer.weight_matrix_mag, layer.weight_matrix_ang, layer.wFM_conv
    if not _is_batch(layer, input, offsets):
        return NotImplemented
    # Each patch is shifted or scaled tap by tap, and the patches are added back into an image.
    coverage = _folded(layer, torch.ones_like(offsets[:1]), input)
    modulus = modulus_of(input) * coverage + _folded(layer, _shares(offsets), input)
    phase = phase_of(input) * _folded(layer, gains / gains.square().sum(), input)
    taps, mixing = mean.weight_matrix_ang1, mean.weight_matrix_ang2
    dropped = _shares(mean.dropout(taps), 1), _shares(mean.dropout(mixing), 1)
    logarithm = _separable(layer, (_padded(layer, modulus) + mean.eps).log(), *dropped)
    return polar(logarithm.exp(), _separable(layer, _padded(layer, phase), _shares(taps), _shares(mixing)))


@register(*named("wFMConvStrict2d"), samples=_samples)
def strict_frechet_mean(layer: Any, input: Tensor) -> Any:
    """The phase is that of the weighted sum of unit numbers."""
    if not _is_batch(layer, input, layer.weight):
        return NotImplemented
    squares = layer.weight.square()
    weight = (squares / (squares.sum(1, keepdim=True) + layer.eps)).reshape(-1, layer.in_channels, *layer.kernel_size)
    logarithm = _convolved(layer, (modulus_of(input) + layer.eps).log(), weight, layer.stride, layer.padding)
    units = polar(input.real.new_ones(()), _padded(layer, phase_of(input)))
    return polar(logarithm.exp(), phase_of(_convolved(layer, units, weight, layer.stride)))


@register(
    *named("wFMReLU"),
    samples=lambda layer: [noise_for(layer, 2, layer.num_channels, 3)],
    least_elements=LEAST_FOR_COSTLY,
)
def frechet_relu(layer: Any, input: Tensor) -> Any:
    offsets, gains = layer.weight_mag + layer.eps, layer.weight_phase + layer.eps
    if not serves(input, offsets, gains) or not has_channels(input, offsets):
        return NotImplemented
    modulus = modulus_of(input) + per_channel(_shares(offsets), input)
    return polar(modulus, phase_of(input) * per_channel(gains / gains.square().sum(), input))


@register(*named("tReLU"), samples=any_shape, least_elements=LEAST_FOR_COSTLY)
def tangent_relu(layer: Any, input: Tensor) -> Any:
    if not serves(input):
        return NotImplemented
    return polar(modulus_of(input).clamp(min=1.0), phase_of(input).clamp(min=0.0))
