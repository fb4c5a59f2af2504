"""Transforms between fields [N, C, grid...] and the modes that `SpectralConv` keeps, for any grid and output size.

Each axis is cut to its modes before the next is transformed, so only one transform has the size of the fields. The
package's choice of bins has two oddities, on which trained weights depend:

- Along an axis of odd length other than the last, each mode comes back one bin lower than it was taken from.
- For complex data with several axes, the last axis is read from its most negative frequency and written from 0.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from ... import functional
from .._sizes import LEAST_FOR_CHEAP


def _transforms(x: Tensor) -> Any:
    """PyTorch's are cheaper to call."""
    return torch.fft if x.numel() < LEAST_FOR_CHEAP and x.dtype in (torch.float32, torch.complex64) else functional


def _bins(first: int, count: int, size: int, device: torch.device) -> Tensor:
    return torch.arange(first, first + count, device=device) % size


def analyse(x: Tensor, kept: Sequence[int], is_complex: bool, norm: str) -> Tensor:
    if is_complex:
        first = -(x.shape[-1] // 2) if len(kept) > 1 else 0
        bins = _bins(first, kept[-1], x.shape[-1], x.device)
        modes = _transforms(x).fft(x, norm=norm).index_select(-1, bins)
    else:
        modes = _transforms(x).rfft(x, norm=norm)[..., : kept[-1]]
    for dim, count in enumerate(kept[:-1], 2):
        bins = _bins(-(count // 2), count, x.shape[dim], x.device)
        modes = _transforms(modes).fft(modes, dim=dim, norm=norm).index_select(dim, bins)
    return modes


def synthesise(modes: Tensor, grid: Sequence[int], sizes: Sequence[int], is_complex: bool, norm: str) -> Tensor:
    """The modes take their bins in the spectrum of the input's `grid`, whose end is then cut or padded to `sizes`."""
    for dim, (length, size) in enumerate(zip(grid[:-1], sizes[:-1], strict=True), 2):
        count = modes.shape[dim]
        bins = _bins(-(count // 2) - length % 2, count, length, modes.device)
        spectrum = modes.new_zeros(*modes.shape[:dim], length, *modes.shape[dim + 1 :]).index_copy(dim, bins, modes)
        modes = _transforms(spectrum).ifft(spectrum, size, dim, norm)
    return (functional.ifft if is_complex else functional.irfft)(modes, sizes[-1], -1, norm)
