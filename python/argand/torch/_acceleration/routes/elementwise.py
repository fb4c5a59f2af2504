"""The costly complex element-wise functions on the CPU, most of which PyTorch computes one element at a time.

The two libraries differ at infinities and NaN, and where a gradient of 0 meets an infinite derivative. So PyTorch keeps
each call that has such an operand or result, and torch.compile, which cannot look at values, goes without these routes.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from ... import functional
from ..._autocast import nominal_dtype
from ..._strides import Order, in_order, order_of, row_major
from .operands import is_16_bit_complex, is_finite, needs_gradient, safe_to_overwrite
from .table import route

_SINGLE, _DOUBLE = (torch.float32, torch.complex64), (torch.float64, torch.complex128)
# The number of elements from which each function is faster, forward and backward.
_LEAST_SIZES = (
    dict.fromkeys(("sin", "cos", "log", "log10", "log1p", "tanh", "sqrt", "pow"), 2**13)
    | dict.fromkeys(("abs", "angle", "sgn"), 2**14)
    | {"exp": 2**15, "sigmoid": 2**15, "div": 2**17, "polar": 2**18}
)
# In double precision, these are no faster.
_SINGLE_ONLY = ("exp", "sigmoid", "tanh", "sqrt", "pow", "div")
# These may give a finite result for an operand that is not.
_BOUNDED = ("tanh", "sigmoid", "angle", "div", "pow")
# PyTorch's gradients of these read only the result.
_DERIVED_FROM_RESULT = ("exp", "sqrt", "tanh", "sigmoid", "polar")


def _pytorch_order(*operands: Tensor) -> Order:
    """That of an element-wise result, except `angle`. It follows the strides, so the operands' corners show it."""
    if all(x.is_contiguous() for x in operands):
        return row_major(max(x.dim() for x in operands))
    corners = [x.detach().as_strided([min(size, 2) for size in x.shape], x.stride()) for x in operands]
    return order_of(torch.eq(corners[0], corners[-1]))


def _run(name: str, *operands: Any) -> Any:
    """The result, unless a value is not finite."""
    tensors = [x for x in operands if isinstance(x, Tensor)]
    if name in _BOUNDED and not all(is_finite(x) for x in tensors):
        return NotImplemented
    result = getattr(functional, name)(*(safe_to_overwrite(*operands) if name in _DERIVED_FROM_RESULT else operands))
    if not is_finite(result):
        return NotImplemented
    return result.contiguous() if name == "angle" else in_order(result, _pytorch_order(*tensors))


def _pays(name: str, *operands: Tensor) -> bool:
    """Whether the operands are many enough, and the real and complex values of one precision."""
    if max(x.numel() for x in operands) < _LEAST_SIZES[name]:
        return False
    dtypes = _SINGLE if name in _SINGLE_ONLY or operands[0].dtype in _SINGLE else _DOUBLE
    return all(x.dtype in dtypes and x.is_cpu and x.numel() > 0 for x in operands)


def _has_zero(x: Tensor) -> bool:
    return bool(x.count_nonzero() < x.numel())


def _add_unary(name: str, *synonyms: Callable[..., Tensor]) -> None:
    @route(name, getattr(torch, name), getattr(Tensor, name), *synonyms, reads_values=True)
    def apply(input: Tensor) -> Any:
        # PyTorch lacks most of these in 16 bits. Under `argand.torch.autocast`, that context widens them.
        if is_16_bit_complex(input) and input.is_cpu and nominal_dtype(input) == input.dtype:
            return getattr(functional, name)(input)
        if not _pays(name, input):
            return NotImplemented
        # The root is finite at 0, but its derivative is not.
        if name == "sqrt" and needs_gradient(input) and _has_zero(input):
            return NotImplemented
        return _run(name, input)


for _name in ("exp", "log", "log10", "log1p", "sqrt", "sin", "cos", "tanh", "sigmoid", "angle", "sgn"):
    _add_unary(_name)
_add_unary("abs", Tensor.__abs__, torch.absolute, Tensor.absolute)


@route(
    "div", torch.div, torch.divide, torch.true_divide, Tensor.div, Tensor.divide, Tensor.true_divide, reads_values=True
)
def div(input: Any, other: Any) -> Any:
    """Only the divisor's gradient is faster, and only if the divisor is not broadcast far."""
    if not isinstance(input, Tensor) or not isinstance(other, Tensor) or not _pays("div", input, other):
        return NotImplemented
    if not input.is_complex() or 16 * other.numel() < input.numel():
        return NotImplemented
    return _run("div", input, other) if needs_gradient(other) else NotImplemented


@route("pow", torch.pow, Tensor.pow, Tensor.__pow__, reads_values=True)
def power(input: Any, exponent: Any) -> Any:
    if not isinstance(input, Tensor) or not input.is_complex():
        return NotImplemented
    if isinstance(exponent, Tensor):
        tensors = [input, exponent]
    elif isinstance(exponent, float) and (2 * exponent) % 1 != 0:  # PyTorch has shortcuts for squares and roots.
        tensors = [input]
    else:
        return NotImplemented
    if not _pays("pow", *tensors) or _has_zero(input):
        return NotImplemented
    return _run("pow", input, exponent)


@route("polar", torch.polar, takes_real=True, reads_values=True)
def polar(abs: Tensor, angle: Tensor) -> Any:
    if abs.is_complex() or abs.dtype != angle.dtype or not _pays("polar", abs, angle):
        return NotImplemented
    if needs_gradient(abs):
        # PyTorch's gradient for the modulus is the true one times the modulus's sign, and so is that of |modulus|.
        if abs.signbit().any():
            return NotImplemented
        abs = abs.clone().abs()
    return _run("polar", abs, angle)
