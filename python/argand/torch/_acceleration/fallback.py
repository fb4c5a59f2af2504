"""Decides which calls go back to the code that the model had before `accelerate`.

Argand's kernels serve eager calls and torch.compile. Whatever else watches, records or transforms a call gets
PyTorch's own operations, which it knows. This runs before each layer, and Dynamo must be able to trace it.
"""

from typing import Any

import torch
from torch import Tensor, strided
from torch._C import (
    _are_functorch_transforms_active,
    _get_tracing_state,
    _len_torch_dispatch_stack,
    _len_torch_function_stack,
)
from torch.autograd import forward_ad
from torch.compiler import is_dynamo_compiling
from torch.nn import Parameter
from torch.overrides import _get_current_function_mode_stack

from ..._core import has_cuda
from .._autocast import COMPLEX_DTYPES, WIDENED, complex_precision

_DTYPES = frozenset(
    {*WIDENED, *WIDENED.values(), torch.float64, torch.complex128, torch.int32, torch.int64, torch.bool}
)
_BCOMPLEX32 = COMPLEX_DTYPES.get(torch.bfloat16)
# The library takes 12 dimensions, and an adapter may split some.
_MAX_RANK = 9
# The function modes of these modules leave a call as it is. The first holds that of `with torch.device(...)`.
_HARMLESS_MODES = ("torch.utils._device", "argand.")


def _is_exporting() -> bool:
    return bool(torch.compiler.is_exporting())


# Some releases of Dynamo take `is_exporting` for true in every compilation, unless they are told to call it. This is
# what `torch.compiler.assume_constant_result` does, which would load the compiler for everyone.
_is_exporting._dynamo_marked_constant = True  # type: ignore[attr-defined,unused-ignore]


def _is_transformed() -> bool:
    """Whether export, a tracer, a mode, torch.func or forward-mode AD is at work."""
    if is_dynamo_compiling():
        if _is_exporting():
            return True
    # Tracing before the dispatcher, as export does, has a function mode, and is found below.
    elif _len_torch_dispatch_stack() or _get_tracing_state() is not None:
        return True
    if forward_ad._current_level >= 0 or _are_functorch_transforms_active():
        return True
    # Dynamo 2.8 cannot trace `_is_torch_function_mode_enabled`, which asks the same.
    if _len_torch_function_stack() and not torch._C._is_torch_function_all_disabled():
        for mode in _get_current_function_mode_stack():
            if not type(mode).__module__.startswith(_HARMLESS_MODES):
                return True
    return False


def is_foreign(*tensors: Any) -> bool:
    """Whether a call is more than plain arithmetic on plain tensors. None stands for an absent tensor."""
    if _is_transformed():
        return True
    for x in tensors:
        if x is None:
            continue
        if type(x) is not Tensor and type(x) is not Parameter:
            return True
        if not (x.is_cpu or (has_cuda and x.is_cuda)) or x.layout is not strided or x.is_nested:
            return True
        if x.dtype not in _DTYPES or x.dim() > _MAX_RANK:
            return True
    return False


def _is_autocast_by_pytorch(tensors: tuple[Any, ...]) -> bool:
    """Whether `torch.autocast` may round a real operand or weight, by rules that follow PyTorch's own operations."""
    present = [x for x in tensors if x is not None]
    device_type = "cuda" if any(x.is_cuda for x in present) else "cpu"
    if not torch.is_autocast_enabled(device_type) or complex_precision(device_type) is not None:
        return False
    return not any(x.is_complex() for x in present) or any(x.is_floating_point() and x.dim() > 1 for x in present)


def is_for_pytorch(*tensors: Any) -> bool:
    """Whether the model's own code must take a call with these inputs and weights."""
    return is_foreign(*tensors) or (torch._C._is_any_autocast_enabled() and _is_autocast_by_pytorch(tensors))


def is_real(input: Any) -> bool:
    """Whether a layer must leave this input to PyTorch. What stands for a tensor in fx may be anything."""
    return not isinstance(input, Tensor) or not input.is_complex()


def has_one_dtype(input: Any, *weights: Tensor | None) -> bool:
    """Whether PyTorch's layers would take these together. They do not mix real and complex, or two precisions."""
    if not isinstance(input, Tensor):
        return True
    return input.dtype != _BCOMPLEX32 and all(x is None or x.dtype == input.dtype for x in weights)
