"""Inputs for the probe."""

import torch
from torch import Tensor, nn


def noise_for(layer: nn.Module, *shape: int) -> Tensor:
    """Complex noise in the layer's precision and on its device, with zeros of both signs and points on the axes."""
    like = next(layer.parameters(), torch.empty(0))
    parts = torch.randn(*shape, 2, dtype=torch.promote_types(like.real.dtype, torch.float32), device=like.device)
    points = parts.view(-1, 2)
    points[1::11], points[2::11], points[5::11, 0], points[8::11, 1] = 0.0, -0.0, 0.0, 0.0
    return torch.view_as_complex(parts)
