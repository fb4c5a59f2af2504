"""What a call on a GPU takes from PyTorch: its stream, its allocator and its TF32 flags."""

from collections.abc import Callable, Iterable

import torch
from torch import Tensor

from .._core import Settings

_CONVOLUTIONS = frozenset({"conv1d", "conv2d", "conv3d", "conv_transpose1d", "conv_transpose2d", "conv_transpose3d"})
_RECURRENCES = frozenset({"gru", "lstm"})
_PRODUCTS = frozenset(
    {"matmul", "linear", "bilinear", "spectral_conv1d", "spectral_conv2d", "spectral_conv3d"}
    | {"scaled_dot_product_attention", "MultiheadAttention"}
)
# What the `fp32_precision` attributes read, since PyTorch 2.9. Every way to set a flag shows here, whereas reading
# `allow_tf32` raises once the old and the new ways have been mixed.
_fp32_precision: Callable[[str, str], str] | None = getattr(torch._C, "_get_fp32_precision_getter", None)


class OutOfMemoryError(torch.cuda.OutOfMemoryError, MemoryError):
    """PyTorch's error, which `except MemoryError` catches too."""


def _flag_of(op: str, operands: Iterable[object]) -> str | None:
    """What PyTorch cannot give to cuDNN, it makes from products."""
    if op in _CONVOLUTIONS:
        return "conv" if torch.backends.cudnn.enabled else "matmul"
    if op in _RECURRENCES:
        is_complex = any(isinstance(x, Tensor) and x.is_complex() for x in operands)
        return "rnn" if torch.backends.cudnn.enabled and not is_complex else "matmul"
    return "matmul" if op in _PRODUCTS else None


def allows_tf32(op: str, operands: Iterable[object]) -> bool:
    """Whether PyTorch's own operation may round to TF32."""
    flag = _flag_of(op, operands)
    if flag is None:
        return False
    if _fp32_precision is not None:
        return _fp32_precision("cuda", flag) == "tf32"
    return bool(torch.backends.cuda.matmul.allow_tf32 if flag == "matmul" else torch.backends.cudnn.allow_tf32)


def allocate(size: int, device: int, stream: int) -> torch.UntypedStorage:
    """`stream` is the current one, for which PyTorch allocates, from its graph's pool if it is being captured."""
    try:
        return torch.UntypedStorage(size, device=torch.device("cuda", device))
    except torch.cuda.OutOfMemoryError as error:
        raise OutOfMemoryError(*error.args) from None


def settings_on(device: torch.device, tf32: bool = False) -> Settings:
    stream = torch.cuda.current_stream(device).cuda_stream
    return Settings(torch.get_num_threads(), stream, torch.are_deterministic_algorithms_enabled(), tf32, allocate)
