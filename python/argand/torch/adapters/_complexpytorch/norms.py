"""complexPyTorch's batch norms."""

from typing import Any

import torch
from torch import Tensor, nn

from ... import functional as AF
from .._guards import has_precision_of, is_plain
from .._noise import noise_for
from .._real_channels import from_real_channels, to_real_channels
from .._registry import register
from .._whitening import count_per_channel, whiten_and_measure
from .common import LAYERS, is_served


def _matrices(entries: Tensor) -> Tensor:
    """The package keeps a symmetric 2x2 matrix as its diagonal, followed by the entry beside it."""
    rr, ii, ri = entries.unbind(1)
    return torch.stack((rr, ri, ri, ii), 1).view(-1, 2, 2)


def _track(layer: Any, mean: Tensor, covariance: Tensor, count: int) -> None:
    layer.num_batches_tracked.add_(1)
    momentum = 1 / layer.num_batches_tracked.float() if layer.momentum is None else layer.momentum
    # The package replaces its mean, and updates its covariance in place.
    layer.running_mean = momentum * mean + (1 - momentum) * layer.running_mean
    # It adds eps to the biased variances, and then removes their bias.
    variances = covariance.diagonal(0, 1, 2) + layer.eps * count / (count - 1)
    layer.running_covar.detach().lerp_(torch.cat((variances, covariance[:, 0, 1:]), 1), momentum)


def _batch_norm(layer: Any, input: Tensor, rank: int) -> Any:
    if not is_served(input) or input.dim() != rank or input.shape[1] != layer.num_features or input.numel() == 0:
        return NotImplemented
    tracks = layer.track_running_stats
    real = ([layer.weight, layer.bias] if layer.affine else []) + ([layer.running_covar] if tracks else [])
    if not has_precision_of(input, real=real, complex=[layer.running_mean] if tracks else []):
        return NotImplemented
    measures, count = layer.training or not tracks, count_per_channel(input)
    if layer.eps < 0 or (measures and count < 2):
        return NotImplemented
    weight = _matrices(layer.weight) if layer.affine else None
    bias = torch.complex(*layer.bias.unbind(1)) if layer.affine else None
    if not measures:
        covariance = _matrices(layer.running_covar.detach())
        return AF.batch_norm(input, layer.running_mean, covariance, weight, bias, eps=layer.eps)
    y, mean, covariance = whiten_and_measure(input, weight, bias, layer.eps)
    if tracks:
        _track(layer, mean, covariance, count)
    return y


@register(f"{LAYERS}.ComplexBatchNorm1d", samples=lambda layer: [noise_for(layer, 12, layer.num_features)])
def batch_norm1d(layer: Any, input: Tensor) -> Any:
    return _batch_norm(layer, input, 2)


@register(f"{LAYERS}.ComplexBatchNorm2d", samples=lambda layer: [noise_for(layer, 2, layer.num_features, 2, 3)])
def batch_norm2d(layer: Any, input: Tensor) -> Any:
    return _batch_norm(layer, input, 4)


def _options(norm: Any) -> tuple[Any, ...]:
    return norm.num_features, norm.eps, norm.momentum, norm.training, norm.track_running_stats


def _interleaved(real: Tensor | None, imaginary: Tensor | None) -> Tensor | None:
    return None if real is None or imaginary is None else torch.stack((real, imaginary), 1).flatten()


def _naive_samples(layer: Any) -> list[Tensor]:
    positions = (3,) if isinstance(layer.bn_r, nn.BatchNorm1d) else (2, 3)
    return [noise_for(layer, 4, layer.bn_r.num_features, *positions)]


@register(f"{LAYERS}.NaiveComplexBatchNorm1d", f"{LAYERS}.NaiveComplexBatchNorm2d", samples=_naive_samples)
def naive_batch_norm(layer: Any, input: Tensor) -> Any:
    """A real batch norm for each part, which together are one of twice the channels."""
    f, g = layer.bn_r, layer.bn_i
    ranks = (2, 3) if is_plain(f, nn.BatchNorm1d) else (4,) if is_plain(f, nn.BatchNorm2d) else ()
    if not is_served(input) or input.dim() not in ranks or type(g) is not type(f) or _options(f) != _options(g):
        return NotImplemented
    pairs = [(f.running_mean, g.running_mean), (f.running_var, g.running_var), (f.weight, g.weight), (f.bias, g.bias)]
    if not has_precision_of(input, real=[x for a, b in pairs if a is not None or b is not None for x in (a, b)]):
        return NotImplemented
    tracks = f.running_mean is not None
    if tracks != f.track_running_stats or f.momentum is None or not 0 <= f.momentum <= 1 or f.eps <= 0:
        return NotImplemented
    if input.shape[1] != f.num_features or count_per_channel(input) < 2:
        return NotImplemented
    mean, variance, weight, bias = (_interleaved(a, b) for a, b in pairs)
    y = AF.batch_norm(
        to_real_channels(input), mean, variance, weight, bias, f.training or not tracks, f.momentum, f.eps
    )
    if f.training and mean is not None and variance is not None:
        for part, norm in enumerate((f, g)):
            norm.running_mean.copy_(mean[part::2])
            norm.running_var.copy_(variance[part::2])
            norm.num_batches_tracked.add_(1)
    return from_real_channels(y)
