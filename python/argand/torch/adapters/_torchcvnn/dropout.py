"""torchcvnn's dropout, which makes a mask of the input's size even where it drops nothing."""

from typing import Any

import torch
from torch import Tensor

from .._channel_dropout import channel_mask
from .._noise import noise_for
from .._registry import register


def _keeps_dtype(layer: Any, z: Tensor) -> bool:
    """The package's mask has the default dtype."""
    return bool(z.is_complex() and torch.get_default_dtype() == torch.float32 and 0 <= layer.p <= 1)


@register("torchcvnn.nn.Dropout", samples=lambda layer: [noise_for(layer, 3, 4)])
def dropout(layer: Any, z: Tensor) -> Any:
    if not _keeps_dtype(layer, z) or (layer.training and layer.p > 0):
        return NotImplemented
    return z * 1  # The result is a new tensor, as in the package.


@register("torchcvnn.nn.Dropout2d", samples=lambda layer: [noise_for(layer, 3, 4, 2, 2)])
def dropout2d(layer: Any, z: Tensor) -> Any:
    if not _keeps_dtype(layer, z) or z.dim() != 4 or z.numel() == 0:
        return NotImplemented
    return z * channel_mask(z, layer.p) if layer.training else z * 1
