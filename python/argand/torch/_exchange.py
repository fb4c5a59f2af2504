"""Tensors to DLPack capsules and back."""

import numbers
from typing import Any

import torch
from torch import Tensor
from torch.utils.dlpack import from_dlpack, to_dlpack  # type: ignore[attr-defined,unused-ignore]

DTYPE_NAMES = {torch.float16: "f16", torch.bfloat16: "bf16", torch.float32: "f32", torch.float64: "f64"}
DTYPE_NAMES |= {torch.complex32: "cf16", torch.complex64: "cf32", torch.complex128: "cf64"}
DTYPE_NAMES |= {torch.int32: "i32", torch.int64: "i64", torch.bool: "boolean"}
_PLAIN_DTYPES = frozenset(DTYPE_NAMES)
# Only recent releases of PyTorch have it, and their DLPack does not. It crosses as uint32.
_BCOMPLEX32: torch.dtype | None = getattr(torch, "bcomplex32", None)
if _BCOMPLEX32 is not None:
    DTYPE_NAMES[_BCOMPLEX32] = "cbf16"
_DTYPES = {name: dtype for dtype, name in DTYPE_NAMES.items()}


def dtype_named(op: str, name: str) -> torch.dtype:
    if name not in _DTYPES:
        raise TypeError(f"{op}: the result is complex bfloat16, which PyTorch {torch.__version__} lacks; use float()")
    return _DTYPES[name]


def unsupported(op: str, dtype: torch.dtype) -> TypeError:
    return TypeError(f"{op}: tensors must be floating, complex, int32, int64 or bool, but one is {dtype}")


def lend(op: str, operand: Tensor | complex | None) -> object:
    """A capsule for a tensor. Numbers and None stand for themselves."""
    if not isinstance(operand, Tensor):
        return None if operand is None else _number(op, operand)
    tensor: Tensor = operand
    # DLPack has no way to say that the memory is not the values.
    if tensor.is_conj() or tensor.is_neg() or tensor._is_zerotensor():
        tensor = resolved(tensor.detach())
    if tensor.dtype not in _PLAIN_DTYPES:
        if tensor.dtype != _BCOMPLEX32:
            raise unsupported(op, tensor.dtype)
        tensor = tensor.detach().view(torch.uint32)
    try:
        return to_dlpack(tensor)
    except (BufferError, RuntimeError) as error:
        if (
            inner := torch._C._functorch.unwrap_if_dead(tensor)
        ) is not tensor:  # It has outlived torch.func's transform.
            return lend(op, inner)
        raise TypeError(
            f"{op}: tensors must be strided and have memory of their own, but one is {tensor.layout} on "
            f"{tensor.device} ({error})"
        ) from None


def lend_saved(op: str, tensor: Tensor) -> object:
    """A saved tensor may also be the bytes of a residual."""
    return to_dlpack(tensor) if tensor.dtype is torch.uint8 else lend(op, tensor)


def adopt(op: str, result: Any) -> Tensor:
    """From a capsule, which on a GPU is paired with the storage that it lies in."""
    if type(result) is not tuple:
        return _tensor_from(op, result)
    capsule, storage = result
    return _moved_to(storage, _tensor_from(op, capsule))


def _moved_to(storage: torch.UntypedStorage, tensor: Tensor) -> Tensor:
    """PyTorch takes a capsule's memory for another library's, and would ignore `record_stream` on it."""
    offset = (tensor.data_ptr() - storage.data_ptr()) // tensor.element_size() if tensor.numel() else 0
    return tensor.set_(storage, offset, tensor.shape, tensor.stride())


def _tensor_from(op: str, capsule: Any) -> Tensor:
    tensor = from_dlpack(capsule)
    return tensor.view(dtype_named(op, "cbf16")).detach() if tensor.dtype is torch.uint32 else tensor


def resolved(lazy: Tensor) -> Tensor:
    """A copy whose memory holds the values."""
    if not lazy.is_complex() or lazy.element_size() > 4:
        return lazy.clone()
    # PyTorch cannot resolve every view of 16-bit complex numbers, but it can negate their parts.
    stored = lazy.conj() if lazy.is_conj() else lazy
    values = (torch._neg_view(stored) if lazy.is_neg() else stored).clone()
    if lazy.is_neg():
        values.real.neg_()
    if lazy.is_neg() != lazy.is_conj():
        values.imag.neg_()
    return values


def _number(op: str, operand: object) -> complex:
    if isinstance(operand, int | float | complex):
        return operand
    if isinstance(operand, numbers.Integral):
        return int(operand)
    if isinstance(operand, numbers.Real):
        return float(operand)
    if isinstance(operand, numbers.Complex):
        return complex(operand)
    raise TypeError(f"{op}: an operand must be a torch.Tensor or a number, but one is of type {type(operand).__name__}")
