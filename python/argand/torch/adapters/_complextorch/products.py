"""Convolutions and linear layers: wrappers of a complex layer of torch.nn, and Gauss's pairs of real ones."""

from typing import Any

import torch
from torch import Tensor

from ... import functional as AF
from ...nn._order import call_in_any_order
from .._noise import noise_for
from .._pairs import convolution_sample, pair_samples, run_pair
from .._registry import register
from .common import in_each_rank, named, per_channel, serves

# `accelerate` swaps the inner layer. These two only let channels-last tensors pass through its wrapper.


@register(*named(*in_each_rank("Conv")), samples=lambda layer: [convolution_sample(layer.conv)])
def convolution(layer: Any, input: Tensor) -> Any:
    return call_in_any_order(layer.conv, input)


@register(*named(*in_each_rank("ConvTranspose")), samples=lambda layer: [convolution_sample(layer.conv_transposed)])
def transposed_convolution(layer: Any, input: Tensor) -> Any:
    return call_in_any_order(layer.conv_transposed, input)


@register(
    *named("Bilinear"),
    samples=lambda layer: [(noise_for(layer, 3, layer.in1_features), noise_for(layer, 3, layer.in2_features))],
)
def bilinear(layer: Any, input1: Tensor, input2: Tensor) -> Any:
    weight, bias = layer.weight, layer.bias
    if not weight.is_complex() or not serves(input1, weight, bias) or not serves(input2, weight):
        return NotImplemented
    if input1.shape[:-1] != input2.shape[:-1] or (input1.shape[-1], input2.shape[-1]) != weight.shape[1:]:
        return NotImplemented
    return AF.bilinear(input1.conj() if layer.conjugate else input1, input2, weight, bias)


def _gauss(*names: str) -> list[str]:
    return [f"complextorch.nn.gauss.{name}" for name in names]


@register(*_gauss("Linear"), samples=lambda layer: pair_samples(layer.linear_r, layer.linear_i))
def gauss_linear(layer: Any, input: Tensor) -> Any:
    y = run_pair(layer.linear_r, layer.linear_i, input)
    return y if y is NotImplemented or layer.bias_r is None else y + torch.complex(layer.bias_r, layer.bias_i)


def _pair_of(layer: Any) -> tuple[Any, Any]:
    return (layer.conv_r, layer.conv_i) if hasattr(layer, "conv_r") else (layer.convt_r, layer.convt_i)


def _padding_obstacle(layer: Any) -> str | None:
    mode = _pair_of(layer)[0].padding_mode
    return None if mode == "zeros" else f"applies the padding mode {mode!r} to only two of its three products"


@register(
    *_gauss(*in_each_rank("Conv"), *in_each_rank("ConvTranspose")),
    samples=lambda layer: pair_samples(*_pair_of(layer)),
    obstacle=_padding_obstacle,
)
def gauss_convolution(layer: Any, input: Tensor) -> Any:
    real, imaginary = _pair_of(layer)
    # Without a batch, the package adds the bias along another axis.
    if _padding_obstacle(layer) or input.dim() != real.weight.dim():
        return NotImplemented
    y = run_pair(real, imaginary, input)
    if y is NotImplemented or layer.bias_r is None:
        return y
    return y + per_channel(torch.complex(layer.bias_r, layer.bias_i), y)
