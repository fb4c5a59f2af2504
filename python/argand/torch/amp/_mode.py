"""Applies mixed precision to PyTorch's own functions, most of which lack 16-bit complex numbers in one pass or both.

Such a call gets 32-bit copies of its operands, and the policy says whether its result is rounded again. PyTorch cannot
even add two gradients of bcomplex32, so under bfloat16 complex values travel in complex64 and are saved in 16 bits.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from .._autocast import COMPLEX_DTYPES, WIDENED, complex_precision
from . import _policy
from ._saved import SavedIn16Bits, can_hook

_HALVES = (torch.float16, torch.complex32)
_OPERATORS = (torch._ops.OperatorBase, torch._ops.OpOverloadPacket)


class MixedPrecision(TorchFunctionMode):
    """Chooses each call's precision. The choice of its kernel is left to `accelerate`."""

    def __torch_function__(
        self, func: Callable[..., Any], types: object, args: Sequence[Any] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        kwargs = kwargs or {}
        name = getattr(func, "__name__", "")
        if name in _policy.UNTOUCHED:
            return func(*args, **kwargs)
        if kwargs.get("dtype") == torch.complex32 and not isinstance(func, _OPERATORS):
            # As in `torch.eye(n, dtype=z.dtype)`.
            wide = self.__torch_function__(func, types, args, {**kwargs, "dtype": torch.complex64})
            return _mapped(_narrowed, wide) if kwargs.get("out") is None else wide
        values = _flattened([*args, *kwargs.values()])
        operands = [x for x in values if isinstance(x, Tensor) and (x.is_floating_point() or x.is_complex())]
        if not operands:
            return func(*args, **kwargs)
        precision = complex_precision("cuda" if any(x.is_cuda for x in operands) else "cpu")
        if isinstance(func, _OPERATORS):
            return _call_operator(func, name, args, kwargs, operands, precision)
        is_complex = any(x.is_complex() for x in operands) or any(isinstance(x, complex) for x in values)
        is_narrow = any(x.dtype in WIDENED for x in operands)
        target = _target_of(name, args, kwargs)
        if target is not None:
            return _write(func, name, args, kwargs, target) if is_complex and is_narrow else func(*args, **kwargs)
        if is_complex and precision is not None and _is_product_to_round(name, operands):
            return _call_product(func, args, kwargs, precision)
        if is_narrow and _must_widen(name, operands, is_complex, precision):
            return _call_widened(func, name, args, kwargs, operands)
        if name == "view_as_complex":
            with torch.autocast("cpu", enabled=False):  # which would copy float16 parts to 32 bits
                return func(*args, **kwargs)
        if _saves_rounded(name, operands, precision):
            with SavedIn16Bits((), precision):
                return func(*args, **kwargs)
        return func(*args, **kwargs)


def _flattened(values: Sequence[Any]) -> list[Any]:
    return [x for value in values for x in (value if type(value) in (list, tuple) else (value,))]


def _mapped(convert: Callable[[Tensor], Tensor], value: Any) -> Any:
    if type(value) in (list, tuple):
        return type(value)([_mapped(convert, x) for x in value])
    if type(value) is dict:
        return {key: _mapped(convert, x) for key, x in value.items()}
    return convert(value) if isinstance(value, Tensor) else value


def _widened(x: Tensor) -> Tensor:
    return x.to(WIDENED[x.dtype]) if x.dtype in WIDENED else x


def _narrowed(x: Tensor) -> Tensor:
    return x.to(torch.complex32) if x.dtype == torch.complex64 else x


def _is_product_to_round(name: str, operands: Sequence[Tensor]) -> bool:
    return name in _policy.PRODUCTS and all(x.dtype in WIDENED or x.dtype == torch.complex64 for x in operands)


def _is_native_sum(name: str, operands: Sequence[Any]) -> bool:
    return name in _policy.SUMS and all(
        isinstance(x, Tensor) and x.dtype == torch.complex32 and x.shape == operands[0].shape for x in operands
    )


def _must_widen(name: str, operands: Sequence[Tensor], is_complex: bool, precision: torch.dtype | None) -> bool:
    """For a call with a 16-bit operand."""
    if name in _policy.FROM_PARTS:
        return any(x.dtype != torch.float16 for x in operands)
    if not is_complex:
        return precision is not None and name in _policy.NEED_RANGE
    if name in _policy.OVERLAPPING_VIEWS:
        return torch.is_grad_enabled() and any(x.requires_grad for x in operands)
    if name in _policy.JOINS:
        return any(x.dtype != torch.complex32 for x in operands)
    return not _is_native_sum(name, operands)


def _saves_rounded(name: str, operands: Sequence[Tensor], precision: torch.dtype | None) -> bool:
    """Whether the call has operands that would be complex32, or its parts, if the precision were float16."""
    if precision != torch.bfloat16 or name not in _policy.SAVE_ROUNDED or not can_hook():
        return False
    return any(x.is_complex() or (x._base is not None and x._base.is_complex()) for x in operands)


def _call_in_32_bits(
    func: Callable[..., Any],
    args: Sequence[Any],
    kwargs: dict[str, Any],
    saved_in: torch.dtype | None,
    rounded_to: torch.dtype | None = None,
) -> Any:
    widened = []

    def widen(x: Tensor) -> Tensor:
        if x.dtype not in WIDENED:
            return x
        widened.append((_widened(x), x))
        return widened[-1][0]

    def convert(x: Tensor) -> Tensor:
        if rounded_to is None or x.dtype != torch.complex64:
            return widen(x)
        return widen(_narrowed(x)) if rounded_to == torch.float16 else _through_bfloat16(x, widen)

    args, kwargs = _mapped(convert, (tuple(args), kwargs))
    if not can_hook():
        return func(*args, **kwargs)
    with SavedIn16Bits(widened, saved_in):
        return func(*args, **kwargs)


def _through_bfloat16(z: Tensor, widen: Callable[[Tensor], Tensor] = _widened) -> Tensor:
    if z.layout != torch.strided:
        return z
    return torch.view_as_complex(widen(torch.view_as_real(z.resolve_conj()).bfloat16()))


def _call_product(func: Callable[..., Any], args: Sequence[Any], kwargs: dict[str, Any], precision: torch.dtype) -> Any:
    result = _call_in_32_bits(func, args, kwargs, precision, precision)
    if not isinstance(result, Tensor) or not result.is_complex():
        return result
    return _narrowed(result) if precision == torch.float16 else _through_bfloat16(_widened(result))


def _call_widened(
    func: Callable[..., Any], name: str, args: Sequence[Any], kwargs: dict[str, Any], operands: Sequence[Tensor]
) -> Any:
    # As in PyTorch's type promotion, a tensor without dimensions counts as a number.
    deciding = [x for x in operands if x.dim() > 0] or operands
    stays_narrow = name in _policy.ELEMENTWISE and all(x.dtype in _HALVES for x in deciding)
    result = _call_in_32_bits(func, args, kwargs, torch.float16 if stays_narrow else None)
    return _mapped(_narrowed, result) if stays_narrow else result


def _target_of(name: str, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    """What the call writes to, or None."""
    if name in _policy.AUGMENTED or (name.endswith("_") and not name.endswith("__")) or kwargs.get("inplace"):
        return args[0] if args else next(iter(kwargs.values()))
    return kwargs.get("out")


def _write(func: Callable[..., Any], name: str, args: Sequence[Any], kwargs: dict[str, Any], target: Any) -> Any:
    """A 16-bit target is widened, written to and copied back, unless PyTorch can write to it directly."""
    if _is_native_sum(name, args):
        return func(*args, **kwargs)
    if name == "copy_" or (name == "__setitem__" and _is_basic_index(args[1])):
        return func(target, *_mapped(_widened, tuple(args[1:])), **kwargs)
    wide_args, wide_kwargs = _mapped(_widened, (tuple(args), kwargs))
    result = func(*wide_args, **wide_kwargs)
    written = _target_of(name, wide_args, wide_kwargs)
    for own, copy in zip(_flattened([target]), _flattened([written]), strict=True):
        if own.dtype in WIDENED:
            (own if own.shape == copy.shape else own.resize_(copy.shape)).copy_(copy)
    return target if result is written else result


def _is_basic_index(index: object) -> bool:
    entries = index if isinstance(index, tuple) else (index,)
    return all(x is None or x is Ellipsis or type(x) in (int, slice) for x in entries)


def _call_operator(
    func: Any,
    name: str,
    args: Sequence[Any],
    kwargs: dict[str, Any],
    operands: Sequence[Tensor],
    precision: torch.dtype | None,
) -> Any:
    """Argand's operators take any dtypes, and PyTorch's come from a graph whose dtypes have been decided."""
    if precision != torch.bfloat16 or not str(func).startswith("argand."):
        return func(*args, **kwargs)
    if _saves_rounded(name.partition(".")[0], operands, precision):
        with SavedIn16Bits((), precision, [x for x in operands if x.is_complex()]):
            result = func(*args, **kwargs)
    else:
        result = func(*args, **kwargs)
    return _mapped(lambda x: _widened(x) if x.dtype == COMPLEX_DTYPES.get(precision) else x, result)
