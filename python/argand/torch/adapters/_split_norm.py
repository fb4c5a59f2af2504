"""A real batch norm for each part of a complex input. Together they are one of twice the channels."""

from typing import Any

import torch
from torch import Tensor, nn

from .. import functional as AF
from ._guards import has_precision_of, is_named, is_plain
from ._noise import noise_for
from ._real_channels import from_real_channels, to_real_channels
from ._whitening import count_per_channel

_RANKS = ((nn.BatchNorm1d, (2, 3)), (nn.BatchNorm2d, (4,)), (nn.BatchNorm3d, (5,)))


def batch_norm_ranks(norm: nn.Module) -> tuple[int, ...]:
    """The ranks of the inputs that a real batch norm accepts, and none for any other layer."""
    if is_named(norm, "asteroid", "BatchNorm"):
        return 2, 3, 4
    return next((ranks for kind, ranks in _RANKS if is_plain(norm, kind)), ())


def split_norm_samples(norm: Any) -> list[Tensor]:
    """Channels-last."""
    ranks = batch_norm_ranks(norm)
    return [noise_for(norm, 8, *[2] * (rank - 2), norm.num_features).movedim(-1, 1) for rank in ranks[-1:]]


def _options(norm: Any) -> tuple[Any, ...]:
    return type(norm), norm.num_features, norm.eps, norm.momentum, norm.training, norm.track_running_stats


def _interleaved(real: Tensor | None, imaginary: Tensor | None) -> Tensor | None:
    return None if real is None or imaginary is None else torch.stack((real, imaginary), 1).flatten()


def split_batch_norm(f: Any, g: Any, z: Tensor) -> Any:
    """f(Re z) + i g(Im z), or NotImplemented. It gains only where the channels are last, and need no copy."""
    if z.dim() not in batch_norm_ranks(f) or f is g or type(f) is not type(g) or _options(f) != _options(g):
        return NotImplemented
    pairs = [(f.running_mean, g.running_mean), (f.running_var, g.running_var), (f.weight, g.weight), (f.bias, g.bias)]
    if not has_precision_of(z, real=[x for a, b in pairs if a is not None or b is not None for x in (a, b)]):
        return NotImplemented
    tracks = f.running_mean is not None
    if tracks != f.track_running_stats or f.momentum is None or not 0 <= f.momentum <= 1 or f.eps <= 0:
        return NotImplemented
    if z.shape[1] != f.num_features or z.stride(1) != 1 or count_per_channel(z) < 2:
        return NotImplemented
    mean, variance, weight, bias = (_interleaved(a, b) for a, b in pairs)
    y = AF.batch_norm(to_real_channels(z), mean, variance, weight, bias, f.training or not tracks, f.momentum, f.eps)
    if f.training and mean is not None and variance is not None:
        for part, norm in enumerate((f, g)):
            norm.running_mean.copy_(mean[part::2])
            norm.running_var.copy_(variance[part::2])
            norm.num_batches_tracked.add_(1)
    return from_real_channels(y)
