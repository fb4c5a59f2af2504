"""Pooling and upsampling, of batches."""

from typing import Any

from torch import Tensor

from ... import functional as AF
from .._noise import noise_for
from .._registry import register
from .._sizes import LEAST_FOR_CHEAP, LEAST_FOR_COSTLY
from .._upsampling import upsample, upsampling_samples
from .._windows import per_axis, pooling_samples, windows_fit
from .common import in_each_rank, named, rank_of, serves


def _is_batch(layer: Any, z: Tensor) -> bool:
    return serves(z) and z.dim() == rank_of(layer) + 2


def _windows_fit(layer: Any, z: Tensor, dilation: Any = 1) -> bool:
    return _is_batch(layer, z) and windows_fit(z, z.dim() - 2, layer.kernel_size, layer.padding, dilation)


def _window_samples(layer: Any) -> list[Tensor]:
    return pooling_samples(layer, rank_of(layer), layer.kernel_size, getattr(layer, "dilation", 1))


@register(*named(*in_each_rank("AvgPool")), samples=_window_samples, least_elements=LEAST_FOR_CHEAP)
def average_pool(layer: Any, input: Tensor) -> Any:
    if not _windows_fit(layer, input):
        return NotImplemented
    options = layer.kernel_size, layer.stride, layer.padding, layer.ceil_mode, layer.count_include_pad
    if input.dim() == 3:
        return AF.avg_pool1d(input, *options)
    return (AF.avg_pool2d if input.dim() == 4 else AF.avg_pool3d)(input, *options, layer.divisor_override)


@register(*named(*in_each_rank("MagMaxPool")), samples=_window_samples, least_elements=LEAST_FOR_CHEAP)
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
    if not _is_batch(layer, input) or 0 in per_axis(layer.output_size, 1):
        return NotImplemented
    pool = (AF.adaptive_avg_pool1d, AF.adaptive_avg_pool2d, AF.adaptive_avg_pool3d)[input.dim() - 3]
    return pool(input, layer.output_size)


@register(*named("Upsample"), samples=upsampling_samples, least_elements=LEAST_FOR_COSTLY)
def resize(layer: Any, input: Tensor) -> Any:
    return upsample(layer, input)
