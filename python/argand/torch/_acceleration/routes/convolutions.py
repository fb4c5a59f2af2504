"""Complex convolutions. PyTorch composes each of three real ones, so ours are faster at almost any size.

Real convolutions are never routed.
"""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from ... import functional
from ..._strides import batch_order, in_order
from ...functional._arguments import Accuracy
from .operands import are_complex_alike, is_16_bit_complex, needs_gradient, safe_to_overwrite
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


def is_filter_bank(input: Tensor, weight: Tensor, stride: Any, groups: int, is_transposed: bool) -> bool:
    """Whether many long filters take long strides, as in a learned transform. There PyTorch's CPU kernels win."""
    if weight.dim() < 3 or not weight.is_cpu or is_16_bit_complex(weight):
        return False
    steps = _values(stride)
    hop = steps[0] ** (weight.dim() - 2) if len(steps) == 1 else math.prod(steps)
    if hop < 16:
        return False
    least_taps = 2**15 if is_transposed else 2**14 if needs_gradient(input) or needs_gradient(weight) else 2**12
    return bool(weight.numel() >= least_taps * groups * weight.shape[1])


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
        if is_filter_bank(input, weight, stride, groups, False):
            return NotImplemented
        # PyTorch saves copies of lazy conjugates, and of an input that it pads more on one side.
        input, weight = input.resolve_conj(), weight.resolve_conj()
        if padding == "same" and any(size % 2 == 0 for size in weight.shape[2:]):
            input = safe_to_overwrite(input, weight, but_parameters=True)[0]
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
        if is_filter_bank(input, weight, stride, groups, True):
            return NotImplemented
        output = ours(input.resolve_conj(), weight.resolve_conj(), bias, *geometry, accuracy=accuracy)
        return in_order(output, batch_order(output, input, None, weight))


for _axes in ("1d", "2d", "3d"):
    _add_forward(f"conv{_axes}", getattr(functional, f"conv{_axes}"))
    _add_transposed(f"conv_transpose{_axes}", getattr(functional, f"conv_transpose{_axes}"))
