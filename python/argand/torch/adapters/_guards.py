"""Tests by which an adapter decides whether, and how, it can serve a call."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from .. import functional as AF
from .. import nn as argand_nn
from .._autocast import nominal_dtype

_REAL_OF = {torch.complex64: torch.float32, torch.complex128: torch.float64}


def has_precision_of(z: Tensor, *, real: Sequence[Tensor | None] = (), complex: Sequence[Tensor | None] = ()) -> bool:
    """Whether z is complex, and a layer's real and complex tensors are all there and have its precision."""
    dtype = nominal_dtype(z)
    wanted = [(x, _REAL_OF.get(dtype)) for x in real] + [(x, dtype) for x in complex]
    return dtype in _REAL_OF and all(x is not None and x.dtype == kind for x, kind in wanted)


def is_plain(child: nn.Module, kind: type[nn.Module]) -> bool:
    """Whether a child is this class of torch.nn, or the namesake that `accelerate` has made of it."""
    return type(child) is kind or type(child) is getattr(argand_nn, kind.__name__, None)


def is_known_zero_free(z: Tensor) -> bool:
    """Whether no element is 0. It is False wherever looking would break a graph or wait for a GPU."""
    return z.is_cpu and not torch.compiler.is_compiling() and bool(AF.all(z.detach()))
