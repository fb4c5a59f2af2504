"""Recurrent layers. If anything is complex, a gate is the sigmoid of the real part, and tanh acts on each part."""

from typing import Any

from torch import Tensor, nn

from .. import functional

__all__ = ["GRU", "LSTM"]


def _arguments(layer: nn.RNNBase, input: object) -> tuple[Any, ...]:
    """Those that follow the input and the state."""
    name = type(layer).__name__
    if not isinstance(input, Tensor):
        raise NotImplementedError(f"{name}: the sequences must be one tensor, not a {type(input).__name__}")
    if layer.proj_size:
        raise NotImplementedError(f"{name}: there is no projection, but proj_size is {layer.proj_size}")
    weights = [weight for direction in layer.all_weights for weight in direction]
    return weights, layer.bias, layer.num_layers, layer.dropout, layer.training, layer.bidirectional, layer.batch_first


class GRU(nn.GRU):
    """`torch.nn.GRU` for real values. For complex ones its gates stay real, where PyTorch's are holomorphic."""

    def forward(self, input: Tensor, hx: Tensor | None = None) -> tuple[Tensor, Tensor]:  # type: ignore[override,unused-ignore]
        return functional.gru(input, hx, *_arguments(self, input))


class LSTM(nn.LSTM):
    """`torch.nn.LSTM` for real values. For complex ones its gates stay real, where PyTorch's are holomorphic."""

    def forward(self, input: Tensor, hx: tuple[Tensor, Tensor] | None = None) -> tuple[Tensor, tuple[Tensor, Tensor]]:  # type: ignore[override,unused-ignore]
        output, hidden, cell = functional.lstm(input, hx, *_arguments(self, input))
        return output, (hidden, cell)
