"""complexPyTorch's batch norms."""

from typing import Any

import torch
from torch import Tensor

from ... import functional as AF
from .._guards import has_precision_of
from .._noise import noise_for
from .._registry import register
from .._sizes import LEAST_FOR_CHEAP
from .._split_norm import split_batch_norm, split_norm_samples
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


@register(
    f"{LAYERS}.NaiveComplexBatchNorm1d",
    f"{LAYERS}.NaiveComplexBatchNorm2d",
    samples=lambda layer: split_norm_samples(layer.bn_r),
    least_elements=LEAST_FOR_CHEAP,
)
def naive_batch_norm(layer: Any, input: Tensor) -> Any:
    return split_batch_norm(layer.bn_r, layer.bn_i, input) if is_served(input) else NotImplemented
