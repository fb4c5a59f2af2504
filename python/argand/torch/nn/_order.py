"""The memory order of results. The library keeps its input's, or chooses one, but models call `view` on PyTorch's."""

from collections.abc import Callable
from typing import Any

from torch import Tensor


def _is_channels_last(tensor: Tensor) -> bool:
    """By the strides, which tell also where there is only one channel."""
    if tensor.dim() not in (4, 5):
        return False
    _, channels, *spatial = tensor.stride()
    rising = [channels, *reversed(spatial)]
    return 0 < channels < spatial[0] and rising == sorted(rising)


def in_pytorch_order(output: Tensor, *operands: Tensor) -> Tensor:
    """Row-major, unless an operand is a channels-last batch of images or volumes."""
    is_batch = all(operand.dim() == output.dim() for operand in operands)
    return output if is_batch and any(map(_is_channels_last, operands)) else output.contiguous()


def call_in_any_order(module: Callable[..., Any], *args: Any) -> Any:
    """Calls a module for code that does not mind the result's memory order, and that need not mind the arguments'."""
    return getattr(module, "_forward_in_any_order", module)(*args)
