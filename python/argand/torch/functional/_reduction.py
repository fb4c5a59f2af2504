"""Reductions. Complex values are ordered by modulus."""

from collections.abc import Callable, Sequence
from typing import Any, overload

import torch
from torch import Tensor

from .. import _operators
from .._bridge import run, run_all
from ._arguments import Dims, cast

__all__ = ["all", "any", "argmax", "argmin", "max", "mean", "min", "norm", "std", "sum", "var"]


def sum(input: Tensor, dim: Dims | None = None, keepdim: bool = False, *, dtype: torch.dtype | None = None) -> Tensor:
    return cast("sum", run(_operators.sum(dim, keepdim), cast("sum", input, dtype)), dtype)


def mean(input: Tensor, dim: Dims | None = None, keepdim: bool = False, *, dtype: torch.dtype | None = None) -> Tensor:
    return cast("mean", run(_operators.mean(dim, keepdim), cast("mean", input, dtype)), dtype)


def _dims_and_correction(
    op: str, dim: Dims | None, unbiased: bool | None, correction: float | None
) -> tuple[Dims | None, float]:
    """PyTorch also takes `unbiased` in the place of `dim`."""
    if isinstance(dim, bool) and unbiased is None:
        dim, unbiased = None, dim
    if correction is None:
        return dim, 1 if unbiased is None else int(unbiased)
    if unbiased is not None:
        raise TypeError(f"{op}: give unbiased or correction, not both ({unbiased} and {correction})")
    return dim, correction


def var(
    input: Tensor,
    dim: Dims | None = None,
    unbiased: bool | None = None,
    keepdim: bool = False,
    *,
    correction: float | None = None,
) -> Tensor:
    """The sum of |x - mean|^2 over N - correction, which is 1 by default."""
    return run(_operators.var(*_dims_and_correction("var", dim, unbiased, correction), keepdim), input)


def std(
    input: Tensor,
    dim: Dims | None = None,
    unbiased: bool | None = None,
    keepdim: bool = False,
    *,
    correction: float | None = None,
) -> Tensor:
    """The square root of `var`. It overflows only if the result does."""
    return run(_operators.std(*_dims_and_correction("std", dim, unbiased, correction), keepdim), input)


def _truth(operation: _operators.Operation, input: Tensor, dim: Dims | None) -> Tensor:
    """In PyTorch's `any` and `all`, unlike its other reductions, an empty list of dimensions means none."""
    return run(_operators.ne(), input, 0) if isinstance(dim, Sequence) and not dim else run(operation, input)


def any(input: Tensor, dim: Dims | None = None, keepdim: bool = False) -> Tensor:
    return _truth(_operators.any(dim, keepdim), input, dim)


def all(input: Tensor, dim: Dims | None = None, keepdim: bool = False) -> Tensor:
    return _truth(_operators.all(dim, keepdim), input, dim)


def norm(
    input: Tensor,
    p: float | str | None = "fro",
    dim: Dims | None = None,
    keepdim: bool = False,
    *,
    dtype: torch.dtype | None = None,
) -> Tensor:
    """The vector norm of the moduli, for a positive or infinite p."""
    if isinstance(p, str) and p != "fro":
        raise NotImplementedError(f"norm: Argand has vector norms and 'fro', but p is {p!r}; use PyTorch's operation")
    return run(_operators.norm(2 if p is None or isinstance(p, str) else p, dim, keepdim), cast("norm", input, dtype))


def _extremum(
    of_all: Callable[[], _operators.Operation],
    along_dim: Callable[[int, bool], _operators.Operation],
    input: Tensor,
    dim: int | None,
    keepdim: bool,
) -> Any:
    if isinstance(dim, Tensor) and of_all in (_operators.max, _operators.min):
        name = of_all.__name__
        raise NotImplementedError(f"{name}: Argand takes a dimension here, not a tensor; use {name}imum")
    if dim is None:
        result = run(of_all(), input)
        return result.reshape([1] * input.dim()) if keepdim else result
    results = run_all(along_dim(dim, keepdim), input)
    return results[0] if len(results) == 1 else getattr(torch.return_types, of_all.__name__)(results)


@overload
def max(input: Tensor) -> Tensor: ...
@overload
def max(input: Tensor, dim: int, keepdim: bool = False) -> torch.return_types.max: ...
def max(input: Tensor, dim: int | None = None, keepdim: bool = False) -> Any:
    return _extremum(_operators.max, _operators.max_dim, input, dim, keepdim)


@overload
def min(input: Tensor) -> Tensor: ...
@overload
def min(input: Tensor, dim: int, keepdim: bool = False) -> torch.return_types.min: ...
def min(input: Tensor, dim: int | None = None, keepdim: bool = False) -> Any:
    return _extremum(_operators.min, _operators.min_dim, input, dim, keepdim)


def argmax(input: Tensor, dim: int | None = None, keepdim: bool = False) -> Tensor:
    indices: Tensor = _extremum(_operators.argmax, _operators.argmax_dim, input, dim, keepdim)
    return indices


def argmin(input: Tensor, dim: int | None = None, keepdim: bool = False) -> Tensor:
    indices: Tensor = _extremum(_operators.argmin, _operators.argmin_dim, input, dim, keepdim)
    return indices
