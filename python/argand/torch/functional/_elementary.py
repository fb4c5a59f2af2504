"""Element-wise functions beyond arithmetic, and tests of elements."""

import torch
from torch import Tensor

from .. import _operators
from .._bridge import run
from ._arguments import require_tensor

__all__ = ["allclose", "round"]


def round(input: Tensor, *, decimals: int = 0) -> Tensor:
    """Halves go to the even neighbour. Negative `decimals` round to tens, hundreds and so on."""
    require_tensor("round", input)
    if decimals == 0 or input.is_complex():
        return run(_operators.round(), input)
    if not input.is_floating_point():
        raise TypeError(f"round: decimals needs a floating input, not {input.dtype}")
    # A positive power of ten is exact where its reciprocal is not.
    there, back = (_operators.mul(), _operators.div()) if decimals > 0 else (_operators.div(), _operators.mul())
    power, wide = 10.0 ** abs(decimals), input.to(torch.promote_types(input.dtype, torch.float32))
    return run(back, run(_operators.round(), run(there, wide, power)), power).to(input.dtype)


def allclose(input: Tensor, other: Tensor, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False) -> bool:
    """Whether |input - other| <= atol + rtol |other| for every element. On a GPU it waits for the answer."""
    with torch.no_grad():
        return bool(run(_operators.allclose(rtol, atol, equal_nan), input, other))
