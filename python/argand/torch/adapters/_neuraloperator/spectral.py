"""`SpectralConv`, the layer of the Fourier neural operator."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from ... import functional
from ..._autocast import nominal_dtype
from .._noise import noise_for
from .._real_layers import real_noise_for
from .._registry import register
from .modes import analyse, synthesise


def _kept_modes(layer: Any, grid: Sequence[int]) -> list[int]:
    bins = [*grid[:-1], grid[-1] if layer.complex_data else grid[-1] // 2 + 1]
    return [min(pair) for pair in zip(bins, layer.n_modes, strict=True)]


def _used_part(layer: Any, kept: list[int]) -> tuple[slice, ...]:
    """The index of the kept modes in the weight: its middle, or its start along a one-sided axis."""
    firsts = [(stored - count) // 2 for stored, count in zip(layer.max_n_modes, kept, strict=True)]
    if not layer.complex_data:
        firsts[-1] = 0
    channels = [slice(None)] * (1 if layer.separable else 2)
    return (*channels, *[slice(first, first + count) for first, count in zip(firsts, kept, strict=True)])


def _dense_weight(layer: Any, kept: list[int], x: Tensor) -> Any:
    """The weight for the kept modes, or None where it is better left in its factors."""
    stored, part = layer.weight, _used_part(layer, kept)
    if stored.name == "Dense":
        return stored.tensor if kept == list(layer.max_n_modes) else stored.tensor[part]
    if layer.implementation == "reconstructed":
        return stored[part].to_tensor()
    # Factors are there to save memory, so the whole weight is made only if it is small beside the input.
    if stored.name != "Tucker" or layer.in_channels * layer.out_channels * math.prod(kept) > x.numel():
        return None
    weight = stored.core
    for index, rows in enumerate(part):
        weight = torch.tensordot(weight, stored.factors[index][rows], ([0], [1]))
    return weight


def _output_sizes(layer: Any, grid: list[int], output_shape: Sequence[int] | None) -> list[int]:
    if output_shape is not None:
        return list(output_shape)
    factors = layer.resolution_scaling_factor
    return grid if factors is None else [round(size * factor) for size, factor in zip(grid, factors, strict=False)]


def _fits(layer: Any, x: Tensor, output_shape: Any) -> bool:
    dtypes = (torch.float32, torch.complex64) if layer.complex_data else (torch.float32,)
    return (
        layer.fno_block_precision == "full"
        and nominal_dtype(x) in dtypes
        and all(parameter.dtype == torch.complex64 for parameter in layer.weight.parameters())
        and (layer.bias is None or layer.bias.dtype == torch.float32)
        and x.dim() - 2 == layer.order == len(layer.n_modes) == len(layer.max_n_modes)
        and x.shape[1] == layer.in_channels
        and x.numel() > 0
        and (output_shape is None or isinstance(output_shape, (tuple, list)))
    )


def _samples(layer: Any) -> list[Any]:
    """An even grid, an odd one, and a change of size."""
    noise = noise_for if layer.complex_data else real_noise_for
    even, odd = (noise(layer, 2, layer.in_channels, *[size] * layer.order) for size in (6, 5))
    return [even, odd, (odd, even.shape[2:])]


def _obstacle(layer: Any) -> str | None:
    return None if layer.fno_block_precision == "full" else "rounds its spectrum to 16 bits"


@register("neuralop.layers.spectral_convolution.SpectralConv", samples=_samples, obstacle=_obstacle)
def spectral_conv(layer: Any, x: Tensor, output_shape: Sequence[int] | None = None) -> Any:
    if not _fits(layer, x, output_shape):
        return NotImplemented
    grid = list(x.shape[2:])
    kept, sizes = _kept_modes(layer, grid), _output_sizes(layer, grid, output_shape)
    is_stored = all(0 < count <= stored for count, stored in zip(kept, layer.max_n_modes, strict=True))
    if not is_stored or len(sizes) != len(grid) or min(sizes) < 1:
        return NotImplemented
    weight = _dense_weight(layer, kept, x)

    is_plain_filter = not layer.complex_data and sizes == grid and all(size % 2 == 0 for size in grid[:-1])
    if is_plain_filter and weight is not None and not layer.separable and layer.order <= 3:
        convolve = (functional.spectral_conv1d, functional.spectral_conv2d, functional.spectral_conv3d)[layer.order - 1]
        return convolve(x, weight.transpose(0, 1), None if layer.bias is None else layer.bias.flatten())

    modes = analyse(x, kept, layer.complex_data, layer.fft_norm)
    if weight is None:
        modes = layer._contract(modes, layer.weight[_used_part(layer, kept)], separable=layer.separable)
    elif layer.separable:
        modes = modes * weight
    else:
        modes = functional.einsum("bi...,io...->bo...", modes, weight)
    y = synthesise(modes, grid, sizes, layer.complex_data, layer.fft_norm)
    return y if layer.bias is None else y + layer.bias
