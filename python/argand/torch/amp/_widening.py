"""Calls one of PyTorch's functions on 32-bit copies of its 16-bit operands."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from typing import Any

import torch
from torch import Tensor
from torch.nn import Parameter

from .._autocast import WIDENED
from . import _policy
from ._saved import SavedIn16Bits, can_hook

Function = Callable[..., Any]
Keywords = dict[str, Any]


def flattened(values: Sequence[Any]) -> list[Any]:
    return [x for value in values for x in (value if type(value) in (list, tuple) else (value,))]


def mapped(convert: Callable[[Tensor], Tensor], value: Any) -> Any:
    if type(value) in (list, tuple):
        return type(value)([mapped(convert, x) for x in value])
    if type(value) is dict:
        return {key: mapped(convert, x) for key, x in value.items()}
    return convert(value) if isinstance(value, Tensor) else value


def widened(x: Tensor) -> Tensor:
    return x.to(WIDENED[x.dtype]) if x.dtype in WIDENED else x


def narrowed(x: Tensor) -> Tensor:
    return x.to(torch.complex32) if x.dtype == torch.complex64 else x


def _rounded(x: Tensor, precision: torch.dtype, widen: Callable[[Tensor], Tensor] = widened) -> Tensor:
    """A 32-bit tensor in the dtype that this precision gives it. Any other stays as it is."""
    if x.dtype not in (torch.float32, torch.complex64) or x.layout != torch.strided:
        return x
    if not x.is_complex():
        return x.to(precision)
    if precision == torch.float16:
        return narrowed(x)
    return torch.view_as_complex(widen(torch.view_as_real(x.resolve_conj()).to(precision)))


def call_in_32_bits(
    func: Function, args: Sequence[Any], kwargs: Keywords, saved_in: torch.dtype | None, *, rounds: bool = False
) -> Any:
    """The operands are saved for the gradient as they were given, and with `saved_in` all else is rounded to that.

    With `rounds`, so are the 32-bit operands and the result.
    """
    copies: list[tuple[Tensor, Tensor]] = []
    precision = saved_in if rounds else None

    def widen(x: Tensor) -> Tensor:
        if x.dtype not in WIDENED:
            return x
        copies.append((widened(x), x))
        return copies[-1][0]

    def round_and_widen(x: Tensor) -> Tensor:
        copy = widen(_rounded(x, precision, widen) if precision else x)
        # A parameter is in memory anyway, so it costs less to save than its rounded copy.
        if isinstance(x, Parameter) and copy is not x and copy.stride() == x.stride():
            copies.append((copy, x))
        return copy

    args, kwargs = mapped(round_and_widen, (tuple(args), kwargs))
    with SavedIn16Bits(copies, saved_in) if can_hook() else nullcontext():
        result = func(*args, **kwargs)
    if precision is None or not isinstance(result, Tensor):
        return result
    result = _rounded(widened(result), precision)
    # A view of real numbers would hide that its parts belong to a complex activation.
    return result.clone() if result.dtype == torch.complex64 else result


def target_of(name: str, args: Sequence[Any], kwargs: Keywords) -> Any:
    """What the call writes to, or None."""
    if name in _policy.AUGMENTED or (name.endswith("_") and not name.endswith("__")) or kwargs.get("inplace"):
        return args[0] if args else next(iter(kwargs.values()))
    return kwargs.get("out")


def _is_basic_index(index: object) -> bool:
    entries = index if isinstance(index, tuple) else (index,)
    return all(x is None or x is Ellipsis or type(x) in (int, slice) for x in entries)


def write_in_32_bits(func: Function, name: str, args: Sequence[Any], kwargs: Keywords) -> Any:
    """A 16-bit target is widened, written to and copied back. A plain copy needs only its source widened."""
    target = target_of(name, args, kwargs)
    if name == "copy_" or (name == "__setitem__" and _is_basic_index(args[1])):
        return func(target, *mapped(widened, tuple(args[1:])), **kwargs)
    wide_args, wide_kwargs = mapped(widened, (tuple(args), kwargs))
    result = func(*wide_args, **wide_kwargs)
    written = target_of(name, wide_args, wide_kwargs)
    for own, copy in zip(flattened([target]), flattened([written]), strict=True):
        if own.dtype in WIDENED:
            (own if own.shape == copy.shape else own.resize_(copy.shape)).copy_(copy)
    return target if result is written else result
