"""Dropout, which drops a complex element whole. PyTorch's generator seeds the masks, but they differ from its own."""

from collections.abc import Callable

from torch import Tensor

from .. import _operators
from ._arguments import require_tensor, run_unary, seed_for

__all__ = ["dropout", "dropout1d", "dropout2d", "dropout3d"]


def _drop(
    operation: Callable[[float, bool], _operators.Operation], input: Tensor, p: float, training: bool, inplace: bool
) -> Tensor:
    # The library refuses a probability out of range, in or out of training.
    if p == 0 or (not training and 0 <= p <= 1):
        return input
    return run_unary(operation(p, True), input, inplace, seed_for(p, input))


def dropout(input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    return _drop(_operators.dropout, input, p, training, inplace)


def dropout1d(input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    return _drop(_operators.dropout1d, input, p, training, inplace)


def dropout2d(input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    """Three dimensions are [N, C, L], as they are to PyTorch."""
    require_tensor("dropout2d", input)
    return _drop(_operators.dropout1d if input.dim() == 3 else _operators.dropout2d, input, p, training, inplace)


def dropout3d(input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    return _drop(_operators.dropout3d, input, p, training, inplace)
