"""Layers with one weight matrix."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.compiler import is_dynamo_compiling
from torch.types import Device

from .. import _operators, functional
from .._acceleration.fallback import has_one_dtype, is_foreign
from .._acceleration.mode import without_routing
from .._operators.plain import run_if_plain
from ..functional._arguments import Accuracy

__all__ = ["Bilinear", "Embedding", "Linear"]

# The number of multiply-adds from which an accelerated `Linear` trains faster than PyTorch's.
_LEAST_PRODUCTS = 2**21


def _suits_pytorch(input: Tensor, *operands: Tensor | None) -> bool:
    """PyTorch has no products of 16-bit complex numbers."""
    return has_one_dtype(input, *operands) and not (isinstance(input, Tensor) and input.dtype == torch.complex32)


def _is_faster_in_pytorch(input: Tensor, weight: Tensor, bias: Tensor | None) -> bool:
    """Recording a call in Python costs more than Argand gains on a small product, so `accelerate` leaves those."""
    if not torch.is_grad_enabled() or type(input) is not Tensor or not (weight.requires_grad or input.requires_grad):
        return False
    if not input.is_cpu or is_dynamo_compiling():
        return False
    is_small = type(count := input.numel()) is int and count * weight.shape[0] < _LEAST_PRODUCTS
    return is_small and _suits_pytorch(input, weight, bias) and not torch._C._is_any_autocast_enabled()


def _needs_complex_gradient(*operands: Tensor | None) -> bool:
    """PyTorch has none for a bilinear form or an embedding."""
    return torch.is_grad_enabled() and any(
        isinstance(x, Tensor) and x.is_complex() and x.requires_grad for x in operands
    )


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

    @without_routing
    def forward(self, input: Tensor) -> Tensor:
        weight, bias = self.weight, self.bias
        if "_argand_class" in self.__dict__ and _is_faster_in_pytorch(input, weight, bias):
            return F.linear(input, weight, bias)
        if results := run_if_plain(_operators.linear(self.accuracy), (input, weight, bias)):
            return results[0]
        if is_foreign(input, weight, bias) and _suits_pytorch(input, weight, bias):
            return F.linear(input, weight, bias)
        return functional.linear(input, weight, bias, accuracy=self.accuracy)


class Bilinear(nn.Bilinear):
    """`torch.nn.Bilinear` for any mix of real and complex. Nothing is conjugated."""

    @without_routing
    def forward(self, input1: Tensor, input2: Tensor) -> Tensor:
        operands = input1, input2, self.weight, self.bias
        if is_foreign(*operands) and _suits_pytorch(*operands) and not _needs_complex_gradient(*operands):
            return F.bilinear(*operands)
        return functional.bilinear(*operands)


class Embedding(nn.Embedding):
    """`torch.nn.Embedding`, whose weight may be complex."""

    @without_routing
    def forward(self, input: Tensor) -> Tensor:
        weight = self.weight
        options = self.padding_idx, self.max_norm, self.norm_type, self.scale_grad_by_freq, self.sparse
        if is_foreign(input, weight) and not _needs_complex_gradient(weight):
            return F.embedding(input, weight, *options)
        return functional.embedding(input, weight, *options)
