"""The softmax and its logarithm, with PyTorch's default dimension and its conversion of the input."""

from collections.abc import Callable

import torch
from torch import Tensor

from .. import _operators
from .._bridge import run
from ._arguments import cast, require_tensor

__all__ = ["log_softmax", "softmax"]


def _over_classes(
    function: Callable[[int], _operators.Operation],
    input: Tensor,
    dim: int | None,
    third: object,
    dtype: torch.dtype | None,
) -> Tensor:
    op = function.__name__
    require_tensor(op, input)
    if dim is None:  # PyTorch's choice
        dim = int(input.dim() not in (0, 1, 3))
    if isinstance(third, torch.dtype):  # where `torch.softmax` has it
        dtype = third
    return run(function(dim), cast(op, input, dtype))


def softmax(input: Tensor, dim: int | None = None, _stacklevel: int = 3, dtype: torch.dtype | None = None) -> Tensor:
    return _over_classes(_operators.softmax, input, dim, _stacklevel, dtype)


def log_softmax(
    input: Tensor, dim: int | None = None, _stacklevel: int = 3, dtype: torch.dtype | None = None
) -> Tensor:
    return _over_classes(_operators.log_softmax, input, dim, _stacklevel, dtype)
