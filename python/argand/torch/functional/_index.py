"""Gathers and scatters. An index out of range raises ValueError."""

from torch import Tensor

from .. import _operators
from .._bridge import run
from ._arguments import refuse

__all__ = ["embedding", "gather", "scatter"]


def gather(input: Tensor, dim: int, index: Tensor, *, sparse_grad: bool = False) -> Tensor:
    refuse("gather", sparse_grad=sparse_grad)
    return run(_operators.gather(dim), input, index)


def embedding(
    input: Tensor,
    weight: Tensor,
    padding_idx: int | None = None,
    max_norm: float | None = None,
    norm_type: float = 2.0,
    scale_grad_by_freq: bool = False,
    sparse: bool = False,
) -> Tensor:
    refuse("embedding", max_norm=max_norm, scale_grad_by_freq=scale_grad_by_freq, sparse=sparse)
    return run(_operators.embedding(padding_idx), input, weight)


def scatter(
    input: Tensor, dim: int, index: Tensor, src: Tensor | complex | None = None, *, value: complex | None = None
) -> Tensor:
    """Of duplicates, the last wins and gets the gradient."""
    if (src is None) == (value is None):
        raise TypeError(
            f"scatter: one of src and value is needed, but {'neither is' if src is None else 'both are'} given"
        )
    return run(_operators.scatter(dim), input, index, value if src is None else src)
