"""The layers that mix the channels at each point. The package runs them as 1x1 convolutions, for which PyTorch
reorders the fields before and after every pass. A matrix product reads them as they lie."""

from typing import Any

import torch
from torch import Tensor, nn

from ... import functional
from .._real_layers import is_real_for, real_noise_for
from .._registry import register
from .._sizes import LEAST_FOR_COSTLY
from .activations import activate

# From these sizes on, Argand's product was measured to be faster than PyTorch's.
_LEAST_CHANNELS, _LEAST_POINTS = 32, 512


def is_pointwise(conv: Any) -> bool:
    if type(conv) is not nn.Conv1d:
        return False
    return (conv.kernel_size, conv.stride, conv.padding, conv.groups) == ((1,), (1,), (0,), 1)


def _fits(conv: Any, x: Tensor) -> bool:
    return is_pointwise(conv) and x.dim() > 2 and x.shape[1] == conv.in_channels and is_real_for(conv.weight, x)


def _mix(conv: Any, x: Tensor) -> Any:
    """Computes `conv(x)` for [N, C, points]."""
    narrowest = min(conv.in_channels, conv.out_channels) if _fits(conv, x) else 0
    # The product's gradient has a matrix for each sample, which must not outgrow the fields.
    if not narrowest or (x.shape[0] > 1 and x.shape[2] < narrowest):
        return conv(x)
    matrices = conv.weight.squeeze(2).expand(x.shape[0], -1, -1)
    if narrowest < _LEAST_CHANNELS or x.shape[2] < _LEAST_POINTS:
        return torch.bmm(matrices, x) if conv.bias is None else torch.baddbmm(conv.bias.unsqueeze(1), matrices, x)
    # The fastest of Argand's real products takes no broadcast factor.
    y = functional.matmul(matrices.contiguous(), x)
    return y if conv.bias is None else y.add_(conv.bias.unsqueeze(1))


def _samples(layer: nn.Module, channels: int) -> list[Tensor]:
    """The first has enough points for `_mix`."""
    return [real_noise_for(layer, 2, channels, 2, channels + 1), real_noise_for(layer, 2, channels, 3)]


@register(
    "neuralop.layers.ChannelMLP",
    samples=lambda layer: _samples(layer, layer.in_channels),
    least_elements=LEAST_FOR_COSTLY,
)
def channel_mlp(layer: Any, x: Tensor) -> Any:
    if not _fits(layer.fcs[0], x):
        return NotImplemented
    y = x.flatten(2)
    for index, conv in enumerate(layer.fcs):
        y = _mix(conv, y)
        if index < layer.n_layers - 1:
            y = activate(layer.non_linearity, y)
        if layer.dropout is not None:
            y = layer.dropout[index](y)
    return y.unflatten(2, x.shape[2:])


@register(
    "neuralop.layers.Flattened1dConv",
    samples=lambda layer: _samples(layer, layer.conv.in_channels),
    least_elements=LEAST_FOR_COSTLY,
)
def linear_skip(layer: Any, x: Tensor) -> Any:
    return _mix(layer.conv, x.flatten(2)).unflatten(2, x.shape[2:]) if _fits(layer.conv, x) else NotImplemented
