"""Dropout, with PyTorch's own masks."""

from typing import Any

import torch
from torch import Tensor

from ..._autocast import nominal_dtype
from .._registry import register
from .common import any_shape, in_each_rank, kind, named, on_parts, serves


def is_split_dropout(layer: Any) -> bool:
    """Whether this is the package's `Dropout`, which has one of torch.nn for each part."""
    parts = getattr(layer, "dropout_r", None), getattr(layer, "dropout_i", None)
    return kind(layer) == "Dropout" and all(kind(part) == "Dropout" for part in parts)


def drops_nothing(layer: Any) -> bool:
    return all(part.p == 0 or not part.training for part in (layer.dropout_r, layer.dropout_i))


@register(*named("Dropout"), samples=any_shape)
def dropout(layer: Any, input: Tensor) -> Any:
    f, g = layer.dropout_r, layer.dropout_i
    if not serves(input) or not kind(f) == kind(g) == "Dropout":
        return NotImplemented
    if drops_nothing(layer):
        return input.clone()  # The package's result is a new tensor, to which its attention adds in place.
    # A mask follows the memory order of its input, and on a GPU it differs between a dense tensor and a part.
    if not input.is_cpu or f.inplace or g.inplace or input.dtype != nominal_dtype(input):
        return NotImplemented
    ones = torch.ones_like(input.real)
    masks = torch.view_as_real(torch.complex(f(ones), g(ones)))
    return on_parts(lambda parts: parts * masks, input)


@register(*named(*in_each_rank("Dropout")), samples=any_shape)
def channel_dropout(layer: Any, input: Tensor) -> Any:
    """No faster than the package's, but it lets channels-last tensors pass."""
    if not layer.training or layer.p == 0:
        return input
    if not serves(input) or input.dim() < 2 or not 0 < layer.p < 1:
        return NotImplemented
    kept = input.real.new_empty(*input.shape[:2], *[1] * (input.dim() - 2)).bernoulli_(1 - layer.p)
    return input * (kept / (1 - layer.p))
