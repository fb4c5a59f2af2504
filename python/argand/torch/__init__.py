"""Argand's kernels on PyTorch's tensors, under PyTorch's autograd."""

from . import adapters, functional, nn
from ._acceleration.reporting import report
from ._acceleration.walk import accelerate, restore
from ._runtime import empty_cache, get_accuracy, set_accuracy, synchronize
from .amp import GradScaler, autocast

__all__ = [
    "GradScaler",
    "accelerate",
    "adapters",
    "autocast",
    "empty_cache",
    "functional",
    "get_accuracy",
    "nn",
    "report",
    "restore",
    "set_accuracy",
    "synchronize",
]
