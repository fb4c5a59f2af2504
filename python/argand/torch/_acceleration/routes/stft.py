"""The STFT of real signals and its inverse, on the CPU."""

from typing import Any

import torch
from torch import Tensor

from ... import functional
from ..._strides import in_order
from .fourier import LARGEST_FAST_PRIME, WIDE_DTYPES, rough_part
from .operands import needs_gradient
from .table import route


def _is_plain(input: Tensor, n_fft: Any, hop_length: Any, win_length: Any, window: Any) -> bool:
    """Whether the framing means the same to both. Without a window, PyTorch has a warning to give."""
    if not isinstance(window, Tensor) or not input.is_cpu or not window.is_cpu or input.dtype not in WIDE_DTYPES:
        return False
    if window.is_complex() or window.dtype != (input.real if input.is_complex() else input).dtype:
        return False
    if not isinstance(n_fft, int) or n_fft < 4 or rough_part(n_fft) > LARGEST_FAST_PRIME:
        return False
    width = n_fft if win_length is None else win_length
    hop = n_fft // 4 if hop_length is None else hop_length
    return isinstance(width, int) and isinstance(hop, int) and 0 < hop <= width <= n_fft and window.shape == (width,)


@route("stft", torch.stft, Tensor.stft, takes_real=True)
def stft(
    input: Tensor,
    n_fft: int,
    hop_length: int | None = None,
    win_length: int | None = None,
    window: Tensor | None = None,
    center: bool = True,
    pad_mode: str = "reflect",
    normalized: bool = False,
    onesided: bool | None = None,
    return_complex: bool | None = None,
    align_to_window: bool | None = None,
) -> Any:
    """Only the gradient is faster."""
    if not needs_gradient(input) or input.is_complex() or input.dim() > 2:
        return NotImplemented
    if not return_complex or align_to_window is not None or pad_mode not in ("reflect", "constant"):
        return NotImplemented
    if not _is_plain(input, n_fft, hop_length, win_length, window):
        return NotImplemented
    if input.numel() // (hop_length or n_fft // 4) * n_fft < 2**15:
        return NotImplemented
    spectra = functional.stft(input, n_fft, hop_length, win_length, window, center, pad_mode, normalized, onesided)
    return in_order(spectra, (0, 2, 1) if input.dim() == 2 else (1, 0))


@route("istft", torch.istft, Tensor.istft)
def istft(
    input: Tensor,
    n_fft: int,
    hop_length: int | None = None,
    win_length: int | None = None,
    window: Tensor | None = None,
    center: bool = True,
    normalized: bool = False,
    onesided: bool | None = None,
    length: int | None = None,
    return_complex: bool = False,
) -> Any:
    if not input.is_complex() or input.dim() not in (2, 3) or input.numel() < 2**12 or return_complex:
        return NotImplemented
    if not _is_plain(input, n_fft, hop_length, win_length, window) or input.shape[-2] != n_fft // 2 + 1:
        return NotImplemented
    if input.shape[-1] == 1:  # PyTorch refuses the empty signal that one centred frame gives.
        return NotImplemented
    # PyTorch warns of a length that the frames do not cover.
    covered = n_fft + (hop_length or n_fft // 4) * (input.shape[-1] - 1) - (n_fft // 2 if center else 0)
    if length is not None and not (isinstance(length, int) and 0 < length <= covered):
        return NotImplemented
    signal = functional.istft(input, n_fft, hop_length, win_length, window, center, normalized, onesided, length)
    return signal.contiguous()
