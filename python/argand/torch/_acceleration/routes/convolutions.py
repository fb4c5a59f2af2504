"""Complex convolutions. PyTorch composes each of three real ones, so ours are faster at any size."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from ... import functional
from ..._strides import batch_order, in_order
from ...functional._arguments import Accuracy
from .operands import are_complex_alike
from .table import route


def _values(option: Any) -> Any:
    return option if isinstance(option, (tuple, list)) else (option,)


def _are_plain(*options: Any) -> bool:
    """PyTorch also takes tensors and NumPy's integers."""
    for option in options:
        for value in _values(option):
            if not isinstance(value, int) or value < 0:
                return False
    return True


def _add_forward(name: str, ours: Callable[..., Tensor]) -> None:
    @route(name, getattr(torch, name), compares_sizes=False)
    def convolve(
        input: Tensor,
        weight: Tensor,
        bias: Tensor | None = None,
        stride: Any = 1,
        padding: Any = 0,
        dilation: Any = 1,
        groups: int = 1,
        *,
        accuracy: Accuracy,
    ) -> Any:
        if not are_complex_alike(input, weight, bias) or not _are_plain(stride, dilation, groups):
            return NotImplemented
        if isinstance(padding, str):  # Argand also takes "causal", and "same" with a stride.
            if padding != "valid" and (padding != "same" or any(step != 1 for step in _values(stride))):
                return NotImplemented
        elif not _are_plain(padding):
            return NotImplemented
        output = ours(input, weight, bias, stride, padding, dilation, groups, accuracy=accuracy)
        return in_order(output, batch_order(output, input, None, weight))


def _add_transposed(name: str, ours: Callable[..., Tensor]) -> None:
    @route(name, getattr(torch, name), compares_sizes=False)
    def convolve(
        input: Tensor,
        weight: Tensor,
        bias: Tensor | None = None,
        stride: Any = 1,
        padding: Any = 0,
        output_padding: Any = 0,
        groups: int = 1,
        dilation: Any = 1,
        *,
        accuracy: Accuracy,
    ) -> Any:
        geometry = stride, padding, output_padding, groups, dilation
        if not are_complex_alike(input, weight, bias) or not _are_plain(*geometry):
            return NotImplemented
        output = ours(input, weight, bias, *geometry, accuracy=accuracy)
        return in_order(output, batch_order(output, input, None, weight))


for _axes in ("1d", "2d", "3d"):
    _add_forward(f"conv{_axes}", getattr(functional, f"conv{_axes}"))
    _add_transposed(f"conv_transpose{_axes}", getattr(functional, f"conv_transpose{_axes}"))
