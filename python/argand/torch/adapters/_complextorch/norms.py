"""Norms. Weights are real [2, 2, ...] and biases real [2, ...], with the parts first."""

import math
from typing import Any

import torch
from torch import Tensor

from ... import functional as AF
from .._noise import noise_for
from .._registry import register
from .._sizes import LEAST_FOR_CHEAP
from .._split_norm import split_batch_norm, split_norm_samples
from .._whitening import affine, count_per_channel, whiten_and_measure, whiten_features
from .common import in_each_rank, kind, named, rank_of, serves
from .polar_form import modulus_of

_RANKS = {1: (2, 3), 2: (4,), 3: (5,)}


def _matrices(weight: Tensor | None) -> Any:
    return None if weight is None else weight.flatten(2).permute(2, 0, 1)


def _numbers(parts: Tensor | None) -> Tensor | None:
    return None if parts is None else torch.complex(*parts.flatten(1).unbind())


def _can_whiten(layer: Any, z: Tensor) -> bool:
    return serves(z, layer.weight, layer.bias) and layer.eps >= 0 and (layer.weight is None) == (layer.bias is None)


def _batch_samples(layer: Any) -> list[Tensor]:
    return [noise_for(layer, 8, layer.num_features, *[2] * rank_of(layer))]


def _is_batch(layer: Any, z: Tensor) -> bool:
    return z.dim() in _RANKS[rank_of(layer)] and z.shape[1] == layer.num_features


def _track(layer: Any, mean: Tensor, unbiased: Tensor, count: int) -> None:
    """The package tracks the biased covariance, with eps already added."""
    layer.num_batches_tracked.add_(1)
    momentum = 1 / layer.num_batches_tracked.to(unbiased.dtype) if layer.momentum is None else layer.momentum
    covariance = unbiased * (1 - 1 / count)
    covariance.diagonal(0, 1, 2).add_(layer.eps)
    layer.running_mean.lerp_(torch.view_as_real(mean).t(), momentum)
    layer.running_var.lerp_(covariance.permute(1, 2, 0), momentum)


@register(*named(*in_each_rank("BatchNorm")), samples=_batch_samples)
def batch_norm(layer: Any, input: Tensor) -> Any:
    mean, covariance, tracks = layer.running_mean, layer.running_var, layer.track_running_stats
    if not _can_whiten(layer, input) or not _is_batch(layer, input) or not serves(input, mean, covariance):
        return NotImplemented
    if tracks != (mean is not None):
        return NotImplemented
    weight, bias = _matrices(layer.weight), _numbers(layer.bias)
    if tracks and not layer.training:
        # The backward pass reads the covariance, which a call in training may overwrite before then.
        return AF.batch_norm(input, _numbers(mean), _matrices(covariance).clone(), weight, bias, eps=0.0)
    count = count_per_channel(input)
    # The package cannot track a single channel.
    if count < 2 or (tracks and layer.num_features == 1):
        return NotImplemented
    if not tracks:
        return AF.batch_norm(input, None, None, weight, bias, True, eps=layer.eps)
    y, mean, covariance = whiten_and_measure(input, weight, bias, layer.eps)
    _track(layer, mean, covariance, count)
    return y


@register(
    *named("NaiveBatchNorm1d", "NaiveBatchNorm2d"),
    samples=lambda layer: split_norm_samples(layer.bn_r),
    least_elements=LEAST_FOR_CHEAP,
)
def naive_batch_norm(layer: Any, input: Tensor) -> Any:
    return split_batch_norm(layer.bn_r, layer.bn_i, input)


@register(
    *named(*in_each_rank("MagBatchNorm")),
    samples=lambda layer: [z + 0.1 for z in _batch_samples(layer)],
    least_elements=LEAST_FOR_CHEAP,
)
def modulus_batch_norm(layer: Any, input: Tensor) -> Any:
    if not serves(input) or kind(layer.bn) != f"BatchNorm{rank_of(layer)}d":
        return NotImplemented
    modulus = modulus_of(input)
    return input * (layer.bn(modulus) / (modulus + layer.eps))


@register(*named("GroupNorm"), samples=lambda layer: [noise_for(layer, 2, layer.num_channels, 3, 3)])
def group_norm(layer: Any, input: Tensor) -> Any:
    if not _can_whiten(layer, input) or input.dim() < 2 or input.shape[1] != layer.num_channels:
        return NotImplemented
    group = math.prod(input.shape[1:]) // layer.num_groups
    if group < 2:
        return NotImplemented
    y = whiten_features(input, group, None, None, layer.eps)
    return affine(y, _matrices(layer.weight), _numbers(layer.bias)) if layer.affine else y


def _feature_samples(layer: Any) -> list[Tensor]:
    return [noise_for(layer, 3, *layer.normalized_shape)]


def _features(layer: Any, z: Tensor) -> int:
    """How many values share their statistics, or 0 if z does not end in the normalized shape."""
    shape = tuple(layer.normalized_shape)
    return math.prod(shape) if tuple(z.shape[-len(shape) :]) == shape else 0


@register(*named("LayerNorm"), samples=_feature_samples)
def layer_norm(layer: Any, input: Tensor) -> Any:
    if not _can_whiten(layer, input) or input.dim() < 2 or (features := _features(layer, input)) < 2:
        return NotImplemented
    return whiten_features(input, features, _matrices(layer.weight), _numbers(layer.bias), layer.eps)


@register(*named("RMSNorm"), samples=_feature_samples)
def rms_norm(layer: Any, input: Tensor) -> Any:
    if not serves(input, layer.weight) or layer.eps < 0 or not (features := _features(layer, input)):
        return NotImplemented
    y = AF.rms_norm(input, layer.normalized_shape, eps=layer.eps)
    if not layer.elementwise_affine:
        return y
    return affine(y.reshape(-1, features), _matrices(layer.weight), None).reshape(input.shape)
