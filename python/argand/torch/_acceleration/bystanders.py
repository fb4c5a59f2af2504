"""Finds the modules that would run under the mode of a module above them, and suffer from it."""

from collections.abc import Iterator
from types import FunctionType

from torch import nn
from torch.fx import GraphModule

from .names import is_user_written
from .swapping import original_class

# PyTorch does not take the fused paths of these under a function mode.
FUSED = (nn.MultiheadAttention, nn.TransformerEncoderLayer, nn.TransformerEncoder)


def has_own_forward(module: nn.Module) -> bool:
    """A GraphModule writes a new `forward` into its class whenever its graph changes, which a swap would lose."""
    forward = getattr(original_class(module), "forward", None)
    return isinstance(forward, FunctionType) and is_user_written(forward) and not isinstance(module, GraphModule)


def bystanders(module: nn.Module) -> Iterator[nn.Module]:
    """The nearest ones below this module."""
    for child in module.children():
        if has_own_forward(child) or isinstance(child, FUSED):
            yield child
        else:
            yield from bystanders(child)
