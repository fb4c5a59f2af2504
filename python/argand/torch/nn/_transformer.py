"""The Transformer encoder layer."""

from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.types import Device

from .. import functional
from .._acceleration.mode import without_routing
from ._attention import MultiheadAttention
from ._dropout import Dropout
from ._linear import Linear
from ._norm import LayerNorm

__all__ = ["TransformerEncoderLayer"]


class TransformerEncoderLayer(nn.TransformerEncoderLayer):
    """`torch.nn.TransformerEncoderLayer` in every dtype. ReLU and GELU act on each part of a complex value.

    With `rotary`, each head's queries and keys pass through `rotary_embedding`. `is_causal` needs no mask beside it.
    """

    def __init__(
        self,
        d_model: int,
        nhead: int,
        dim_feedforward: int = 2048,
        dropout: float = 0.1,
        activation: str | Callable[[Tensor], Tensor] = F.relu,
        layer_norm_eps: float = 1e-5,
        batch_first: bool = False,
        norm_first: bool = False,
        bias: bool = True,
        device: Device = None,
        dtype: torch.dtype | None = None,
        *,
        rotary: bool = False,
        rotary_base: float = 10000.0,
    ) -> None:
        # PyTorch's constructor checks the arguments, and draws the parameters as it would for its own layer.
        settings = activation, layer_norm_eps, batch_first, norm_first, bias
        super().__init__(d_model, nhead, dim_feedforward, dropout, *settings, device, dtype)
        kinds: dict[type, type] = {
            nn.MultiheadAttention: MultiheadAttention,
            nn.Linear: Linear,
            nn.LayerNorm: LayerNorm,
            nn.Dropout: Dropout,
        }
        for child in self.children():
            child.__class__ = kinds.get(type(child), type(child))
        attention: Any = self.self_attn
        attention.rotary, attention.rotary_base = rotary, rotary_base
        # This keeps `torch.nn.TransformerEncoder` from passing nested tensors, which only its own kernel takes.
        self.activation_relu_or_gelu = 0

    def _activated(self, x: Tensor) -> Tensor:
        activation: Any = self.activation
        if x.is_complex() and (activation is F.relu or isinstance(activation, nn.ReLU)):
            return functional.crelu(x)
        if x.is_complex() and (activation is F.gelu or isinstance(activation, nn.GELU)):
            return functional.cgelu(x, getattr(activation, "approximate", "none"))
        result: Tensor = activation(x)
        return result

    @without_routing
    def forward(
        self,
        src: Tensor,
        src_mask: Tensor | None = None,
        src_key_padding_mask: Tensor | None = None,
        is_causal: bool = False,
    ) -> Tensor:
        # `torch.nn.TransformerEncoder` gives a boolean mask the dtype of the input, even if that is complex.
        pairs, padding = (x.real if isinstance(x, Tensor) else x for x in (src_mask, src_key_padding_mask))

        def attend(x: Tensor) -> Tensor:
            attended, _ = self.self_attn(x, x, x, padding, need_weights=False, attn_mask=pairs, is_causal=is_causal)
            result: Tensor = self.dropout1(attended)
            return result

        def feed_forward(x: Tensor) -> Tensor:
            result: Tensor = self.dropout2(self.linear2(self.dropout(self._activated(self.linear1(x)))))
            return result

        if self.norm_first:
            x = src + attend(self.norm1(src))
            return x + feed_forward(self.norm2(x))
        x = self.norm1(src + attend(src))
        output: Tensor = self.norm2(x + feed_forward(x))
        return output
