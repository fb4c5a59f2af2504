"""torchcvnn's norms. All whiten each channel over the batch by its unbiased covariance, even those named otherwise."""

from typing import Any

import torch
from torch import Tensor

from ... import functional as AF
from .._guards import has_precision_of
from .._noise import noise_for
from .._registry import register
from .._whitening import count_per_channel


def _obstacle(layer: Any) -> str | None:
    needs = ("weight", "bias") if hasattr(layer, "bias") else ("weight",)
    return next((f"has no {name}, which its own forward needs" for name in needs if getattr(layer, name) is None), None)


def _can_whiten(layer: Any, z: Tensor, *complex_state: Tensor | None) -> bool:
    return has_precision_of(z, real=[layer.weight], complex=complex_state) and z.numel() > 0 and layer.eps >= 0


def _unbiased(layer: Any, count: int) -> tuple[Tensor, float]:
    """The weight and the eps that turn whitening by the biased covariance V into whitening by the unbiased one."""
    # That one is V / k, and (V / k + eps)^(-1/2) = sqrt(k) (V + k eps)^(-1/2).
    k = 1 - 1 / count
    return layer.weight * k**0.5, layer.eps * k


def _has_diverged(mean: Tensor, covariance: Tensor) -> bool:
    """Whether a statistic is NaN. A compiled graph cannot branch on that, so it raises the error itself."""
    has_nan = covariance.isnan().any() | torch.view_as_real(mean).isnan().any()
    if torch.compiler.is_compiling():
        torch._assert_async(~has_nan, "batch norm: the running statistics have diverged to NaN")
        return False
    return bool(has_nan)


@register(
    "torchcvnn.nn.BatchNorm1d",
    "torchcvnn.nn.BatchNorm2d",
    samples=lambda layer: [noise_for(layer, 4, layer.num_features, 3)],
    obstacle=_obstacle,
)
def batch_norm(layer: Any, z: Tensor) -> Any:
    bias, tracks = layer.bias, layer.track_running_stats
    mean, covariance = (layer.running_mean, layer.running_var) if tracks else (None, None)
    if z.dim() < 2 or z.shape[1] != layer.num_features or not _can_whiten(layer, z, bias, mean if tracks else bias):
        return NotImplemented
    if tracks and not layer.training:
        return AF.batch_norm(z, mean, covariance, layer.weight, bias, eps=layer.eps)
    count = count_per_channel(z)
    if count < 2 or (tracks and (layer.momentum is None or not 0 <= layer.momentum <= 1)):
        return NotImplemented
    weight, eps = _unbiased(layer, count)
    if mean is None or covariance is None:
        return AF.batch_norm(z, None, None, weight, bias, True, eps=eps)
    # The package replaces its buffers, so a state dict that was taken earlier keeps its statistics.
    mean, covariance = mean.clone(), covariance.clone()
    y = AF.batch_norm(z, mean, covariance, weight, bias, True, layer.momentum, eps)
    if _has_diverged(mean, covariance):
        return NotImplemented
    layer.running_mean, layer.running_var = mean, covariance
    return y


def _row_samples(layer: Any) -> list[Tensor]:
    return [noise_for(layer, 4, 3, *layer.normalized_shape)]


def _has_rows(layer: Any, z: Tensor) -> bool:
    """The package cuts any shape into rows of the normalized size. Statistics need two of them."""
    return bool(z.numel() % layer.combined_dimensions == 0 and z.numel() > layer.combined_dimensions)


@register("torchcvnn.nn.LayerNorm", samples=_row_samples, obstacle=_obstacle)
def layer_norm(layer: Any, z: Tensor) -> Any:
    if not _can_whiten(layer, z, layer.bias) or not _has_rows(layer, z):
        return NotImplemented
    rows = z.reshape(-1, layer.combined_dimensions)
    weight, eps = _unbiased(layer, rows.shape[0])
    return AF.batch_norm(rows, None, None, weight, layer.bias, True, eps=eps).reshape(z.shape)


@register("torchcvnn.nn.RMSNorm", samples=_row_samples, obstacle=_obstacle)
def rms_norm(layer: Any, z: Tensor) -> Any:
    if not _can_whiten(layer, z) or not _has_rows(layer, z):
        return NotImplemented
    rows = z.reshape(-1, layer.combined_dimensions)
    weight, eps = _unbiased(layer, rows.shape[0])
    # The rows and their negatives have the mean 0, so their covariance is the second moment that this norm takes.
    both = AF.batch_norm(torch.cat((rows, -rows)), None, None, weight, None, True, eps=eps)
    # A view would keep the second half alive.
    return both[: rows.shape[0]].clone().reshape(z.shape)
