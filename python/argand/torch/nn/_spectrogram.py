"""Spectrograms, with the arguments and the buffers of `torchaudio.transforms`."""

from collections.abc import Callable
from typing import Any, Literal

import torch
from torch import Tensor, nn

from .. import functional
from ..functional._spectrogram import Logarithm
from ._casting import KeepsDtypes, widened

__all__ = ["AmplitudeToDB", "InverseSpectrogram", "MelSpectrogram", "Spectrogram"]

Normalized = bool | Literal["window", "frame_length"]


class _Constant(KeepsDtypes):
    """Holds a buffer that a cast leaves real or complex, and with 32 bits or more."""

    def _dtype_for(self, tensor: Tensor, asked: torch.dtype) -> torch.dtype:
        return widened(asked).to_complex() if tensor.is_complex() else widened(asked).to_real()


class _ShortTime(_Constant):
    window: Tensor

    def __init__(
        self,
        n_fft: int,
        win_length: int | None,
        hop_length: int | None,
        window_fn: Callable[..., Tensor],
        wkwargs: dict[str, Any] | None,
        **options: Any,
    ) -> None:
        super().__init__()
        self.n_fft = n_fft
        self.win_length = n_fft if win_length is None else win_length
        self.hop_length = max(self.win_length // 2, 1) if hop_length is None else hop_length
        self._option_names = ("n_fft", "win_length", "hop_length", *options)
        self.__dict__.update(options)
        self.register_buffer("window", window_fn(self.win_length, **(wkwargs or {})))

    def _arguments(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("window", *self._option_names)}

    def extra_repr(self) -> str:
        return f"n_fft={self.n_fft}, win_length={self.win_length}, hop_length={self.hop_length}"


class Spectrogram(_ShortTime):
    """From [..., samples] to [..., bins, frames]. `log` is taken before the result is rounded."""

    def __init__(
        self,
        n_fft: int = 400,
        win_length: int | None = None,
        hop_length: int | None = None,
        pad: int = 0,
        window_fn: Callable[..., Tensor] = torch.hann_window,
        power: float | None = 2.0,
        normalized: Normalized = False,
        wkwargs: dict[str, Any] | None = None,
        center: bool = True,
        pad_mode: str = "reflect",
        onesided: bool | None = None,
        *,
        log: Logarithm = None,
        amin: float = 1e-10,
    ) -> None:
        framing = {"pad": pad, "normalized": normalized, "center": center, "pad_mode": pad_mode, "onesided": onesided}
        super().__init__(n_fft, win_length, hop_length, window_fn, wkwargs, **framing, power=power, log=log, amin=amin)

    def forward(self, waveform: Tensor) -> Tensor:
        return functional.spectrogram(waveform, **self._arguments())


class InverseSpectrogram(_ShortTime):
    """From a complex spectrogram to its signal, which with `return_complex` is complex."""

    def __init__(
        self,
        n_fft: int = 400,
        win_length: int | None = None,
        hop_length: int | None = None,
        pad: int = 0,
        window_fn: Callable[..., Tensor] = torch.hann_window,
        normalized: Normalized = False,
        wkwargs: dict[str, Any] | None = None,
        center: bool = True,
        pad_mode: str = "reflect",
        onesided: bool | None = None,
        *,
        return_complex: bool = False,
    ) -> None:
        framing = {"pad": pad, "normalized": normalized, "center": center, "pad_mode": pad_mode, "onesided": onesided}
        super().__init__(n_fft, win_length, hop_length, window_fn, wkwargs, **framing, return_complex=return_complex)

    def forward(self, spectrogram: Tensor, length: int | None = None) -> Tensor:
        return functional.inverse_spectrogram(spectrogram, length, **self._arguments())


class _FilterBank(_Constant):
    fb: Tensor

    def __init__(self, filters: Tensor) -> None:
        super().__init__()
        self.register_buffer("fb", filters)

    def extra_repr(self) -> str:
        return f"n_mels={self.fb.size(1)}"


class MelSpectrogram(nn.Module):
    """From [..., samples] to [..., n_mels, frames], in one pass. `log` is taken before the result is rounded."""

    def __init__(
        self,
        sample_rate: int = 16000,
        n_fft: int = 400,
        win_length: int | None = None,
        hop_length: int | None = None,
        f_min: float = 0.0,
        f_max: float | None = None,
        pad: int = 0,
        n_mels: int = 128,
        window_fn: Callable[..., Tensor] = torch.hann_window,
        power: float = 2.0,
        normalized: Normalized = False,
        wkwargs: dict[str, Any] | None = None,
        center: bool = True,
        pad_mode: str = "reflect",
        onesided: bool | None = None,
        norm: Literal["slaney"] | None = None,
        mel_scale: Literal["htk", "slaney"] = "htk",
        *,
        log: Logarithm = None,
        amin: float = 1e-10,
    ) -> None:
        super().__init__()
        if onesided is False:
            raise ValueError("MelSpectrogram: the filters span the one-sided spectrum, but onesided is False")
        self.sample_rate, self.n_mels, self.f_min, self.f_max = sample_rate, n_mels, f_min, f_max
        self.n_fft, self.pad, self.power, self.normalized = n_fft, pad, power, normalized
        self.spectrogram = Spectrogram(
            n_fft,
            win_length,
            hop_length,
            pad,
            window_fn,
            power,
            normalized,
            wkwargs,
            center,
            pad_mode,
            log=log,
            amin=amin,
        )
        self.win_length, self.hop_length = self.spectrogram.win_length, self.spectrogram.hop_length
        f_max = sample_rate // 2 if f_max is None else f_max
        self.mel_scale = _FilterBank(
            functional.melscale_fbanks(n_fft // 2 + 1, f_min, f_max, n_mels, sample_rate, norm, mel_scale)
        )

    def forward(self, waveform: Tensor) -> Tensor:
        options = self.spectrogram._arguments()
        del options["onesided"]
        return functional.mel_spectrogram(waveform, n_mels=self.n_mels, fbanks=self.mel_scale.fb, **options)


class AmplitudeToDB(nn.Module):
    """10 log10 of a power, or 20 log10 of a magnitude. A complex value is an amplitude."""

    def __init__(self, stype: Literal["power", "magnitude"] = "power", top_db: float | None = None) -> None:
        super().__init__()
        self.stype, self.top_db = stype, top_db

    def forward(self, x: Tensor) -> Tensor:
        if x.dtype == torch.float16 and self.stype == "power" and not torch.is_autocast_enabled(x.device.type):
            raise TypeError(
                "AmplitudeToDB: float16 holds powers only from -72 to 48 dB, so a spectrogram's are already lost; "
                'give the spectrogram log="decibels" in place of this layer, or pass it a float32 signal'
            )
        return functional.amplitude_to_db(x, self.stype, self.top_db)

    def extra_repr(self) -> str:
        return f"stype={self.stype!r}, top_db={self.top_db}"
