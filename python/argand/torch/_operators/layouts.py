"""A layout is a tensor's shape, strides and dtype, as the extension takes and gives them."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import torch
from torch import Tensor

from ... import _core
from .._exchange import DTYPE_NAMES, dtype_named, resolved, unsupported

Layout: TypeAlias = tuple[Sequence[Any], Sequence[Any], str]

# It stands for a symbolic size whose value depends on data.
_TYPICAL_SIZE = 8


def layout_of(op: str, x: Tensor) -> Layout:
    """The library gets a lazy conjugate or negative view as a copy."""
    if x.dtype not in DTYPE_NAMES:
        raise unsupported(op, x.dtype)
    return x.shape, (torch.empty_like(x) if x.is_conj() or x.is_neg() else x).stride(), DTYPE_NAMES[x.dtype]


def hint(value: Any) -> Any:
    """A symbolic number's present value. Unlike `int`, this does not make compiled code depend on it."""
    if not isinstance(value, torch.SymInt | torch.SymFloat):
        return value
    if value.node.hint is not None:
        return value.node.hint
    example = value.node.expr.subs(dict.fromkeys(value.node.expr.free_symbols, _TYPICAL_SIZE))
    return int(example) if isinstance(value, torch.SymInt) else float(example)


def memory_order(layout: Layout) -> list[int]:
    """The dimensions from the outermost in memory to the innermost."""
    order: list[int] = _core.memory_order([*map(hint, layout[0])], [*map(hint, layout[1])])
    return order


def empty(op: str, layout: Layout, device: torch.device) -> Tensor:
    return torch.empty_strided(layout[0], layout[1], dtype=dtype_named(op, layout[2]), device=device)


def empty_gradient(op: str, x: Tensor) -> Tensor:
    """A gradient is dense, in its tensor's memory order."""
    return torch.empty_permuted(x.shape, memory_order(layout_of(op, x)), dtype=x.dtype, device=x.device)


def copy_into(target: Tensor, source: Tensor) -> None:
    """The target may repeat its elements along a dimension, as the source did when it was saved."""
    distinct = tuple(slice(0, 1) if stride == 0 else slice(None) for stride in target.stride())
    target.detach()[distinct].copy_(resolved(source.detach())[distinct])
