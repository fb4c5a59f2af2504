"""The geometry of PyTorch's pooling, for adapters that must leave invalid calls to their layers."""

from typing import Any

from torch import Tensor, nn

from ._noise import noise_for


def per_axis(option: Any, axes: int) -> tuple[Any, ...]:
    return tuple(option) if isinstance(option, (tuple, list)) else (option,) * axes


def is_complex_grid(z: Tensor, axes: int) -> bool:
    """Whether z is complex and not empty, and has channels and perhaps a batch in front of these axes."""
    return z.is_complex() and z.dim() - axes in (1, 2) and z.numel() > 0


def windows_fit(z: Tensor, axes: int, kernel_size: Any, padding: Any, dilation: Any = 1) -> bool:
    """Whether each axis holds a whole window even without its padding, which is at most half of the kernel."""
    options = [per_axis(option, axes) for option in (kernel_size, padding, dilation)]
    if not is_complex_grid(z, axes) or any(len(option) != axes for option in options):
        return False
    return all(0 <= 2 * p <= k and d * (k - 1) < size for size, k, p, d in zip(z.shape[-axes:], *options, strict=True))


def pooling_samples(layer: nn.Module, axes: int, kernel_size: Any, dilation: Any = 1) -> list[Tensor]:
    """A few windows along each axis. One channel is all zeros, so that each of its windows is a tie."""
    reaches = [kernel * max(per_axis(dilation, 1)) for kernel in per_axis(kernel_size, axes)[:axes]]
    sample = noise_for(layer, 2, 2, *(2 * reach + 1 + axis for axis, reach in enumerate(reaches)))
    sample[1, 0] = 0
    return [sample]
