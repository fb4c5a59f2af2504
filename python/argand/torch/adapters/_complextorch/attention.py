"""Attention. The package's `MultiheadAttention` calls one of these for its heads."""

from typing import Any

import torch
from torch import Tensor

from ... import functional as AF
from .._attention import attend_in_full
from .._noise import noise_for
from .._registry import register
from .common import kind, named, serves
from .dropout import drops_nothing, is_split_dropout
from .polar_form import phase_of, polar


def _samples(layer: Any) -> list[tuple[Tensor, ...]]:
    # The scores have a spread near 1, so that no softmax saturates.
    query = noise_for(layer, 2, 2, 3, 4) * (layer.temperature / 2)
    return [(query, noise_for(layer, 2, 2, 5, 4), noise_for(layer, 2, 2, 5, 3))]


def _fit(q: Tensor, k: Tensor, v: Tensor) -> bool:
    if not all(serves(x) and x.dim() >= 2 and x.dtype == q.dtype for x in (q, k, v)):
        return False
    return bool(q.shape[:-2] == k.shape[:-2] and q.shape[-1] == k.shape[-1] and k.shape[:-1] == v.shape[:-1])


def _attend(q: Tensor, k: Tensor, v: Tensor, scale: float, dropout: Any) -> Tensor:
    """softmax(scale Re(q k^H)) v. The fused kernel never holds all the weights, so it cannot use PyTorch's mask."""
    if dropout is None:
        return AF.scaled_dot_product_attention(q, k, v, scale=scale)
    return attend_in_full(q, k, v, scale, dropout)[0]


@register(*named("ScaledDotProductAttention"), samples=_samples)
def attention(layer: Any, q: Tensor, k: Tensor, v: Tensor) -> Any:
    """With a softmax of the real part of the scores, or with one of each part."""
    softmax, temperature, on_real_part = layer.softmax, layer.temperature, layer.softmax_on == "real"
    if not on_real_part:
        softmax = softmax.softmax if kind(softmax) == "CVSoftMax" else None
    if not _fit(q, k, v) or kind(softmax) != "Softmax" or softmax.dim != -1 or not is_split_dropout(layer.dropout):
        return NotImplemented
    if not isinstance(temperature, (int, float)) or temperature <= 0:
        return NotImplemented
    drops = not drops_nothing(layer.dropout)
    f, g = (layer.dropout.dropout_r, layer.dropout.dropout_i) if drops else (None, None)
    # A GPU draws other masks for dense weights than for the package's parts.
    if drops and not q.is_cpu:
        return NotImplemented
    first = _attend(q, k, v, 1 / temperature, f)
    if not on_real_part:
        # The imaginary part of q k^H is the real part of -i q k^H.
        return torch.add(first, _attend(q * -1j, k, v, 1 / temperature, g), alpha=1j)
    if g is not None:
        # The package also draws a mask for the imaginary parts, which are 0. Later masks depend on that.
        g(q.real.new_zeros(*q.shape[:-1], k.shape[-2]))
    return first


@register(*named("HolographicAttention"), samples=_samples)
def holographic_attention(layer: Any, q: Tensor, k: Tensor, v: Tensor) -> Any:
    """Weighs by the cosine similarity, damped by the phase of each score, and turns each value by that phase."""
    if not _fit(q, k, v) or not serves(q, layer.alpha):
        return NotImplemented
    # PyTorch's product gives a score of 0 the sign that it has in the package, and so the same phase.
    scores = q @ k.mH
    phase = phase_of(scores)
    norms = AF.norm(q, dim=-1, keepdim=True) * AF.norm(k, dim=-1).unsqueeze(-2)
    damping = (phase.abs() * -torch.nn.functional.softplus(layer.alpha)).exp()
    weights = layer.dropout(layer.softmax(scores.real / (norms + layer.eps) / layer.temperature * damping))
    return AF.matmul(polar(weights, phase), v)
