"""Complex channels as pairs of real ones, for real layers that treat each channel by itself."""

import torch
from torch import Tensor


def to_real_channels(z: Tensor) -> Tensor:
    """From [N, C, ...] to channels-last [N, 2C, ...], with alternating parts. For channels-last z it is a view."""
    return torch.view_as_real(z.resolve_conj().movedim(1, -1)).flatten(-2).movedim(-1, 1)


def from_real_channels(x: Tensor) -> Tensor:
    """The inverse of `to_real_channels`."""
    return torch.view_as_complex(x.movedim(1, -1).unflatten(-1, (-1, 2)).contiguous()).movedim(-1, 1)
