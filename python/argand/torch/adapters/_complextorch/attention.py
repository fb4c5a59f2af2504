"""Attention. The package's `MultiheadAttention` calls one of these for its heads."""

from typing import Any

import torch
from torch import Tensor

from ... import functional as AF
from .._noise import noise_for
from .._registry import register
from .common import kind, named, serves
from .dropout import drops_nothing


def _samples(layer: Any) -> list[tuple[Tensor, ...]]:
    # The scores have a spread near 1, so that no softmax saturates.
    query = noise_for(layer, 2, 2, 3, 4) * (layer.temperature / 2)
    return [(query, noise_for(layer, 2, 2, 5, 4), noise_for(layer, 2, 2, 5, 3))]


def _fit(q: Tensor, k: Tensor, v: Tensor) -> bool:
    if not all(serves(x) and x.dim() >= 2 and x.dtype == q.dtype for x in (q, k, v)):
        return False
    return q.shape[:-2] == k.shape[:-2] and q.shape[-1] == k.shape[-1] and k.shape[:-1] == v.shape[:-1]


def _is_over_keys(softmax: Any) -> bool:
    return kind(softmax) == "Softmax" and softmax.dim == -1


@register(*named("ScaledDotProductAttention"), samples=_samples)
def attention(layer: Any, q: Tensor, k: Tensor, v: Tensor) -> Any:
    softmax, temperature, on_real_part = layer.softmax, layer.temperature, layer.softmax_on == "real"
    if not _fit(q, k, v):
        return NotImplemented
    if drops_nothing(layer.dropout) and isinstance(temperature, int | float) and temperature > 0:
        if on_real_part and _is_over_keys(softmax):
            return AF.scaled_dot_product_attention(q, k, v, scale=1 / temperature)
        if not on_real_part and kind(softmax) == "CVSoftMax" and _is_over_keys(softmax.softmax):
            # Each part of the scores has its own softmax, and the imaginary part of q k^H is the real one of -i q k^H.
            # So the fused kernel serves, which never holds all the scores.
            first, second = (AF.scaled_dot_product_attention(x, k, v, scale=1 / temperature) for x in (q, q * -1j))
            return torch.add(first, second, alpha=1j)
    scores = AF.matmul(q / temperature, k.mH).contiguous()
    weights = softmax(scores.real).to(scores.dtype) if on_real_part else softmax(scores)
    return AF.matmul(layer.dropout(weights), v)


@register(*named("HolographicAttention"), samples=_samples)
def holographic_attention(layer: Any, q: Tensor, k: Tensor, v: Tensor) -> Any:
    """Weighs by the cosine similarity, damped by the phase of each score, and turns each value by that phase."""
    if not _fit(q, k, v) or not serves(q, layer.alpha):
        return NotImplemented
    # PyTorch's product gives a score of 0 the sign that it has in the package, and so the same phase.
    scores = q @ k.mH
    phase = AF.angle(scores)
    norms = AF.norm(q, dim=-1, keepdim=True) * AF.norm(k, dim=-1).unsqueeze(-2)
    damping = (phase.abs() * -torch.nn.functional.softplus(layer.alpha)).exp()
    weights = layer.dropout(layer.softmax(scores.real / (norms + layer.eps) / layer.temperature * damping))
    return AF.matmul(AF.polar(weights, phase), v)
