"""The arithmetic functions for which PyTorch has more options than the library."""

from collections.abc import Callable

from torch import Tensor

from .. import _operators
from .._bridge import run
from ._arguments import Value, refuse

__all__ = ["add", "div", "sub"]


def _scaled(
    plain: Callable[[], _operators.Operation],
    scaling: Callable[[], _operators.Operation],
    input: Value,
    other: Value,
    alpha: complex,
) -> Tensor:
    if not isinstance(alpha, Tensor) and alpha == 1:  # A tensor may need its gradient.
        return run(plain(), input, other)
    return run(scaling(), input, other, alpha) if isinstance(other, Tensor) else run(plain(), input, other * alpha)


def add(input: Value, other: Value, *, alpha: complex = 1) -> Tensor:
    return _scaled(_operators.add, _operators.add_alpha, input, other, alpha)


def sub(input: Value, other: Value, *, alpha: complex = 1) -> Tensor:
    return _scaled(_operators.sub, _operators.sub_alpha, input, other, alpha)


def div(input: Value, other: Value, *, rounding_mode: str | None = None) -> Tensor:
    refuse("div", rounding_mode=rounding_mode)
    return run(_operators.div(), input, other)
