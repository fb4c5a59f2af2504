"""Activations that treat the real and the imaginary part each by itself."""

from functools import partial
from typing import Any

import torch
from torch import Tensor

from ... import functional as AF
from .._activations import split_prelu
from .._registry import register
from .common import any_shape, kind, named, on_parts, serves


def _obstacle(layer: Any) -> str | None:
    is_in_place = any(getattr(child, "inplace", False) for child in (layer.activation_r, layer.activation_i))
    return "overwrites its input; give it inplace=False" if is_in_place else None


@register(*named("GeneralizedSplitActivation"), samples=any_shape, obstacle=_obstacle)
def split_activation(layer: Any, input: Tensor) -> Any:
    """Serves the subclasses too, such as `CReLU` and `CGELU`."""
    f, g = layer.activation_r, layer.activation_i
    name = kind(f)
    if not serves(input) or name != kind(g) or _obstacle(layer):
        return NotImplemented
    if name == "ReLU":
        return AF.crelu(input)
    if name == "Tanh":
        return AF.ctanh(input)
    if name == "Sigmoid":
        return AF.csigmoid(input)
    if name == "SiLU":
        return AF.csilu(input)
    if name == "PReLU":
        return split_prelu(input, f.weight, g.weight)
    if name == "LeakyReLU" and f.negative_slope == g.negative_slope:
        return AF.cleaky_relu(input, f.negative_slope)
    if name == "ELU" and f.alpha == g.alpha:
        return AF.split_elu(input, f.alpha)
    if name == "CELU" and f.alpha == g.alpha:
        return on_parts(partial(torch.celu, alpha=f.alpha), input)
    if name == "GELU" and f.approximate == g.approximate:
        return AF.cgelu(input, f.approximate)
    return NotImplemented


@register(*named("CVSplitAbs"), samples=any_shape)
def split_abs(layer: Any, input: Tensor) -> Any:
    return on_parts(torch.abs, input) if serves(input) else NotImplemented
