"""Attention."""

import math
from collections.abc import Callable

import torch
from torch import Tensor, nn

from .. import functional
from ..functional._sequence import attention_weights, masked_average, masked_projection
from ._casting import widened


def _additive(name: str, mask: Tensor, shapes: list[tuple[int, ...]], dtype: torch.dtype) -> Tensor:
    if mask.shape not in shapes:
        wanted = " or ".join(str(list(shape)) for shape in shapes)
        raise ValueError(f"MultiheadAttention: {name} must have the shape {wanted}, but has {list(mask.shape)}")
    if mask.dtype == torch.bool:
        return torch.zeros_like(mask, dtype=dtype).masked_fill_(mask, -math.inf)
    if not mask.is_floating_point():
        raise TypeError(f"MultiheadAttention: {name} must be boolean, or real and floating, not {mask.dtype}")
    return mask


class MultiheadAttention(nn.MultiheadAttention):
    """`torch.nn.MultiheadAttention`, with the real scores Re(Q K^H). `is_causal` needs no mask beside it."""

    def _check_inputs(self, query: Tensor, key: Tensor, value: Tensor) -> None:
        if self.bias_k is not None or self.add_zero_attn:
            raise NotImplementedError("MultiheadAttention: add_bias_kv and add_zero_attn are not supported")
        if not 0 <= self.dropout <= 1:
            raise ValueError(f"MultiheadAttention: the dropout must lie in [0, 1], but is {self.dropout}")
        rank, batch = query.dim(), 0 if self.batch_first else 1
        is_alike = rank in (2, 3) and key.dim() == rank and key.shape[:-1] == value.shape[:-1]
        if not is_alike or (rank == 3 and query.size(batch) != key.size(batch)):
            query_layout, layout = ("[N, L, E]", "[N, S, E]") if self.batch_first else ("[L, N, E]", "[S, N, E]")
            raise ValueError(
                f"MultiheadAttention: the query must be {query_layout} and the key and value {layout}, or all lack N, "
                f"but they are {list(query.shape)}, {list(key.shape)} and {list(value.shape)}"
            )

    def _heads(self, project: Callable[..., Tensor], *inputs: Tensor) -> list[Tensor]:
        """The projections of the query, key and value, as [N, heads, length, features of a head] or without N."""
        packed, packed_bias = self.in_proj_weight, self.in_proj_bias
        weights = (self.q_proj_weight, self.k_proj_weight, self.v_proj_weight) if packed is None else packed.chunk(3)
        biases = (None, None, None) if packed_bias is None else packed_bias.chunk(3)
        length_dim = 1 if self.batch_first and inputs[0].dim() == 3 else 0
        projections = map(project, inputs, weights, biases)
        return [x.unflatten(-1, (self.num_heads, self.head_dim)).movedim(length_dim, -2) for x in projections]

    def _offsets(
        self, queries: Tensor, keys: Tensor, attn_mask: Tensor | None, key_padding_mask: Tensor | None
    ) -> Tensor | None:
        """Both masks as one that is added to the scores."""
        heads, scores = queries.shape[:-2], (queries.size(-2), keys.size(-2))
        dtype = widened(queries.dtype).to_real()
        offsets = None
        if attn_mask is not None:
            offsets = _additive("attn_mask", attn_mask, [scores, (heads.numel(), *scores)], dtype)
            offsets = offsets if offsets.dim() == 2 else offsets.unflatten(0, heads)
        if key_padding_mask is not None:
            padding = _additive("key_padding_mask", key_padding_mask, [(*heads[:-1], scores[1])], dtype)
            offsets = padding[..., None, None, :] if offsets is None else offsets + padding[..., None, None, :]
        return offsets

    def forward(
        self,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        key_padding_mask: Tensor | None = None,
        need_weights: bool = True,
        attn_mask: Tensor | None = None,
        average_attn_weights: bool = True,
        is_causal: bool = False,
    ) -> tuple[Tensor, Tensor | None]:
        self._check_inputs(query, key, value)
        is_masked = is_causal or attn_mask is not None or key_padding_mask is not None
        project: Callable[..., Tensor] = masked_projection if is_masked else functional.linear
        queries, keys, values = self._heads(project, query, key, value)
        offsets = self._offsets(queries, keys, attn_mask, key_padding_mask)
        dropout = self.dropout if self.training else 0.0
        shown = None
        if need_weights:
            weights = attention_weights(queries, keys, offsets, dropout, is_causal)
            attended = (masked_average if is_masked else functional.matmul)(weights, values).to(values.dtype)
            shown = (weights.mean(-3) if average_attn_weights else weights).to(attended.dtype.to_real())
        else:
            attended = functional.scaled_dot_product_attention(queries, keys, values, offsets, dropout, is_causal)
        merged = attended.movedim(-2, 1 if self.batch_first and query.dim() == 3 else 0).flatten(-2)
        return project(merged, self.out_proj.weight, self.out_proj.bias), shown
