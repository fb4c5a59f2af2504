"""Functions that build and contract matrices."""

from collections.abc import Sequence

import torch
from torch import Tensor

from .. import _operators
from .._bridge import run
from ._arguments import flattened
from ._window import Device

__all__ = ["einsum", "eye"]


def einsum(equation: str, *operands: Tensor | Sequence[Tensor]) -> Tensor:
    """The operands may also come as one list. Real and complex ones mix."""
    tensors: list[Tensor] = flattened(operands)
    return run(_operators.einsum(equation), *tensors)


def eye(
    n: int,
    m: int | None = None,
    *,
    dtype: torch.dtype | None = None,
    device: Device = None,
    requires_grad: bool = False,
) -> Tensor:
    place = torch.get_default_device() if device is None else device
    identity = run(_operators.eye(n, m, "boolean")).to(device=place, dtype=dtype or torch.get_default_dtype())
    return identity.requires_grad_(requires_grad)
