"""Applies mixed precision to PyTorch's own functions, most of which lack 16-bit complex numbers in one pass or both.

Such a call gets 32-bit copies of its operands, and the policy says whether its result is rounded again. PyTorch cannot
even add two gradients of bcomplex32, so under bfloat16 complex values travel in complex64 and are saved in 16 bits.
"""

from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any

import torch
from torch import Tensor
from torch._C._dynamo.eval_frame import _FrameAction, _FrameExecStrategy, set_code_exec_strategy
from torch.compiler import is_dynamo_compiling
from torch.overrides import TorchFunctionMode

from .._autocast import COMPLEX_DTYPES, WIDENED, complex_precision
from . import _policy
from ._saved import SavedIn16Bits, can_hook
from ._widening import (
    Function,
    Keywords,
    call_in_32_bits,
    flattened,
    mapped,
    narrowed,
    target_of,
    widened,
    write_in_32_bits,
)

_OPERATORS = (torch._ops.OpOverload, torch._ops.OpOverloadPacket)
_ROUNDABLE = frozenset({*WIDENED, *WIDENED.values()})
# Without the processor's support, PyTorch's real 16-bit products take many times as long as those in 32 bits.
_CPU_MULTIPLIES = {
    torch.float16: torch.backends.mkldnn.is_available() and torch.ops.mkldnn._is_mkldnn_fp16_supported(),
    torch.bfloat16: torch.backends.mkldnn.is_available() and torch.ops.mkldnn._is_mkldnn_bf16_supported(),
}


class MixedPrecision(TorchFunctionMode):
    """Chooses each call's precision. The choice of its kernel is left to `accelerate`."""

    def __torch_function__(self, func: Function, types: Any, args: Any = (), kwargs: Keywords | None = None) -> Any:
        kwargs = kwargs or {}
        name = getattr(func, "__name__", "")
        if name in _policy.UNTOUCHED:
            return func(*args, **kwargs)
        if isinstance(func, torch._ops.HigherOrderOperator):
            # This is how torch.compile calls a checkpoint, whose function it would trace without the mode.
            return func(*[_in_mode(x) if is_dynamo_compiling() and callable(x) else x for x in args], **kwargs)
        if isinstance(func, _OPERATORS):
            return _call_operator(func, name.partition(".")[0], args, kwargs)
        if kwargs.get("dtype") == torch.complex32 and kwargs.get("out") is None:
            # As in `torch.eye(n, dtype=z.dtype)`.
            return mapped(narrowed, _call(func, name, args, {**kwargs, "dtype": torch.complex64}))
        return _call(func, name, args, kwargs)


# At a graph break the mode runs eagerly, and Dynamo would compile it anew for each function that passes through.
set_code_exec_strategy(
    MixedPrecision.__torch_function__.__code__, _FrameExecStrategy(_FrameAction.SKIP, _FrameAction.SKIP)
)


def _push_mode() -> None:
    torch._C._push_on_torch_function_stack(MixedPrecision())


def _pop_mode() -> None:
    torch._C._pop_torch_function_stack()


def _in_mode(function: Function) -> Function:
    """For Dynamo, which must be told that this change of modes is undone, or would refuse it as a side effect."""
    unchecked = torch._dynamo.utils._disable_side_effect_safety_checks_for_current_subtracer

    def in_mode(*args: Any, **kwargs: Any) -> Any:
        unchecked(_push_mode)
        result = function(*args, **kwargs)
        unchecked(_pop_mode)
        return result

    return in_mode


def _operands_among(values: Sequence[Any]) -> list[Tensor]:
    return [x for x in values if isinstance(x, Tensor) and (x.is_floating_point() or x.is_complex())]


def _precision_of(operands: Sequence[Tensor]) -> torch.dtype | None:
    return complex_precision("cuda" if any(x.is_cuda for x in operands) else "cpu")


def _call(func: Function, name: str, args: Sequence[Any], kwargs: Keywords) -> Any:
    values = flattened([*args, *kwargs.values()])
    operands = _operands_among(values)
    if not operands or _is_native_sum(name, args):
        return func(*args, **kwargs)
    precision = _precision_of(operands)
    is_complex = any(x.is_complex() for x in operands) or any(isinstance(x, complex) for x in values)
    is_narrow = any(x.dtype in WIDENED for x in operands)
    is_mixed = (
        is_narrow and name.strip("_") in _policy.ONE_DTYPE and any(x.dtype != operands[0].dtype for x in operands)
    )
    if target_of(name, args, kwargs) is not None:
        widens = is_mixed or (is_complex and is_narrow)
        return write_in_32_bits(func, name, args, kwargs) if widens else func(*args, **kwargs)
    if precision is not None and name in _policy.PRODUCTS and all(x.dtype in _ROUNDABLE for x in operands):
        if is_complex:
            return call_in_32_bits(func, args, kwargs, precision, rounds=True)
        if name in _policy.REAL_PRODUCTS and operands[0].is_cpu and not _CPU_MULTIPLIES[precision]:
            with torch.autocast("cpu", enabled=False):
                return call_in_32_bits(func, args, kwargs, precision, rounds=True)
    if name in _policy.RECURRENT and precision is not None and operands[0].is_cpu and not _CPU_MULTIPLIES[precision]:
        with torch.autocast("cpu", enabled=False):
            return call_in_32_bits(func, args, kwargs, None)
    if is_mixed or (is_narrow and _must_widen(name, operands, is_complex, precision)):
        if _stays_narrow(name, operands):
            return mapped(narrowed, call_in_32_bits(func, args, kwargs, torch.float16))
        return call_in_32_bits(func, args, kwargs, None)
    if name == "view_as_complex":
        with torch.autocast("cpu", enabled=False):  # which would copy float16 parts to 32 bits
            return func(*args, **kwargs)
    with SavedIn16Bits((), precision) if _saves_rounded(name, operands, precision) else nullcontext():
        return func(*args, **kwargs)


def _is_native_sum(name: str, args: Sequence[Any]) -> bool:
    return (
        name in _policy.SUMS
        and len(args) == 2
        and all(isinstance(x, Tensor) and x.dtype == torch.complex32 for x in args)
        and args[0].shape == args[1].shape
    )


def _must_widen(name: str, operands: Sequence[Tensor], is_complex: bool, precision: torch.dtype | None) -> bool:
    """For a call with a 16-bit operand."""
    if name in _policy.FROM_PARTS:
        return any(x.dtype != torch.float16 for x in operands)
    if not is_complex:
        return precision is not None and name in _policy.NEED_RANGE
    if name in _policy.OVERLAPPING_VIEWS:
        return torch.is_grad_enabled() and any(x.requires_grad for x in operands)
    return name not in _policy.JOINS or any(x.dtype != torch.complex32 for x in operands)


def _stays_narrow(name: str, operands: Sequence[Tensor]) -> bool:
    """As in PyTorch's type promotion, a tensor without dimensions counts as a number."""
    deciding = [x for x in operands if x.dim() > 0] or operands
    return name in _policy.ELEMENTWISE and all(x.dtype in (torch.float16, torch.complex32) for x in deciding)


def _saves_rounded(name: str, operands: Sequence[Tensor], precision: torch.dtype | None) -> bool:
    """Whether the call is on complex activations or their parts, which have 16 bits only under float16."""
    if precision != torch.bfloat16 or name not in _policy.SAVE_ROUNDED or not can_hook():
        return False
    return name == "complex" or any(x.is_complex() or (x._base is not None and x._base.is_complex()) for x in operands)


def _call_operator(func: Any, name: str, args: Sequence[Any], kwargs: Keywords) -> Any:
    """Argand's operators take any dtypes, and PyTorch's come from a graph whose dtypes have been decided."""
    operands = _operands_among(flattened(args))
    precision = _precision_of(operands)
    if precision != torch.bfloat16 or getattr(func, "namespace", "") != "argand":
        return func(*args, **kwargs)
    # What else an operator saves, such as a norm's statistics, must not be rounded.
    with SavedIn16Bits((), precision, operands) if _saves_rounded(name, operands, precision) else nullcontext():
        result = func(*args, **kwargs)
    return mapped(lambda x: widened(x) if x.dtype == COMPLEX_DTYPES.get(precision) else x, result)
