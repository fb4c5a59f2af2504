"""`FNOBlocks`. Its children have adapters of their own, so the gain here is in the activations between them."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from ... import functional
from ..._autocast import nominal_dtype
from .._guards import is_named, overridden
from .._noise import noise_for
from .._real_layers import real_noise_for
from .._registry import register
from .._sizes import LEAST_FOR_COSTLY
from .activations import activate


def _samples(layer: Any) -> list[Any]:
    """The first block and the last, which has no activations."""
    noise = noise_for if layer.complex_data else real_noise_for
    x = noise(layer, 2, layer.in_channels, *[6] * layer.n_dim)
    return [(x, index) for index in sorted({0, layer.n_layers - 1})]


def _obstacle(layer: Any) -> str | None:
    if any(is_named(child, "neuralop", "AdaIN") for child in layer.modules()):
        return "has norms that cannot be probed without their embedding"
    if not layer.complex_data and layer.non_linearity is not torch.nn.functional.gelu:
        return "has an activation that is no faster in Argand"
    return overridden(layer, "FNOBlocks", "forward_with_preactivation", "forward_with_postactivation")


def _normalize(layer: Any, index: int, which: int, x: Tensor) -> Any:
    return x if layer.norm is None else layer.norm[layer.n_norms * index + which](x)


def _skip(layer: Any, skips: Any, index: int, x: Tensor, output_shape: Sequence[int] | None) -> Any:
    return None if skips is None else layer.convs[index].transform(skips[index](x), output_shape=output_shape)


@register("neuralop.layers.FNOBlocks", samples=_samples, obstacle=_obstacle, least_elements=LEAST_FOR_COSTLY)
def fno_block(layer: Any, x: Tensor, index: int = 0, output_shape: Sequence[int] | None = None) -> Any:
    if nominal_dtype(x) != (torch.complex64 if layer.complex_data else torch.float32):
        return NotImplemented
    function, is_inner = layer.non_linearity, index < layer.n_layers - 1
    if layer.preactivation:
        x = _normalize(layer, index, 0, activate(function, x))
    around_filter = _skip(layer, layer.fno_skips, index, x, output_shape)
    around_mlp = _skip(layer, layer.channel_mlp_skips, index, x, output_shape) if layer.use_channel_mlp else None
    if layer.stabilizer == "tanh":
        x = functional.ctanh(x) if layer.complex_data else torch.tanh(x)

    x = layer.convs[index](x, output_shape=output_shape)
    if not layer.preactivation:
        x = _normalize(layer, index, 0, x)
    if around_filter is not None:
        x = x + around_filter
    if is_inner:
        x = activate(function, x)
    if layer.preactivation:
        x = _normalize(layer, index, 1, x)

    if layer.use_channel_mlp:
        x = layer.channel_mlp[index](x)
    if around_mlp is not None:
        x = x + around_mlp
    if layer.preactivation:
        return x
    x = _normalize(layer, index, 1, x)
    return activate(function, x) if is_inner else x
