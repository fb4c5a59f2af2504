"""The order in which a tensor's dimensions lie in memory."""

from typing import TypeAlias

import torch
from torch import Tensor

# The dimensions, from the outermost to the innermost.
Order: TypeAlias = tuple[int, ...]

_ROW_MAJOR = frozenset(tuple(range(rank)) for rank in range(6))
_CHANNELS_LAST = {(0, 2, 3, 1): torch.channels_last, (0, 2, 3, 4, 1): torch.channels_last_3d}


def row_major(rank: int) -> Order:
    return tuple(range(rank))


def channels_last(rank: int) -> Order:
    return (0, *range(2, rank), 1)


def is_channels_last(tensor: Tensor) -> bool:
    """Whether it is such a batch of images or volumes. The strides tell also where there is only one channel."""
    if tensor.dim() not in (4, 5):
        return False
    strides: tuple[int, ...] = tensor.stride()
    return 0 < strides[1] <= strides[-1] <= strides[-2] <= strides[2] and strides[1] < strides[2]


def order_of(tensor: Tensor) -> Order:
    """The order that PyTorch's element-wise operations give their result for this operand."""
    if tensor.is_contiguous():
        return row_major(tensor.dim())
    sizes, strides = tensor.shape, tensor.stride()
    # An insertion sort, in which a broadcast dimension compares with nothing and so keeps its place.
    rising = list(range(tensor.dim() - 1, -1, -1))
    for start in range(1, len(rising)):
        place = start
        for other in range(start - 1, -1, -1):
            inner, outer = rising[other], rising[place]
            if strides[inner] == 0 or strides[outer] == 0:
                continue
            if strides[inner] < strides[outer]:
                break
            if strides[inner] > strides[outer] or sizes[inner] > sizes[outer]:
                rising[other], rising[place], place = outer, inner, other
    return tuple(rising[::-1])


def _is_dense(tensor: Tensor, order: Order) -> bool:
    """The same as `tensor.permute(order).is_contiguous()`, without the cost of making a view."""
    sizes, strides, expected = tensor.shape, tensor.stride(), 1
    for dim in order[::-1]:
        if sizes[dim] != 1 and strides[dim] != expected:
            return False
        expected *= sizes[dim]
    return True


def in_order(tensor: Tensor, order: Order | None) -> Tensor:
    """The tensor, copied unless it is dense in that order. With None for the order, anything passes as it is."""
    if order is None:
        return tensor
    if order in _ROW_MAJOR:
        # Dimensions of size 1 would keep their strides, from which the next convolution would choose channels-last.
        return tensor.clone(memory_format=torch.contiguous_format) if is_channels_last(tensor) else tensor.contiguous()
    if order in _CHANNELS_LAST:
        return tensor.contiguous(memory_format=_CHANNELS_LAST[order])
    if _is_dense(tensor, order):
        return tensor
    return torch.empty_permuted(tensor.shape, order, dtype=tensor.dtype, device=tensor.device).copy_(tensor)


def batch_order(output: Tensor, input: Tensor, order: Order | None, weight: Tensor | None = None) -> Order:
    """PyTorch's order for a convolution, a norm or a pooling: channels-last if an operand is, and else row-major."""
    rank = output.dim()
    if rank in (4, 5) and (weight is None or weight.dim() == rank):
        is_given = is_channels_last(input) if order is None else order == channels_last(rank)
        if is_given or (weight is not None and is_channels_last(weight)):
            return channels_last(rank)
    return row_major(rank)
