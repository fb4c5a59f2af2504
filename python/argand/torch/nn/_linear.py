"""Layers with one weight matrix."""

import torch
from torch import Tensor, nn
from torch.types import Device

from .. import functional
from ..functional._arguments import Accuracy

__all__ = ["Bilinear", "Embedding", "Linear"]


class Linear(nn.Linear):
    """`torch.nn.Linear` for any mix of real and complex."""

    accuracy: Accuracy = None

    def __init__(
        self,
        in_features: int,
        out_features: int,
        bias: bool = True,
        device: Device = None,
        dtype: torch.dtype | None = None,
        *,
        accuracy: Accuracy = None,
    ) -> None:
        super().__init__(in_features, out_features, bias, device, dtype)
        self.accuracy = accuracy

    def forward(self, input: Tensor) -> Tensor:
        return functional.linear(input, self.weight, self.bias, accuracy=self.accuracy)


class Bilinear(nn.Bilinear):
    """`torch.nn.Bilinear` for any mix of real and complex. Nothing is conjugated."""

    def forward(self, input1: Tensor, input2: Tensor) -> Tensor:
        return functional.bilinear(input1, input2, self.weight, self.bias)


class Embedding(nn.Embedding):
    """`torch.nn.Embedding`, whose weight may be complex."""

    def forward(self, input: Tensor) -> Tensor:
        return functional.embedding(
            input, self.weight, self.padding_idx, self.max_norm, self.norm_type, self.scale_grad_by_freq, self.sparse
        )
