"""Windows and mel filters, computed in double precision."""

from typing import TypeAlias

import torch
from torch import Tensor

from .. import _operators
from .._bridge import run

__all__ = ["bartlett_window", "blackman_window", "hamming_window", "hann_window", "kaiser_window", "melscale_fbanks"]

Device: TypeAlias = torch.device | str | int | None


def _constant(
    operation: _operators.Operation, dtype: torch.dtype | None, device: Device, requires_grad: bool
) -> Tensor:
    return _placed(_operators.name_of(operation), run(operation), dtype, device, requires_grad)


def _placed(op: str, values: Tensor, dtype: torch.dtype | None, device: Device, requires_grad: bool) -> Tensor:
    dtype = torch.get_default_dtype() if dtype is None else dtype
    if not (dtype.is_floating_point or dtype.is_complex):
        raise TypeError(f"{op}: a floating dtype is needed, not {dtype}")
    place = torch.get_default_device() if device is None else device
    return values.to(device=place, dtype=dtype).requires_grad_(requires_grad)


def hann_window(
    window_length: int,
    periodic: bool = True,
    *,
    dtype: torch.dtype | None = None,
    device: Device = None,
    requires_grad: bool = False,
) -> Tensor:
    return _constant(_operators.hann_window(window_length, periodic, "f64"), dtype, device, requires_grad)


def hamming_window(
    window_length: int,
    periodic: bool = True,
    alpha: float = 0.54,
    beta: float = 0.46,
    *,
    dtype: torch.dtype | None = None,
    device: Device = None,
    requires_grad: bool = False,
) -> Tensor:
    """alpha - beta cos(2 pi n / N)."""
    values = run(_operators.hamming_window(window_length, periodic, "f64"))
    if (alpha, beta) != (0.54, 0.46) and window_length > 1:
        values = alpha + beta / 0.46 * (values - 0.54)
    return _placed("hamming_window", values, dtype, device, requires_grad)


def blackman_window(
    window_length: int,
    periodic: bool = True,
    *,
    dtype: torch.dtype | None = None,
    device: Device = None,
    requires_grad: bool = False,
) -> Tensor:
    return _constant(_operators.blackman_window(window_length, periodic, "f64"), dtype, device, requires_grad)


def bartlett_window(
    window_length: int,
    periodic: bool = True,
    *,
    dtype: torch.dtype | None = None,
    device: Device = None,
    requires_grad: bool = False,
) -> Tensor:
    return _constant(_operators.bartlett_window(window_length, periodic, "f64"), dtype, device, requires_grad)


def kaiser_window(
    window_length: int,
    periodic: bool = True,
    beta: float = 12.0,
    *,
    dtype: torch.dtype | None = None,
    device: Device = None,
    requires_grad: bool = False,
) -> Tensor:
    return _constant(_operators.kaiser_window(window_length, periodic, beta, "f64"), dtype, device, requires_grad)


def melscale_fbanks(
    n_freqs: int,
    f_min: float,
    f_max: float,
    n_mels: int,
    sample_rate: int,
    norm: str | None = None,
    mel_scale: str = "htk",
    *,
    dtype: torch.dtype | None = None,
    device: Device = None,
) -> Tensor:
    """Triangular filters [n_freqs, n_mels], as torchaudio's."""
    operation = _operators.melscale_fbanks(n_freqs, f_min, f_max, n_mels, sample_rate, norm or "none", mel_scale, "f64")
    return _constant(operation, dtype, device, False)
