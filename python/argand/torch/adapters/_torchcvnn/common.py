"""What the adapters of torchcvnn share."""

import torch
from torch import Tensor, nn

from ... import functional as AF
from ... import nn as argand_nn


def is_plain(child: nn.Module, kind: type[nn.Module]) -> bool:
    """Whether a child is this class of torch.nn, or the namesake that `accelerate` has made of it."""
    return type(child) is kind or type(child) is getattr(argand_nn, kind.__name__, None)


def is_known_zero_free(z: Tensor) -> bool:
    """Whether no element is 0. It is False wherever looking would break a graph or wait for a GPU."""
    return z.is_cpu and not torch.compiler.is_compiling() and bool(AF.all(z.detach()))
