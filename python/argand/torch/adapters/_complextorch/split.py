"""Activations that treat the real and the imaginary part each by itself."""

from functools import partial
from typing import Any

import torch
from torch import Tensor

from .. import _activations
from .._registry import register
from .._sizes import LEAST_FOR_CHEAP
from .common import any_shape, kind, named, on_parts, serves


def _obstacle(layer: Any) -> str | None:
    is_in_place = any(getattr(child, "inplace", False) for child in (layer.activation_r, layer.activation_i))
    return "overwrites its input; give it inplace=False" if is_in_place else None


@register(*named("GeneralizedSplitActivation"), samples=any_shape, obstacle=_obstacle, least_elements=LEAST_FOR_CHEAP)
def split_activation(layer: Any, input: Tensor) -> Any:
    """Serves the subclasses too, such as `CReLU` and `CGELU`."""
    f, g = layer.activation_r, layer.activation_i
    if not serves(input) or _obstacle(layer):
        return NotImplemented
    if kind(f) == kind(g) == "CELU" and f.alpha == g.alpha:
        return on_parts(partial(torch.celu, alpha=f.alpha), input)
    return _activations.split_activation(f, g, input)


@register(*named("CVSplitAbs"), samples=any_shape)
def split_abs(layer: Any, input: Tensor) -> Any:
    return on_parts(torch.abs, input) if serves(input) else NotImplemented
