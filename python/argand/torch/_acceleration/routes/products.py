"""Complex matrix products. Ours gain on large matrices by Gauss's 3M method, and on many small ones by their kernel."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import torch
from torch import Tensor

from ... import functional
from ..._strides import Order, in_order, order_of
from ...functional._arguments import Accuracy
from .operands import are_complex_alike, is_16_bit_complex, safe_to_overwrite
from .table import route

# The number of products, the rows of the left factor, the length of the sums, and the columns of the right factor.
Sizes = tuple[int, int, int, int]


def _is_large(sizes: Sizes) -> bool:
    return min(sizes[1:]) >= 64 and math.prod(sizes) >= 2**23


def _is_many_small(sizes: Sizes) -> bool:
    return sizes[0] >= 256 and min(sizes[1:]) >= 2 and max(sizes[1:]) <= 8 and math.prod(sizes) >= 2**16


def _pays(faster: bool, accuracy: Accuracy, *operands: Tensor) -> bool:
    """PyTorch has no product in 16 bits on the CPU. `matmul` and `einsum` cannot be told to avoid the 3M method."""
    if not operands[0].is_cpu:
        return False
    return (faster and accuracy != "elementwise") or any(is_16_bit_complex(x) for x in operands)


@route("linear", torch.nn.functional.linear)
def linear(input: Tensor, weight: Tensor, bias: Tensor | None = None, *, accuracy: Accuracy) -> Any:
    if not are_complex_alike(input, weight, bias) or weight.dim() != 2:
        return NotImplemented
    columns, depth = weight.shape
    if bias is not None and bias.shape != (columns,):
        return NotImplemented
    if not _pays(_is_large((1, input.numel() // depth, depth, columns)), accuracy, input, weight):
        return NotImplemented
    if input.dim() > 2 and not input.is_contiguous():  # PyTorch may save a flattened copy.
        input = input.contiguous()
    return functional.linear(input, weight, bias, accuracy=accuracy).contiguous()


def _are_saved_as_they_are(input: Tensor, other: Tensor) -> bool:
    """Whether PyTorch's `matmul` needs no copy to join the batch dimensions."""
    if input.shape[:-2] == other.shape[:-2]:
        return bool(input.dim() <= 3 or (input.is_contiguous() and other.is_contiguous()))
    return bool(other.dim() <= 2 and input.is_contiguous())


@route("matmul", torch.matmul, torch.linalg.matmul, Tensor.matmul, Tensor.__matmul__)
def matmul(input: Tensor, other: Tensor, *, accuracy: Accuracy) -> Any:
    if not are_complex_alike(input, other) or input.dim() == 0 or other.dim() == 0:
        return NotImplemented
    depth, columns = input.shape[-1], other.shape[-1] if other.dim() > 1 else 1
    if other.dim() <= 2:  # The batch joins the rows.
        sizes = 1, input.numel() // depth, depth, columns
    else:
        count = max(math.prod(input.shape[:-2]), math.prod(other.shape[:-2]))
        sizes = count, input.shape[-2] if input.dim() > 1 else 1, depth, columns
    if not _pays(_is_large(sizes) or (input.dim() > 2 and _is_many_small(sizes)), accuracy, input, other):
        return NotImplemented
    if not _are_saved_as_they_are(input, other):
        input, other = safe_to_overwrite(input, other, but_parameters=True)
    return functional.matmul(input, other).contiguous()


@route("mm", torch.mm, Tensor.mm)
def mm(input: Tensor, mat2: Tensor, *, accuracy: Accuracy) -> Any:
    return matmul(input, mat2, accuracy=accuracy) if input.dim() == mat2.dim() == 2 else NotImplemented


@route("bmm", torch.bmm, Tensor.bmm)
def bmm(input: Tensor, mat2: Tensor, *, accuracy: Accuracy) -> Any:
    is_valid = input.dim() == mat2.dim() == 3 and input.shape[0] == mat2.shape[0]
    return matmul(input, mat2, accuracy=accuracy) if is_valid else NotImplemented


def _sizes_by_label(term: str, shape: Sequence[int]) -> dict[str, int] | None:
    """Leaves out sizes of 1, which broadcast. The dimensions of an ellipsis are labelled from the right."""
    before, _, after = term.partition("...")
    labels = [*before, *[f".{i}" for i in range(len(shape) - len(before) - len(after), 0, -1)], *after]
    if len(labels) != len(shape) or len(set(labels)) != len(shape):
        return None
    return {labels[dim]: shape[dim] for dim in range(len(shape)) if shape[dim] != 1}


def _einsum_gains(equation: str, operands: Sequence[Tensor]) -> bool:
    """Only an equation with two operands and an explicit output may, if it is one batch of matrix products."""
    inputs, arrow, output = equation.replace(" ", "").partition("->")
    terms = inputs.split(",")
    if not arrow or len(terms) != 2 or len(operands) != 2:
        return False
    left, right = _sizes_by_label(terms[0], operands[0].shape), _sizes_by_label(terms[1], operands[1].shape)
    if not left or not right:
        return False
    count = rows = depth = columns = 1
    for label, size in (left | right).items():
        if label[0] not in output:
            if label not in left or label not in right:
                return False
            depth *= size
        elif label not in right:
            rows *= size
        elif label not in left:
            columns *= size
        else:
            count *= size
    sizes = count, rows, depth, columns
    if _is_large(sizes) or _is_many_small(sizes):
        return True
    # In a spectral layer, the batch of frequencies is innermost, and PyTorch copies the matrices one by one.
    innermost = list(right)[-1]
    if list(left)[-1] != innermost or innermost[0] not in output or any(x.stride(-1) != 1 for x in operands):
        return False
    is_small = min(rows, columns) <= 32 and 4 <= max(rows, columns) <= 64 and 4 <= depth <= 64
    return is_small and count >= 64 and math.prod(sizes) >= 2**16


def _einsum_order(equation: str, shapes: tuple[tuple[int, ...], ...]) -> Order:
    """PyTorch's memory order, which follows from the equation, and which a miniature of the call therefore shows."""
    return order_of(torch.einsum(equation, *[torch.zeros(shape, dtype=torch.int64, device="cpu") for shape in shapes]))


_cached_einsum_order = lru_cache(256)(_einsum_order)


@route("einsum", torch.einsum)
def einsum(equation: Any, *given: Any, accuracy: Accuracy) -> Any:
    operands = given[0] if len(given) == 1 and isinstance(given[0], (tuple, list)) else given
    if not isinstance(equation, str) or not operands or not all(isinstance(x, Tensor) for x in operands):
        return NotImplemented
    if not are_complex_alike(*operands):
        return NotImplemented
    if not _pays(_einsum_gains(equation, operands), accuracy, *operands):
        return NotImplemented
    result = functional.einsum(equation, *safe_to_overwrite(*operands, but_parameters=True))
    miniatures = tuple(tuple(min(size, 2) for size in x.shape) for x in operands)
    order = _einsum_order if torch.compiler.is_dynamo_compiling() else _cached_einsum_order
    return in_order(result, order(equation, miniatures))
