"""What several routes ask about their operands."""

import cmath

import torch
from torch import Tensor
from torch.nn import Parameter

from ..._autocast import nominal_dtype


def are_complex_alike(first: Tensor, *others: Tensor | None) -> bool:
    """Whether the tensors have one complex dtype, as PyTorch's products demand, and none is empty."""
    for x in others:
        if x is not None and (x.numel() == 0 or (x.dtype != first.dtype and nominal_dtype(x) != nominal_dtype(first))):
            return False
    return bool(first.is_complex() and first.numel() > 0)


def is_16_bit_complex(x: Tensor) -> bool:
    return bool(x.is_complex() and x.element_size() == 4)


def needs_gradient(x: Tensor) -> bool:
    return bool(x.requires_grad and torch.is_grad_enabled())


def _is_parameter(x: Tensor) -> bool:
    return isinstance(x, Parameter) or isinstance(x._base, Parameter)


def safe_to_overwrite(*operands: Tensor, but_parameters: bool = False) -> list[Tensor]:
    """Copies of operands that our gradient reads and PyTorch's does not, so that the model may still write to them.

    torch.compile turns writes into copies by itself. A product spares its parameters, since a recurrent model would
    hold a copy of its weights for each step.
    """
    if not any(needs_gradient(x) for x in operands) or torch.compiler.is_dynamo_compiling():
        return list(operands)
    return [x if but_parameters and _is_parameter(x) else x.clone() for x in operands]


def is_finite(x: Tensor) -> bool:
    """By the sum, which is many times as fast as `isfinite`. If only the sum overflows, the answer is a harmless no."""
    return cmath.isfinite(x.detach().sum().item())
