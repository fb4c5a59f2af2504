"""The `Decoder` of a filter bank. Its transposed convolution has one output channel, which convolution kernels serve
badly. Here a product makes the frames, and overlap-add joins them."""

from typing import Any

import torch
from torch import Tensor

from .._guards import overridden
from .._real_layers import is_real_for
from .._registry import register

# With longer filters PyTorch's convolution is as fast.
_MOST_TAPS = 128


def _samples(layer: Any) -> list[Any]:
    filters = layer.filters()
    frames = 3 + 2 * layer.padding // layer.stride
    spec = torch.randn(2, 2, filters.shape[0], frames, dtype=filters.dtype, device=filters.device)
    return [spec, (spec[0], layer.stride + 1)]


def _obstacle(layer: Any) -> str | None:
    bank = layer.filterbank
    if overridden(bank, "Filterbank", "pre_synthesis", "post_synthesis"):
        return "has a filter bank with steps of its own"
    return f"has filters of more than {_MOST_TAPS} taps, which are no faster" if bank.kernel_size > _MOST_TAPS else None


@register("asteroid_filterbanks.Decoder", samples=_samples, obstacle=_obstacle)
def decoder(layer: Any, spec: Tensor, length: int | None = None) -> Any:
    if spec.dim() < 3 or layer.output_padding or not isinstance(layer.padding, int):
        return NotImplemented
    filters, stride, padding = layer.get_filters(), layer.stride, layer.padding
    count, outputs, taps = filters.shape
    size = (spec.shape[-1] - 1) * stride + taps - 2 * padding
    if outputs != 1 or count != spec.shape[-2] or size < 1 or not is_real_for(filters, spec):
        return NotImplemented
    batch = spec.flatten(0, -3)
    frames = torch.bmm(filters.permute(1, 2, 0).expand(batch.shape[0], -1, -1), batch)
    wave = torch.nn.functional.fold(frames, (1, size), (1, taps), padding=(0, padding), stride=(1, stride))
    wave = wave.view(*spec.shape[:-2], size) if spec.dim() > 3 else wave.squeeze(2)
    return wave if length is None else wave[..., :length]
