"""Pooling and upsampling, of batches."""

from typing import Any

import torch
from torch import Tensor

from ... import functional as AF
from .._noise import noise_for
from .._real_channels import from_real_channels, to_real_channels
from .._registry import register
from .common import in_each_rank, named, rank_of, serves


def _per_axis(option: Any, axes: int) -> tuple[Any, ...]:
    return tuple(option) if isinstance(option, (tuple, list)) else (option,) * axes


def _is_batch(layer: Any, z: Tensor) -> bool:
    return serves(z) and z.dim() == rank_of(layer) + 2


def _windows_fit(layer: Any, z: Tensor, dilation: Any = 1) -> bool:
    """Whether each axis holds a whole window even without its padding, which is at most half of the kernel."""
    if not _is_batch(layer, z):
        return False
    options = [_per_axis(x, z.dim() - 2) for x in (layer.kernel_size, layer.padding, dilation)]
    if any(len(option) != z.dim() - 2 for option in options):
        return False
    return all(0 <= 2 * p <= k and d * (k - 1) < size for size, k, p, d in zip(z.shape[2:], *options, strict=True))


def _window_samples(layer: Any) -> list[Tensor]:
    """One channel is all zeros, so that each of its windows is a tie."""
    axes = rank_of(layer)
    dilation = max(_per_axis(getattr(layer, "dilation", 1), axes))
    sample = noise_for(layer, 2, 3, *(2 * k * dilation + 1 for k in _per_axis(layer.kernel_size, axes)))
    sample[:, 1] = 0
    return [sample]


@register(*named(*in_each_rank("AvgPool")), samples=_window_samples)
def average_pool(layer: Any, input: Tensor) -> Any:
    if not _windows_fit(layer, input):
        return NotImplemented
    options = layer.kernel_size, layer.stride, layer.padding, layer.ceil_mode, layer.count_include_pad
    if input.dim() == 3:
        return AF.avg_pool1d(input, *options)
    return (AF.avg_pool2d if input.dim() == 4 else AF.avg_pool3d)(input, *options, layer.divisor_override)


@register(*named(*in_each_rank("MagMaxPool")), samples=_window_samples)
def max_pool(layer: Any, input: Tensor) -> Any:
    if not _windows_fit(layer, input, layer.dilation):
        return NotImplemented
    pool = (AF.max_pool1d, AF.max_pool2d, AF.max_pool3d)[input.dim() - 3]
    geometry = layer.kernel_size, layer.stride, layer.padding, layer.dilation
    return pool(input, *geometry, layer.ceil_mode, layer.return_indices)


@register(
    *named(*in_each_rank("AdaptiveAvgPool")), samples=lambda layer: [noise_for(layer, 2, 2, *[5] * rank_of(layer))]
)
def adaptive_average_pool(layer: Any, input: Tensor) -> Any:
    if not _is_batch(layer, input) or 0 in _per_axis(layer.output_size, 1):
        return NotImplemented
    pool = (AF.adaptive_avg_pool1d, AF.adaptive_avg_pool2d, AF.adaptive_avg_pool3d)[input.dim() - 3]
    return pool(input, layer.output_size)


def _upsampling_samples(layer: Any) -> list[Tensor]:
    listed = [len(option) for option in (layer.size, layer.scale_factor) if isinstance(option, (tuple, list))]
    axes = listed[0] if listed else {"linear": 1, "trilinear": 3}.get(layer.mode, 2)
    # An axis must keep some of its samples.
    return [noise_for(layer, 2, 2, *(3 + int(1 / factor) for factor in _per_axis(layer.scale_factor or 1, axes)))]


@register(*named("Upsample"), samples=_upsampling_samples)
def upsample(layer: Any, input: Tensor) -> Any:
    if not serves(input) or input.dim() not in (3, 4, 5):
        return NotImplemented
    options = layer.size, layer.scale_factor, layer.mode, layer.align_corners, layer.recompute_scale_factor
    if layer.mode in ("bilinear", "trilinear") and input.dim() > 3:
        # PyTorch's channels-last kernels blend faster than ours.
        return from_real_channels(torch.nn.functional.interpolate(to_real_channels(input), *options))
    if layer.mode != "nearest" or layer.align_corners is not None or layer.size is not None:
        return NotImplemented
    # For other than whole factors, the samples that PyTorch picks depend on its choice of kernel.
    is_whole = all(
        factor is not None and factor >= 1 and factor % 1 == 0 for factor in _per_axis(layer.scale_factor, 1)
    )
    return AF.interpolate(input, *options) if is_whole else NotImplemented
