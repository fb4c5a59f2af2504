"""The STFT, and spectrograms with torchaudio's arguments. Keep the window in 32 bits for a 16-bit signal."""

from typing import Literal

import torch
from torch import Tensor

from .. import _operators
from .._bridge import run
from ._arguments import refuse

__all__ = ["inverse_spectrogram", "mel_spectrogram", "spectrogram", "stft"]

Logarithm = Literal["natural", "base10", "decibels"] | None


def _divisor(normalized: bool | str) -> tuple[bool, str]:
    """Whether to normalize, and by what."""
    return (True, normalized) if isinstance(normalized, str) else (bool(normalized), "window")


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
) -> Tensor:
    """The result is complex unless `return_complex` is False."""
    refuse("stft", align_to_window=align_to_window)
    spectra = run(_operators.stft(n_fft, hop_length, win_length, center, pad_mode, normalized, onesided), input, window)
    return torch.view_as_real(spectra) if return_complex is False else spectra


def spectrogram(
    waveform: Tensor,
    pad: int = 0,
    window: Tensor | None = None,
    n_fft: int = 400,
    hop_length: int | None = None,
    win_length: int | None = None,
    power: float | None = 2.0,
    normalized: bool | str = False,
    center: bool = True,
    pad_mode: str = "reflect",
    onesided: bool | None = None,
    *,
    log: Logarithm = None,
    amin: float = 1e-10,
) -> Tensor:
    """From [..., samples] to [..., bins, frames]. `log` is taken of levels raised to `amin`, before any rounding."""
    divides, divisor = _divisor(normalized)
    operation = _operators.spectrogram(
        n_fft, win_length, hop_length, pad, power, divides, center, pad_mode, onesided, divisor, log or "none", amin
    )
    return run(operation, waveform, window)


def inverse_spectrogram(
    spectrogram: Tensor,
    length: int | None = None,
    pad: int = 0,
    window: Tensor | None = None,
    n_fft: int = 400,
    hop_length: int | None = None,
    win_length: int | None = None,
    normalized: bool | str = False,
    center: bool = True,
    pad_mode: str = "reflect",
    onesided: bool | None = None,
    *,
    return_complex: bool = False,
) -> Tensor:
    """From a complex spectrogram to [..., length]. As in torchaudio, `pad_mode` has no effect."""
    divides, divisor = _divisor(normalized)
    operation = _operators.inverse_spectrogram(
        length, n_fft, win_length, hop_length, pad, divides, center, onesided, divisor, return_complex
    )
    return run(operation, spectrogram, window)


def mel_spectrogram(
    waveform: Tensor,
    sample_rate: int = 16000,
    n_fft: int = 400,
    win_length: int | None = None,
    hop_length: int | None = None,
    f_min: float = 0.0,
    f_max: float | None = None,
    pad: int = 0,
    n_mels: int = 128,
    window: Tensor | None = None,
    power: float = 2.0,
    normalized: bool | str = False,
    center: bool = True,
    pad_mode: str = "reflect",
    norm: str | None = None,
    mel_scale: str = "htk",
    *,
    log: Logarithm = None,
    amin: float = 1e-10,
    fbanks: Tensor | None = None,
) -> Tensor:
    """From [..., samples] to [..., n_mels, frames]. `fbanks` [n_fft // 2 + 1, n_mels] stands in for the filters that
    each call would make with `melscale_fbanks`, and gets no gradient."""
    divides, divisor = _divisor(normalized)
    framing = sample_rate, n_fft, win_length, hop_length, f_min, f_max, pad, n_mels, power, divides, center, pad_mode
    levels = norm or "none", mel_scale, divisor, log or "none", amin
    if fbanks is None:
        return run(_operators.mel_spectrogram(*framing, *levels), waveform, window)
    return run(_operators.mel_spectrogram_fbanks(*framing, *levels), waveform, fbanks, window)
