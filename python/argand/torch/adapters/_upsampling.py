"""Upsampling of both parts. `options` is a layer with the attributes of `torch.nn.Upsample`."""

from typing import Any

import torch
from torch import Tensor

from ._noise import noise_for
from ._real_channels import from_real_channels, to_real_channels
from ._windows import per_axis


def upsampling_samples(options: Any) -> list[Tensor]:
    listed = [len(option) for option in (options.size, options.scale_factor) if isinstance(option, (tuple, list))]
    axes = listed[0] if listed else {"linear": 1, "trilinear": 3}.get(options.mode, 2)
    # An axis must keep some of its samples.
    return [noise_for(options, 2, 2, *(3 + int(1 / factor) for factor in per_axis(options.scale_factor or 1, axes)))]


def upsample(options: Any, z: Tensor) -> Any:
    """One call of PyTorch's channels-last kernels, which it has for two and three axes."""
    factors, mode = options.scale_factor, options.mode
    if not z.is_complex() or z.dim() not in (4, 5) or z.numel() == 0:
        return NotImplemented
    # For other than whole factors, even PyTorch's own kernels disagree on the nearest sample.
    if mode == "nearest" and any(factor % 1 for factor in per_axis(factors or 1, 1)):
        return NotImplemented
    arguments = options.size, factors, mode, options.align_corners, options.recompute_scale_factor
    return from_real_channels(torch.nn.functional.interpolate(to_real_channels(z), *arguments))
