"""The precision that mixed precision asks of a call. PyTorch's state says which; ours adds complex operands to it."""

import threading
from collections.abc import Sequence
from contextlib import AbstractContextManager

import torch
from torch import Tensor

_NAMES = {torch.float16: "f16", torch.bfloat16: "bf16"}
# The complex dtype of each 16-bit precision. Only recent releases of PyTorch have one for bfloat16.
COMPLEX_DTYPES = {torch.float16: torch.complex32}
if hasattr(torch, "bcomplex32"):
    COMPLEX_DTYPES[torch.bfloat16] = torch.bcomplex32
WIDENED = dict.fromkeys(_NAMES, torch.float32) | dict.fromkeys(COMPLEX_DTYPES.values(), torch.complex64)


class _Scopes(threading.local):
    """Whether this thread is inside `argand.torch.autocast`, for each type of device."""

    def __init__(self) -> None:
        self.cpu = False
        self.cuda = False
        # What each open context must undo, the innermost last.
        self.entered: list[AbstractContextManager[None]] = []


scopes = _Scopes()


def complex_precision(device_type: str) -> torch.dtype | None:
    """float16 or bfloat16 where mixed precision applies to complex operands too, and otherwise None."""
    if getattr(scopes, device_type, False) and torch.is_autocast_enabled(device_type):
        return torch.get_autocast_dtype(device_type)
    return None


def precision_for(operands: Sequence[object]) -> str | None:
    """The library's autocast for one call. Under plain `torch.autocast`, complex operands keep their precision."""
    if not torch._C._is_any_autocast_enabled():
        return None
    tensors = [x for x in operands if isinstance(x, Tensor)]
    device_type = "cuda" if any(x.is_cuda for x in tensors) else "cpu"
    if not torch.is_autocast_enabled(device_type):
        return None
    if any(x.is_complex() for x in tensors) and complex_precision(device_type) not in COMPLEX_DTYPES:
        return None
    return _NAMES.get(torch.get_autocast_dtype(device_type))


def nominal_dtype(x: Tensor) -> torch.dtype:
    """The dtype that `x` stands for: inside `argand.torch.autocast`, a 16-bit activation stands for a 32-bit one."""
    dtype = x.dtype
    if dtype in WIDENED and complex_precision("cuda" if x.is_cuda else "cpu") is not None:
        return WIDENED[dtype]
    return dtype
