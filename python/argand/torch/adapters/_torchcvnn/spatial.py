"""torchcvnn's pooling, upsampling and transposed convolution. Each holds the options in a real child."""

from typing import Any

from torch import Tensor, nn

from ... import functional as AF
from .._guards import is_plain
from .._noise import noise_for
from .._pairs import pair_samples, run_pair
from .._registry import register
from .._sizes import LEAST_FOR_CHEAP, LEAST_FOR_COSTLY
from .._upsampling import upsample, upsampling_samples
from .._windows import is_complex_grid, pooling_samples, windows_fit


@register("torchcvnn.nn.ConvTranspose2d", samples=lambda layer: pair_samples(layer.m_real, layer.m_imag))
def conv_transpose(layer: Any, z: Tensor) -> Any:
    return run_pair(layer.m_real, layer.m_imag, z)


@register(
    "torchcvnn.nn.MaxPool2d",
    samples=lambda layer: pooling_samples(layer, 2, layer.m.kernel_size, layer.m.dilation),
    least_elements=LEAST_FOR_CHEAP,
)
def max_pool(layer: Any, z: Tensor) -> Any:
    pool = layer.m
    if not is_plain(pool, nn.MaxPool2d) or not pool.return_indices:
        return NotImplemented
    if not windows_fit(z, 2, pool.kernel_size, pool.padding, pool.dilation):
        return NotImplemented
    _, indices = AF.max_pool2d(
        z.detach(), pool.kernel_size, pool.stride, pool.padding, pool.dilation, pool.ceil_mode, True
    )
    # Each winner's position lies within its own image, but the package reads them all from the very first image.
    y = (z[0, 0] if z.dim() == 4 else z[0]).flatten()[indices]
    return (y, indices) if layer.return_indices else y


@register(
    "torchcvnn.nn.AvgPool2d",
    samples=lambda layer: pooling_samples(layer, 2, layer.m.kernel_size),
    least_elements=LEAST_FOR_CHEAP,
)
def avg_pool(layer: Any, z: Tensor) -> Any:
    """The child pools three axes, the last of which holds the two parts."""
    pool = layer.m
    if not is_plain(pool, nn.AvgPool3d) or pool.divisor_override == 0:
        return NotImplemented
    geometry = pool.kernel_size, pool.stride, pool.padding
    if not all(isinstance(option, (tuple, list)) and len(option) == 3 for option in geometry):
        return NotImplemented
    kernel, stride, padding = geometry
    if (kernel[2], stride[2], padding[2]) != (1, 1, 0) or not windows_fit(z, 2, kernel[:2], padding[:2]):
        return NotImplemented
    return AF.avg_pool2d(
        z, kernel[:2], stride[:2], padding[:2], pool.ceil_mode, pool.count_include_pad, pool.divisor_override
    )


@register("torchcvnn.nn.AdaptiveAvgPool2d", samples=lambda layer: [noise_for(layer, 2, 2, 5, 7)])
def adaptive_avg_pool(layer: Any, z: Tensor) -> Any:
    if not is_plain(layer.m, nn.AdaptiveAvgPool2d) or not is_complex_grid(z, 2):
        return NotImplemented
    return AF.adaptive_avg_pool2d(z, layer.m.output_size)


@register(
    "torchcvnn.nn.Upsample", samples=lambda layer: upsampling_samples(layer.up_module), least_elements=LEAST_FOR_COSTLY
)
def resize(layer: Any, z: Tensor) -> Any:
    return upsample(layer.up_module, z) if is_plain(layer.up_module, nn.Upsample) else NotImplemented
