"""The layer norms of [N, C, ...]. Each has a gain and a bias for every channel."""

from typing import Any

from torch import Tensor

from ... import functional
from .._real_layers import is_real_for, real_noise_for
from .._registry import register


def _samples(layer: Any) -> list[Tensor]:
    return [real_noise_for(layer, 2, layer.channel_size, 7), real_noise_for(layer, 2, layer.channel_size, 2, 3)]


def _fits(layer: Any, x: Tensor) -> bool:
    return x.dim() > 2 and x.shape[1] == layer.gamma.numel() and is_real_for(layer.gamma, x)


@register("asteroid.masknn.GlobLN", samples=_samples)
def global_norm(layer: Any, x: Tensor, EPS: float = 1e-8) -> Any:
    return functional.group_norm(x, 1, layer.gamma, layer.beta, EPS) if _fits(layer, x) else NotImplemented


@register("asteroid.masknn.FeatsGlobLN", samples=_samples)
def feature_norm(layer: Any, x: Tensor, EPS: float = 1e-8) -> Any:
    return functional.group_norm(x, x.shape[1], layer.gamma, layer.beta, EPS) if _fits(layer, x) else NotImplemented


@register("asteroid.masknn.ChanLN", samples=_samples)
def channel_norm(layer: Any, x: Tensor, EPS: float = 1e-8) -> Any:
    if not _fits(layer, x):
        return NotImplemented
    return functional.layer_norm(x.movedim(1, -1), x.shape[1], layer.gamma, layer.beta, EPS).movedim(-1, 1)
