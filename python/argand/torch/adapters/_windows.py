"""The geometry of PyTorch's two-dimensional pooling, for adapters that must leave invalid calls to their layers."""

from typing import Any

from torch import Tensor, nn

from ._noise import noise_for


def _pair(value: Any) -> tuple[Any, ...]:
    return tuple(value) if isinstance(value, (tuple, list)) else (value, value)


def is_images(z: Tensor) -> bool:
    """Whether this is a complex image or a batch of them, and not empty."""
    return z.is_complex() and z.dim() in (3, 4) and z.numel() > 0


def windows_fit(z: Tensor, kernel_size: Any, padding: Any, dilation: Any = 1) -> bool:
    """Whether complex images hold a whole window even without their padding, which is at most half of the kernel."""
    kernels, paddings, dilations = _pair(kernel_size), _pair(padding), _pair(dilation)
    if not is_images(z) or not len(kernels) == len(paddings) == len(dilations) == 2:
        return False
    axes = zip(z.shape[-2:], kernels, paddings, dilations, strict=True)
    return all(0 <= 2 * p <= k and d * (k - 1) < size for size, k, p, d in axes)


def pooling_samples(layer: nn.Module, kernel_size: Any, dilation: Any = 1) -> list[Tensor]:
    """Images with a few windows along each axis. One of them is all zeros, so that each of its windows is a tie."""
    sample = noise_for(layer, 2, 2, *(2 * max(_pair(kernel_size)) * max(_pair(dilation)) + extra for extra in (1, 2)))
    sample[1, 0] = 0
    return [sample]
