"""`abs`, `angle` and `polar`. Ours are several times as fast as PyTorch's for each element, but dearer to call."""

import torch
from torch import Tensor

from ... import functional as AF
from .._sizes import LEAST_FOR_COSTLY

# PyTorch lacks these functions for most 16-bit dtypes.
_WIDE = (torch.float32, torch.float64, torch.complex64, torch.complex128)


def _is_small(x: Tensor) -> bool:
    return x.numel() < LEAST_FOR_COSTLY and x.dtype in _WIDE


def modulus_of(z: Tensor) -> Tensor:
    return z.abs() if _is_small(z) else AF.abs(z)


def phase_of(z: Tensor) -> Tensor:
    return z.angle() if _is_small(z) else AF.angle(z)


def polar(modulus: Tensor, phase: Tensor) -> Tensor:
    """The two differ in the gradient of a modulus that is 0 or less, so the caller must not depend on that."""
    return (
        torch.polar(modulus, phase) if _is_small(phase) and modulus.dtype == phase.dtype else AF.polar(modulus, phase)
    )
