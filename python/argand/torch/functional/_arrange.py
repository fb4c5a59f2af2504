"""Functions that move, sort and choose elements, and that make grids and random tensors."""

from collections.abc import Sequence
from typing import Literal, overload

import torch
from torch import Tensor

from .. import _operators
from .._bridge import run, run_all
from ._arguments import draw_seed, flattened, require_tensor
from ._window import Device, _constant

__all__ = ["fftfreq", "meshgrid", "nonzero", "randn_like", "randperm", "repeat", "rfftfreq", "sort", "topk"]


def repeat(input: Tensor, *repeats: int | Sequence[int]) -> Tensor:
    """As Tensor.repeat. The counts may also come as one list."""
    counts: list[int] = flattened(repeats)
    return run(_operators.repeat(counts), input)


def sort(input: Tensor, dim: int = -1, descending: bool = False, *, stable: bool = True) -> torch.return_types.sort:
    """Complex values go by modulus. The sort is always stable."""
    values, indices = run_all(_operators.sort(dim, descending), input)
    return torch.return_types.sort((values, indices))


def topk(input: Tensor, k: int, dim: int = -1, largest: bool = True, sorted: bool = True) -> torch.return_types.topk:
    """Complex values go by modulus. The results are always sorted, and equal values keep their order."""
    values, indices = run_all(_operators.topk(k, dim, largest), input)
    return torch.return_types.topk((values, indices))


@overload
def nonzero(input: Tensor, *, as_tuple: Literal[False] = False) -> Tensor: ...
@overload
def nonzero(input: Tensor, *, as_tuple: Literal[True]) -> tuple[Tensor, ...]: ...
def nonzero(input: Tensor, *, as_tuple: bool = False) -> Tensor | tuple[Tensor, ...]:
    if not as_tuple:
        return run(_operators.nonzero(), input)
    require_tensor("nonzero", input)
    return run(_operators.nonzero(), input if input.dim() > 0 else input[None]).unbind(1)


def meshgrid(*tensors: Tensor | Sequence[Tensor], indexing: str | None = None) -> tuple[Tensor, ...]:
    """Gives copies, where PyTorch gives views. Each grid has the dtype of its own vector."""
    vectors: list[Tensor] = flattened(tensors)
    return tuple(run_all(_operators.meshgrid("ij" if indexing is None else indexing), *vectors))


def fftfreq(
    n: int, d: float = 1.0, *, dtype: torch.dtype | None = None, device: Device = None, requires_grad: bool = False
) -> Tensor:
    return _constant(_operators.fftfreq(n, d, "f64"), dtype, device, requires_grad)


def rfftfreq(
    n: int, d: float = 1.0, *, dtype: torch.dtype | None = None, device: Device = None, requires_grad: bool = False
) -> Tensor:
    return _constant(_operators.rfftfreq(n, d, "f64"), dtype, device, requires_grad)


def randperm(
    n: int,
    *,
    generator: torch.Generator | None = None,
    dtype: torch.dtype | None = None,
    device: Device = None,
    requires_grad: bool = False,
) -> Tensor:
    """PyTorch's generator gives the seed, but the order differs from its own. It is drawn on the CPU and moved."""
    order = run(_operators.randperm(n, "i64", "cpu"), draw_seed(torch.device("cpu"), generator))
    converted = order.to(dtype or torch.int64)
    if converted is not order and not bool((converted.real.to(torch.int64) == order).all()):
        raise ValueError(f"randperm: {dtype} cannot hold every integer below {n}; use torch.int64")
    return converted.to(torch.get_default_device() if device is None else device).requires_grad_(requires_grad)


def randn_like(
    input: Tensor,
    *,
    generator: torch.Generator | None = None,
    dtype: torch.dtype | None = None,
    device: Device = None,
    requires_grad: bool = False,
) -> Tensor:
    """PyTorch's generator for the device gives the seed, but the values differ from its own."""
    require_tensor("randn_like", input)
    model = torch.empty_like(input, dtype=dtype, device=device)
    return run(_operators.randn_like(), model, draw_seed(model.device, generator)).requires_grad_(requires_grad)
