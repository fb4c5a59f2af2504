"""Dropout, with PyTorch's own masks."""

from typing import Any

import torch
from torch import Tensor

from ... import functional as AF
from .._registry import register
from .common import any_shape, in_each_rank, kind, named, planes, serves


def drops_nothing(layer: Any) -> bool:
    """Whether this is the package's `Dropout`, in evaluation or with a probability of 0."""
    if kind(layer) != "Dropout" or not hasattr(layer, "dropout_r"):
        return False
    return all(kind(x) == "Dropout" and (x.p == 0 or not x.training) for x in (layer.dropout_r, layer.dropout_i))


@register(*named("Dropout"), samples=any_shape)
def dropout(layer: Any, input: Tensor) -> Any:
    """Each part has a mask of its own."""
    if not serves(input):
        return NotImplemented
    if drops_nothing(layer):
        return input.clone()  # The package's result is a new tensor, to which its attention adds in place.
    f, g = layer.dropout_r, layer.dropout_i
    # PyTorch draws a mask in the input's memory order.
    if not input.is_contiguous() or any(kind(x) != "Dropout" or x.inplace for x in (f, g)):
        return NotImplemented
    real, imaginary = planes(input)
    return AF.complex(f(real), g(imaginary))


@register(*named(*in_each_rank("Dropout")), samples=any_shape)
def channel_dropout(layer: Any, input: Tensor) -> Any:
    """It keeps the input's memory order."""
    if not layer.training or layer.p == 0:
        return input
    if not serves(input) or input.dim() < 2 or not 0 < layer.p < 1:
        return NotImplemented
    ones = input.real.new_ones(*input.shape[:2], *[1] * (input.dim() - 2))
    return AF.mul(input, torch.nn.functional.dropout(ones, layer.p))
