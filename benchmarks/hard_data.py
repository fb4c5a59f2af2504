"""Inputs with a wide dynamic range, on which a fast convolution has to repair some of its outputs."""

import math
import os
from pathlib import Path

import torch
from torch.nn import functional

from rows import Row
from workers import Workers

RETURN_GAIN = 1e6  # 120 dB
HOP = 128


def with_returns(noise: torch.Tensor, first_axis: int, generator: torch.Generator) -> torch.Tensor:
    """Raises one random position, in all channels, in each slice that the axes from `first_axis` on span."""
    gain = torch.ones(len(noise), 1, *noise.shape[2:])
    slices = gain.view(-1, math.prod(noise.shape[first_axis:]))
    slices.scatter_(1, torch.randint(slices.shape[1], (len(slices), 1), generator=generator), RETURN_GAIN)
    return noise * gain


def with_nan(noise: torch.Tensor) -> torch.Tensor:
    spoiled = noise.clone()
    spoiled[tuple(size // 2 for size in noise.shape)] = math.nan
    return spoiled


def recordings() -> list[Path]:
    folder = os.environ.get("ARGAND_DATA")
    return sorted(Path(folder, "speech").glob("*.ogg")) if folder else []


def synthetic_voice(samples: int, generator: torch.Generator) -> torch.Tensor:
    """Syllables at 16 kHz: harmonics of a gliding pitch that fall by 12 dB an octave, over faint noise."""
    seconds = torch.arange(samples, dtype=torch.float64) / 16_000
    phase = 2 * math.pi * (140 + 30 * torch.sin(2 * math.pi * 0.7 * seconds)).cumsum(0) / 16_000
    harmonics = torch.arange(1, 31, dtype=torch.float64)
    levels = (0.5 + torch.rand(len(harmonics), dtype=torch.float64, generator=generator)) / harmonics**2
    voice = torch.sin(phase[:, None] * harmonics) @ levels * torch.sin(2 * math.pi * 2.5 * seconds).relu()
    return 0.2 * voice.float() + 1e-5 * torch.randn(samples, generator=generator)


def speech_features(row: Row, workers: Workers, generator: torch.Generator) -> torch.Tensor:
    """What a second layer gets: the STFT of speech after a random convolution without a bias, and CReLU."""
    batch, channels, bins, frames = row.shapes[0]
    n_fft = 2 * (bins - 1)
    length = n_fft + HOP * (frames - 1)
    if paths := recordings():
        speech = torch.cat([workers.read_audio(path) for path in paths])
    else:
        speech = synthetic_voice(batch * length, generator)
    starts = [i * (len(speech) - length) // max(batch - 1, 1) for i in range(batch)]
    clips = torch.stack([speech[start : start + length] for start in starts])
    spectra = torch.stft(clips, n_fft, HOP, window=torch.hann_window(n_fft), center=False, return_complex=True)
    weight = torch.randn(channels, 1, row.kernel, row.kernel, dtype=torch.complex64, generator=generator)
    z = functional.conv2d(spectra[:, None], weight / row.kernel, padding=row.padding)
    return torch.complex(z.real.relu(), z.imag.relu()).contiguous()


def operands_for(row: Row, noise: list[torch.Tensor], workers: Workers) -> list[torch.Tensor]:
    """Puts the data that the row names in the place of a layer's random input."""
    x, weight, bias = noise
    generator = torch.Generator().manual_seed(1)
    if row.data == "speech":
        # A bias would dwarf the quiet bins, and so make them easy.
        return [speech_features(row, workers, generator), weight, torch.zeros_like(bias)]
    if row.data == "nan":
        return [with_nan(x), weight, bias]
    return [with_returns(x, {"sample-returns": 2, "row-returns": -1}[row.data], generator), weight, bias]


def description_of(row: Row) -> str:
    if row.data == "speech":
        return "recorded speech" if recordings() else "a synthetic voice"
    return f"a return in each {row.data.removesuffix('-returns')}"
