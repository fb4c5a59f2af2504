"""The activations of the package's layers, which are functions that the layers hold."""

from typing import Any

import torch
from torch import Tensor

from ... import functional
from .._guards import is_named


def activate(function: Any, x: Tensor) -> Any:
    """Computes `function(x)`, in one of Argand's kernels where that is faster."""
    if function is torch.nn.functional.gelu and x.is_cpu and x.is_floating_point():
        return functional.gelu(x)
    if x.dtype == torch.complex64 and is_named(function, "neuralop", "CGELU"):
        return functional.cgelu(x)
    return function(x)
