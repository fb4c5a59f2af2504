"""`ComplexValued`, which combines two copies of a real layer by the rule of a complex product."""

from typing import Any

import torch
from torch import Tensor

from ... import functional
from ..._autocast import nominal_dtype
from .._guards import has_precision_of, is_named
from .._noise import noise_for
from .._pairs import is_pair, pair_bias, pair_samples, run_pair
from .._registry import accuracy_of, register
from .pointwise import is_pointwise


def _both(layer: Any, name: str) -> bool:
    return is_named(layer.fr, "neuralop", name) and is_named(layer.fi, "neuralop", name)


def _linear_skip(real: Any, imaginary: Any, x: Tensor) -> Any:
    if not (is_pair(real, imaginary) and is_pointwise(real) and has_precision_of(x, real=[real.weight])):
        return NotImplemented
    if x.dim() < 3 or x.shape[1] != real.in_channels:
        return NotImplemented
    if accuracy_of(real) is not None:  # `matmul` has no such option, and the convolution's result needs a copy
        y = run_pair(real, imaginary, x.flatten(2))
        return y if y is NotImplemented else y.unflatten(2, x.shape[2:])
    y = functional.matmul(torch.complex(real.weight, imaginary.weight).squeeze(2), x.flatten(2))
    bias = pair_bias(real.bias, imaginary.bias)
    return (y if bias is None else y + bias.unsqueeze(1)).unflatten(2, x.shape[2:])


def _gate(real: Any, imaginary: Any, x: Tensor) -> Any:
    if not has_precision_of(x, real=[real.weight]) or (real.bias is None) != (imaginary.bias is None):
        return NotImplemented
    if x.dim() != real.weight.dim() or x.shape[1] != real.weight.shape[1]:
        return NotImplemented
    y = functional.mul(x, torch.complex(real.weight, imaginary.weight))
    bias = pair_bias(real.bias, imaginary.bias)
    return y if bias is None else y + bias


def _samples(layer: Any) -> list[Tensor]:
    real = layer.fr
    if _both(layer, "SoftGating"):
        return [noise_for(layer, 2, real.in_features, *[3] * (real.weight.dim() - 2))]
    if _both(layer, "Flattened1dConv"):
        return [noise_for(layer, 2, real.conv.in_channels, 3, 4)]
    if _both(layer, "ChannelMLP"):
        return [noise_for(layer, 2, real.in_channels, 3, 4)]
    return pair_samples(real, layer.fi)


def _obstacle(layer: Any) -> str | None:
    return None if _samples(layer) else f"wraps {type(layer.fr).__name__}, which has no complex form"


@register("neuralop.layers.ComplexValued", samples=_samples, obstacle=_obstacle)
def complex_valued(layer: Any, x: Tensor) -> Any:
    f, g = layer.fr, layer.fi
    # The package rounds every result to complex64.
    if nominal_dtype(x) != torch.complex64 or x.numel() == 0:
        return NotImplemented
    if _both(layer, "SoftGating"):
        return _gate(f, g, x)
    if _both(layer, "Flattened1dConv"):
        return _linear_skip(f.conv, g.conv, x)
    if not _both(layer, "ChannelMLP"):
        return run_pair(f, g, x)
    # An MLP is not linear, so its four calls remain. They keep their order, on which dropout's masks depend.
    real, imaginary = (part.contiguous() for part in torch.view_as_real(x.resolve_conj()).unbind(-1))
    return functional.complex(f(real) - g(imaginary), f(imaginary) + g(real))
