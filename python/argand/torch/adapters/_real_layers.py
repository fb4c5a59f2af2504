"""What the adapters of real layers share.

They serve only the CPU, where they were measured. On a GPU, PyTorch's real layers are the vendor's own.
"""

import torch
from torch import Tensor, nn

from .._autocast import nominal_dtype


def is_real_for(weight: Tensor, input: Tensor) -> bool:
    """Whether an input on the CPU has elements, and the weight's single or double precision."""
    is_wide = weight.dtype in (torch.float32, torch.float64)
    return is_wide and nominal_dtype(input) == weight.dtype and input.is_cpu and input.numel() > 0


def real_noise_for(layer: nn.Module, *shape: int) -> Tensor:
    """A probe's input in the layer's precision and on its device, with some zeros."""
    like = next(layer.parameters(), torch.empty(0))
    noise = torch.randn(shape, dtype=like.real.dtype, device=like.device)
    noise.view(-1)[1::11] = 0
    return noise
