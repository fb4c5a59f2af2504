"""torchcvnn's attention, which normalises the queries and the keys, and weighs by softmax(Re(Q K^H) / sqrt(d))."""

from typing import Any

import torch
from torch import Tensor

from ... import functional as AF
from ..._autocast import nominal_dtype
from ...nn._order import call_in_any_order
from .._attention import attend_in_full
from .._noise import noise_for
from .._registry import accuracy_of, register


def _samples(layer: Any) -> list[tuple[Any, ...]]:
    lengths = [(2, length) if layer.batch_first else (length, 2) for length in (3, 4, 4)]
    inputs = [noise_for(layer, *sizes, layer.embed_dim) for sizes in lengths]
    return [(*inputs, need_weights) for need_weights in (False, True)]


def _fit(layer: Any, query: Tensor, key: Tensor, value: Tensor) -> bool:
    dtype, batch = layer.in_proj_weight.dtype, 0 if layer.batch_first else 1
    if not all(x.dim() == 3 and nominal_dtype(x) == dtype and x.numel() > 0 for x in (query, key, value)):
        return False
    alike = key.shape == value.shape and query.shape[batch] == key.shape[batch]
    return bool(dtype.is_complex and alike and query.shape[2] == key.shape[2] == layer.embed_dim)


@register("torchcvnn.nn.MultiheadAttention", samples=_samples)
def attention(
    layer: Any, query: Tensor, key: Tensor, value: Tensor, need_weights: bool = True, average_attn_weights: bool = True
) -> Any:
    dropout = layer.dropout if layer.training else 0.0
    if not _fit(layer, query, key, value) or not 0 <= dropout <= 1 or layer.out_proj is None:
        return NotImplemented
    if layer.batch_first:
        query, key, value = (x.transpose(0, 1) for x in (query, key, value))
    biases = (None,) * 3 if layer.in_proj_bias is None else layer.in_proj_bias.chunk(3)
    projections = zip((query, key, value), layer.in_proj_weight.chunk(3), biases, strict=True)
    q, k, v = (AF.linear(x, weight, bias, accuracy=accuracy_of(layer)) for x, weight, bias in projections)
    # The norms may be the user's own, so they get the package's shape and memory order, [length, batch, features].
    q, k = call_in_any_order(layer.q_norm, q.contiguous()), call_in_any_order(layer.k_norm, k.contiguous())
    length, batch, features = query.shape
    q, k, v = (x.reshape(-1, batch, layer.num_heads, layer.head_dim).permute(1, 2, 0, 3) for x in (q, k, v))

    # With the batch first, the package returns no weights even if it is asked for them.
    returns_weights = need_weights and not layer.batch_first
    if returns_weights or dropout > 0:
        heads, weights = attend_in_full(
            q, k, v, layer.head_dim**-0.5, lambda x: torch.nn.functional.dropout(x, dropout)
        )
    else:
        heads = AF.scaled_dot_product_attention(q, k, v)
    output = layer.out_proj(heads.transpose(1, 2).reshape(-1, features)).view(batch, length, features)
    if layer.batch_first:
        return output
    if not returns_weights:
        return output.transpose(0, 1)
    return output.transpose(0, 1), weights.mean(1) if average_attn_weights else weights
