"""The activations whose parameters stay real. The others are generated."""

import torch
from torch import Tensor, nn
from torch.types import Device

from .. import functional
from ._casting import StaysReal
from ._generated import *  # A saved model may look for any activation in this module.

__all__ = ["CPReLU", "ModReLU"]


class CPReLU(StaysReal, nn.PReLU):
    """PReLU of each part. The weight is real whatever the dtype, and serves both."""

    def __init__(
        self, num_parameters: int = 1, init: float = 0.25, device: Device = None, dtype: torch.dtype | None = None
    ) -> None:
        super().__init__(num_parameters, init, device, dtype and dtype.to_real())

    def forward(self, input: Tensor) -> Tensor:
        return functional.cprelu(input, self.weight)


class ModReLU(StaysReal):
    """relu(|z| + bias) z / |z|, with a real bias for each channel of [N, C, ...], or one for all."""

    def __init__(self, channels: int, device: Device = None, dtype: torch.dtype | None = None) -> None:
        super().__init__()
        if channels < 1:
            raise ValueError(f"ModReLU: the channel count must be positive, but is {channels}")
        self.channels = channels
        self.bias = nn.Parameter(torch.zeros(channels, device=device, dtype=dtype and dtype.to_real()))

    def reset_parameters(self) -> None:
        nn.init.zeros_(self.bias)

    def forward(self, input: Tensor) -> Tensor:
        return functional.modrelu(input, self.bias)

    def extra_repr(self) -> str:
        return str(self.channels)
