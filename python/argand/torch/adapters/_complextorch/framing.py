"""The inverse of the short-time Fourier transform, with a learned window."""

from typing import Any

import torch
from torch import Tensor

from ... import functional as AF
from .._noise import noise_for
from .._registry import register
from .common import named, serves


def _overlap_add(frames: Tensor, hop: int) -> Tensor:
    """From [..., frames, size] to [..., samples]. Each frame is cut into hops, and one sum adds each hop of all."""
    count, size = frames.shape[-2:]
    hops = (size + hop - 1) // hop
    pieces = torch.nn.functional.pad(frames, (0, hops * hop - size)).unflatten(-1, (hops, hop))
    # With `hops` zeros after each row, rows that are read one element shorter start one step later each.
    padded = torch.nn.functional.pad(pieces.transpose(-3, -2), (0, 0, 0, hops)).flatten(-3)
    shifted = padded[..., : hops * (count + hops - 1) * hop].unflatten(-1, (hops, -1))
    return shifted.sum(-2)[..., : (count - 1) * hop + size]


@register(*named("InverseSTFT"), samples=lambda layer: [noise_for(layer, 2, layer.n_fft, 3)])
def inverse_stft(layer: Any, spec: Tensor) -> Any:
    """The package adds the frames in a Python loop, whose backward pass copies the whole signal for each."""
    window, hop = layer.window, layer.hop_length
    # With fewer frames than hops in a frame, most of what is summed would be padding.
    if not serves(spec, window) or spec.dim() < 2 or hop < 1 or spec.shape[-1] * hop * 4 < layer.n_fft:
        return NotImplemented
    frames = AF.ifft(spec.mT, layer.n_fft) * window
    envelope = _overlap_add(window.abs().square().expand(frames.shape[-2:]), hop)
    return _overlap_add(frames, hop) * (envelope + layer.eps).reciprocal()
