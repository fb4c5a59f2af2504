"""torchcvnn's pooling, upsampling and transposed convolution. Each holds the options in a real child."""

from typing import Any

import torch
from torch import Tensor, nn

from ... import functional as AF
from .._guards import is_plain
from .._noise import noise_for
from .._pairs import pair_samples, run_pair
from .._real_channels import from_real_channels, to_real_channels
from .._registry import register
from .._windows import is_images, pooling_samples, windows_fit


@register("torchcvnn.nn.ConvTranspose2d", samples=lambda layer: pair_samples(layer.m_real, layer.m_imag))
def conv_transpose(layer: Any, z: Tensor) -> Any:
    return run_pair(layer.m_real, layer.m_imag, z)


@register("torchcvnn.nn.MaxPool2d", samples=lambda layer: pooling_samples(layer, layer.m.kernel_size, layer.m.dilation))
def max_pool(layer: Any, z: Tensor) -> Any:
    pool = layer.m
    if not is_plain(pool, nn.MaxPool2d) or not pool.return_indices:
        return NotImplemented
    if not windows_fit(z, pool.kernel_size, pool.padding, pool.dilation):
        return NotImplemented
    _, indices = AF.max_pool2d(
        z.detach(), pool.kernel_size, pool.stride, pool.padding, pool.dilation, pool.ceil_mode, True
    )
    # Each winner's position lies within its own image, but the package reads them all from the very first image.
    y = (z[0, 0] if z.dim() == 4 else z[0]).flatten()[indices]
    return (y, indices) if layer.return_indices else y


@register("torchcvnn.nn.AvgPool2d", samples=lambda layer: pooling_samples(layer, layer.m.kernel_size))
def avg_pool(layer: Any, z: Tensor) -> Any:
    """The child pools three axes, the last of which holds the two parts."""
    pool = layer.m
    if not is_plain(pool, nn.AvgPool3d) or pool.divisor_override == 0:
        return NotImplemented
    geometry = pool.kernel_size, pool.stride, pool.padding
    if not all(isinstance(option, (tuple, list)) and len(option) == 3 for option in geometry):
        return NotImplemented
    kernel, stride, padding = geometry
    if (kernel[2], stride[2], padding[2]) != (1, 1, 0) or not windows_fit(z, kernel[:2], padding[:2]):
        return NotImplemented
    return AF.avg_pool2d(
        z, kernel[:2], stride[:2], padding[:2], pool.ceil_mode, pool.count_include_pad, pool.divisor_override
    )


@register("torchcvnn.nn.AdaptiveAvgPool2d", samples=lambda layer: [noise_for(layer, 2, 2, 5, 7)])
def adaptive_avg_pool(layer: Any, z: Tensor) -> Any:
    if not is_plain(layer.m, nn.AdaptiveAvgPool2d) or not is_images(z):
        return NotImplemented
    return AF.adaptive_avg_pool2d(z, layer.m.output_size)


def _upsampling_samples(layer: Any) -> list[Tensor]:
    up = layer.up_module
    listed = [len(option) for option in (up.size, up.scale_factor) if isinstance(option, (tuple, list))]
    axes = listed[0] if listed else {"linear": 1, "trilinear": 3}.get(up.mode, 2)
    # An axis must keep some of its samples.
    factors = up.scale_factor if isinstance(up.scale_factor, (tuple, list)) else [up.scale_factor or 1] * axes
    return [noise_for(layer, 2, 2, *(3 + int(1 / factor) for factor in factors))]


@register("torchcvnn.nn.Upsample", samples=_upsampling_samples)
def upsample(layer: Any, z: Tensor) -> Any:
    up = layer.up_module
    if not is_plain(up, nn.Upsample) or not z.is_complex() or z.dim() not in (3, 4, 5) or z.numel() == 0:
        return NotImplemented
    options = up.size, up.scale_factor, up.mode, up.align_corners, up.recompute_scale_factor
    if up.mode != "nearest":
        # PyTorch's channels-last kernels blend faster than ours, and it has them for two and three axes.
        if z.dim() == 3:
            return NotImplemented
        return from_real_channels(torch.nn.functional.interpolate(to_real_channels(z), *options))
    # For other factors, the samples that PyTorch picks depend on its choice of kernel.
    factors = up.scale_factor if isinstance(up.scale_factor, tuple) else (up.scale_factor,) * (z.dim() - 2)
    is_whole = up.size is None and all(factor is not None and factor >= 1 and factor % 1 == 0 for factor in factors)
    if up.align_corners is not None or not (is_whole or up.scale_factor is None):
        return NotImplemented
    return AF.interpolate(z, *options)
