"""What the adapters of complexPyTorch share."""

import torch
from torch import Tensor

from ..._autocast import nominal_dtype

LAYERS = "complexPyTorch.complexLayers"


def is_served(input: Tensor) -> bool:
    """The package casts its results to complex64, so other input is left to it."""
    return nominal_dtype(input) is torch.complex64
