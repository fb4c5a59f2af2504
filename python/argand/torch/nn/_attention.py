"""Attention."""

from typing import Any

from torch import Tensor, nn

from .. import _operators
from .._acceleration.mode import without_routing
from .._bridge import run_all
from ..functional._arguments import require_tensor, seed_for

__all__ = ["MultiheadAttention"]


class MultiheadAttention(nn.MultiheadAttention):
    """`torch.nn.MultiheadAttention`, with the real scores Re(Q K^H). `is_causal` needs no mask beside it.

    With `rotary`, each head's queries and keys pass through `rotary_embedding`.
    """

    rotary: bool = False
    rotary_base: float = 10000.0

    def __init__(self, *args: Any, rotary: bool = False, rotary_base: float = 10000.0, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.rotary, self.rotary_base = rotary, rotary_base

    @without_routing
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
        if self.bias_k is not None or self.add_zero_attn:
            raise NotImplementedError("MultiheadAttention: add_bias_kv and add_zero_attn are not supported")
        for x in (query, key, value):
            require_tensor("MultiheadAttention", x)
        seed = seed_for(self.dropout if self.training else 0, query)
        settings = self.num_heads, self.dropout, self.training, bool(self.batch_first)
        positions = bool(self.rotary), self.rotary_base
        operation = _operators.MultiheadAttention(
            *settings, *positions, bool(need_weights), bool(average_attn_weights), bool(is_causal)
        )
        # None repeats the input before it, so that the library rounds a shared input's gradient once.
        inputs = query, None if key is query else key, None if value is key else value
        weights = self.in_proj_weight, self.q_proj_weight, self.k_proj_weight, self.v_proj_weight, self.in_proj_bias
        output, *shown = run_all(
            operation, *inputs, *weights, self.out_proj.weight, self.out_proj.bias, key_padding_mask, attn_mask, seed
        )
        return output, shown[0] if shown else None
