"""Pooling. Complex values are ordered by modulus, unless `part_by_part` pools each plane by itself."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from .. import _operators
from .._bridge import run, run_all
from ._arguments import Dims, per_axis, refuse, require_tensor
from ._generated import mul

__all__ = [
    "adaptive_avg_pool1d",
    "adaptive_avg_pool2d",
    "adaptive_avg_pool3d",
    "adaptive_max_pool1d",
    "adaptive_max_pool2d",
    "adaptive_max_pool3d",
    "avg_pool2d",
    "avg_pool3d",
    "max_pool1d",
    "max_pool2d",
    "max_pool3d",
]

OutputSize = int | Sequence[int | None]


def _output_size(op: str, input: Tensor, size: Any) -> Any:
    """None keeps the input's size."""
    if not isinstance(size, (tuple, list)) or None not in size:
        return size
    require_tensor(op, input)
    if len(size) > input.dim():
        raise ValueError(f"{op}: the output size {size} has more dimensions than the input, {list(input.shape)}")
    return [input.shape[axis] if wanted is None else wanted for axis, wanted in enumerate(size, -len(size))]


def _with_divisor(
    pool: Callable[..., _operators.Operation],
    axes: int,
    input: Tensor,
    kernel_size: Dims,
    stride: Dims | None,
    padding: Dims,
    ceil_mode: bool,
    divisor: int,
) -> Tensor:
    """The means of the windows, scaled by their sizes. A 16-bit result is rounded once."""
    operation = pool(kernel_size, stride, padding, ceil_mode, True)
    op = _operators.name_of(operation)
    require_tensor(op, input)
    if divisor == 0:
        raise ValueError(f"{op}: divisor_override must not be 0")
    if not (input.is_floating_point() or input.is_complex()):
        raise TypeError(f"{op}: a floating dtype is needed, not {input.dtype}")
    wide = torch.float64 if input.dtype in (torch.float64, torch.complex128) else torch.float32
    sizes = torch.ones(1, dtype=wide, device=input.device)
    is_narrow = input.dtype not in (wide, torch.promote_types(wide, torch.complex64))
    means = run(operation, mul(input, sizes) if is_narrow else input)
    geometry = {"kernel_size": kernel_size, "stride": stride or kernel_size, "padding": padding}
    kernels, strides, paddings = (per_axis(op, name, value, axes) for name, value in geometry.items())
    for axis in range(-axes, 0):
        # With ceil_mode, the last window may end beyond the padding.
        starts = strides[axis] * torch.arange(means.size(axis), device=input.device)
        sizes = sizes[..., None] * (input.size(axis) + 2 * paddings[axis] - starts).clamp(max=kernels[axis])
    result = mul(means, sizes / divisor)
    # The products with 1 resolve lazy views, forward and backward, which PyTorch's cast cannot always do in 16 bits.
    return mul(result.to(input.dtype), 1) if is_narrow else result


def avg_pool2d(
    input: Tensor,
    kernel_size: Dims,
    stride: Dims | None = None,
    padding: Dims = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Tensor:
    if divisor_override is not None:
        return _with_divisor(_operators.avg_pool2d, 2, input, kernel_size, stride, padding, ceil_mode, divisor_override)
    return run(_operators.avg_pool2d(kernel_size, stride, padding, ceil_mode, count_include_pad), input)


def avg_pool3d(
    input: Tensor,
    kernel_size: Dims,
    stride: Dims | None = None,
    padding: Dims = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Tensor:
    if divisor_override is not None:
        return _with_divisor(_operators.avg_pool3d, 3, input, kernel_size, stride, padding, ceil_mode, divisor_override)
    return run(_operators.avg_pool3d(kernel_size, stride, padding, ceil_mode, count_include_pad), input)


def adaptive_avg_pool1d(input: Tensor, output_size: OutputSize) -> Tensor:
    return run(_operators.adaptive_avg_pool1d(_output_size("adaptive_avg_pool1d", input, output_size)), input)


def adaptive_avg_pool2d(input: Tensor, output_size: OutputSize) -> Tensor:
    return run(_operators.adaptive_avg_pool2d(_output_size("adaptive_avg_pool2d", input, output_size)), input)


def adaptive_avg_pool3d(input: Tensor, output_size: OutputSize) -> Tensor:
    return run(_operators.adaptive_avg_pool3d(_output_size("adaptive_avg_pool3d", input, output_size)), input)


def _one_or_pair(operation: _operators.Operation, input: Tensor) -> Any:
    results = run_all(operation, input)
    return results[0] if len(results) == 1 else tuple(results)


def max_pool1d(
    input: Tensor,
    kernel_size: Dims,
    stride: Dims | None = None,
    padding: Dims = 0,
    dilation: Dims = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
    *,
    part_by_part: bool = False,
) -> Any:
    """A tensor, or with `return_indices` a pair."""
    pool = _operators.max_pool1d_with_indices if return_indices else _operators.max_pool1d
    return _one_or_pair(pool(kernel_size, stride, padding, dilation, ceil_mode, part_by_part), input)


def max_pool2d(
    input: Tensor,
    kernel_size: Dims,
    stride: Dims | None = None,
    padding: Dims = 0,
    dilation: Dims = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
    *,
    part_by_part: bool = False,
) -> Any:
    """A tensor, or with `return_indices` a pair."""
    pool = _operators.max_pool2d_with_indices if return_indices else _operators.max_pool2d
    return _one_or_pair(pool(kernel_size, stride, padding, dilation, ceil_mode, part_by_part), input)


def max_pool3d(
    input: Tensor,
    kernel_size: Dims,
    stride: Dims | None = None,
    padding: Dims = 0,
    dilation: Dims = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
    *,
    part_by_part: bool = False,
) -> Any:
    """A tensor, or with `return_indices` a pair."""
    pool = _operators.max_pool3d_with_indices if return_indices else _operators.max_pool3d
    return _one_or_pair(pool(kernel_size, stride, padding, dilation, ceil_mode, part_by_part), input)


def adaptive_max_pool1d(
    input: Tensor, output_size: OutputSize, return_indices: bool = False, *, part_by_part: bool = False
) -> Tensor:
    op = "adaptive_max_pool1d"
    refuse(op, return_indices=return_indices)
    return run(_operators.adaptive_max_pool1d(_output_size(op, input, output_size), part_by_part), input)


def adaptive_max_pool2d(
    input: Tensor, output_size: OutputSize, return_indices: bool = False, *, part_by_part: bool = False
) -> Tensor:
    op = "adaptive_max_pool2d"
    refuse(op, return_indices=return_indices)
    return run(_operators.adaptive_max_pool2d(_output_size(op, input, output_size), part_by_part), input)


def adaptive_max_pool3d(
    input: Tensor, output_size: OutputSize, return_indices: bool = False, *, part_by_part: bool = False
) -> Tensor:
    op = "adaptive_max_pool3d"
    refuse(op, return_indices=return_indices)
    return run(_operators.adaptive_max_pool3d(_output_size(op, input, output_size), part_by_part), input)
