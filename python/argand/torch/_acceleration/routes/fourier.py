"""The FFT family on the CPU.

On lengths with small prime factors, MKL is about as fast as our kernels. We gain on lengths with a larger factor, on
long transforms, which PyTorch plans anew at each call, and on the gradients of real transforms, for which PyTorch runs
complex ones.
"""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor

from ... import functional
from ..._strides import Order, in_order, row_major
from .operands import is_16_bit_complex, needs_gradient
from .table import route

WIDE_DTYPES = (torch.float32, torch.float64, torch.complex64, torch.complex128)
# Our kernels lose on lengths with a prime factor beyond this one.
LARGEST_FAST_PRIME = 101


def rough_part(length: int) -> int:
    """What is left of a positive length without the prime factors for which MKL has kernels."""
    for prime in (2, 3, 5, 7, 11, 13):
        while length % prime == 0:
            length //= prime
    return length


def _is_faster(name: str, input: Tensor, dims: Sequence[int], lengths: Sequence[int]) -> bool:
    samples = math.prod(lengths) * math.prod([input.shape[dim] for dim in range(input.dim()) if dim not in dims])
    if samples < 2**15:
        return False
    roughness = max([rough_part(length) for length in lengths])
    if roughness > LARGEST_FAST_PRIME:
        return False
    if max(lengths) > 2**15:
        return True
    if roughness > 1 and input.dtype in (torch.float32, torch.complex64):
        return len(dims) > 1 or samples >= 2**16
    has_slow_gradient = name.startswith("rfft") or (name.startswith("irfft") and len(dims) > 1)
    return has_slow_gradient and needs_gradient(input) and samples >= 2**17


def _descends(input: Tensor, dims: Sequence[int]) -> bool:
    strides = [input.stride(dim) for dim in dims if input.shape[dim] > 1]
    return all(outer > inner for outer, inner in pairwise(strides))


def _pytorch_order(name: str, input: Tensor, dims: Sequence[Any], lengths: Sequence[Any] | None) -> Order | None:
    """The memory order of PyTorch's result, or None if the call is to stay PyTorch's."""
    rank = input.dim()
    if not dims or not all(isinstance(dim, int) and -rank <= dim < rank for dim in dims):
        return None
    dims = [dim % rank for dim in dims]
    if lengths is None:
        lengths = [input.shape[dim] for dim in dims]
        if name.startswith("irfft"):
            lengths[-1] = 2 * (lengths[-1] - 1)
    if len(lengths) != len(dims) or not all(isinstance(length, int) and length > 0 for length in lengths):
        return None
    batch = [dim for dim in range(rank) if dim not in dims]
    if is_16_bit_complex(input):  # PyTorch has no such transform on the CPU.
        return row_major(rank)
    if input.dtype not in WIDE_DTYPES or not _is_faster(name, input, dims, lengths):
        return None
    # PyTorch puts the transformed dimensions innermost, and sorts each of the two groups by the input's strides.
    is_sorted = dims == sorted(set(dims)) and _descends(input, dims) and _descends(input, batch)
    return (*batch, *dims) if is_sorted else None


def _add_one_dimensional(name: str, ours: Callable[..., Tensor]) -> None:
    @route(name, getattr(torch.fft, name), takes_real=True)
    def transform(input: Tensor, n: Any = None, dim: Any = -1, norm: str | None = None) -> Any:
        if not input.is_cpu or input.numel() == 0:
            return NotImplemented
        order = _pytorch_order(name, input, [dim], None if n is None else [n])
        return NotImplemented if order is None else in_order(ours(input, n, dim, norm), order)


def _add_multidimensional(name: str, ours: Callable[..., Tensor], default_dims: tuple[int, int] | None) -> None:
    @route(name, getattr(torch.fft, name), takes_real=True)
    def transform(input: Tensor, s: Any = None, dim: Any = default_dims, norm: str | None = None) -> Any:
        if not input.is_cpu or input.numel() == 0:
            return NotImplemented
        lengths = s if s is None or isinstance(s, (tuple, list)) else [s]
        if dim is None:
            dims = list(range(-(input.dim() if lengths is None else len(lengths)), 0))
        else:
            dims = list(dim) if isinstance(dim, (tuple, list)) else [dim]
        order = _pytorch_order(name, input, dims, lengths)
        return NotImplemented if order is None else in_order(ours(input, lengths, dims, norm), order)


for _name in ("fft", "ifft", "rfft", "irfft"):
    _add_one_dimensional(_name, getattr(functional, _name))
    _add_multidimensional(f"{_name}2", getattr(functional, f"{_name}2"), (-2, -1))
    _add_multidimensional(f"{_name}n", getattr(functional, f"{_name}n"), None)
