"""Batches of small complex systems on the CPU, as in beamformers. PyTorch calls LAPACK for one matrix at a time.

Argand raises ValueError for a matrix that is singular but for rounding. PyTorch then gets the call, and may accept it.
"""

from typing import Any

import torch
from torch import Tensor

from ... import functional
from ..._strides import in_order
from .operands import are_complex_alike, is_16_bit_complex, is_finite, safe_to_overwrite
from .table import route


def _pays(matrices: Tensor) -> bool:
    if not matrices.is_cpu or is_16_bit_complex(matrices) or matrices.dim() < 3:
        return False
    return matrices.shape[-1] <= 16 and matrices.numel() >= 2**14 and is_finite(matrices)


def _column_major(result: Tensor) -> Tensor:
    *batch, rows, columns = range(result.dim())
    return in_order(result, (*batch, columns, rows))


@route("inv", torch.linalg.inv, reads_values=True)
def inv(A: Tensor) -> Any:
    return _column_major(functional.inv(*safe_to_overwrite(A))) if are_complex_alike(A) and _pays(A) else NotImplemented


@route("inverse", torch.inverse, Tensor.inverse, reads_values=True)
def inverse(input: Tensor) -> Any:
    return inv(input)


@route("solve", torch.linalg.solve, reads_values=True)
def solve(A: Tensor, B: Tensor) -> Any:
    if not are_complex_alike(A, B) or is_16_bit_complex(B) or not _pays(A):
        return NotImplemented
    return _column_major(functional.solve(A, B)) if A.shape[:-1] in (B.shape, B.shape[:-1]) else NotImplemented
