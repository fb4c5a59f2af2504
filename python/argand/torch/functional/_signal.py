"""Scans and filters."""

import torch
from torch import Tensor

from .. import _operators
from .._bridge import run
from ._arguments import Dims, cast

__all__ = ["cumprod", "cumsum", "lfilter", "prod"]


def cumsum(input: Tensor, dim: int, *, dtype: torch.dtype | None = None) -> Tensor:
    return cast("cumsum", run(_operators.cumsum(dim), cast("cumsum", input, dtype)), dtype)


def cumprod(input: Tensor, dim: int, *, dtype: torch.dtype | None = None) -> Tensor:
    return cast("cumprod", run(_operators.cumprod(dim), cast("cumprod", input, dtype)), dtype)


def prod(input: Tensor, dim: Dims | None = None, keepdim: bool = False, *, dtype: torch.dtype | None = None) -> Tensor:
    return cast("prod", run(_operators.prod(dim, keepdim), cast("prod", input, dtype)), dtype)


def lfilter(waveform: Tensor, a_coeffs: Tensor, b_coeffs: Tensor, clamp: bool = False, batching: bool = True) -> Tensor:
    """torchaudio's IIR filter, for complex signals and coefficients too. It clamps to [-1, 1] only if asked to."""
    result = run(_operators.lfilter(batching), waveform, a_coeffs, b_coeffs)
    if clamp and result.is_complex():
        raise TypeError(f"lfilter: clamp needs a real result, but the dtype is {result.dtype}")
    return result.clamp(-1, 1) if clamp else result
