"""Dropout of whole channels with PyTorch's own masks."""

import torch
from torch import Tensor


def channel_mask(z: Tensor, p: float) -> Tensor:
    """The factors [N, C, 1, 1] that `dropout2d` would draw for these images, since it draws one for each channel."""
    ones = torch.ones(*z.shape[:2], 1, 1, dtype=torch.float32, device=z.device)
    return torch.nn.functional.dropout2d(ones, p)
