"""Attention and recurrences."""

from collections.abc import Sequence

from torch import Tensor

from .. import _operators
from .._bridge import run, run_all
from ._arguments import require_tensor, seed_for

__all__ = ["gru", "lstm", "scaled_dot_product_attention"]


def _repeated_heads(x: Tensor, query: Tensor) -> Tensor:
    op = "scaled_dot_product_attention"
    require_tensor(op, x)
    require_tensor(op, query)
    if x.dim() < 3 or query.dim() < 3 or x.shape[-3] == 0 or query.shape[-3] % x.shape[-3]:
        raise ValueError(
            f"{op}: with enable_gqa, the heads of the key and the value must divide the query's, but the shapes are "
            f"{list(x.shape)} and {list(query.shape)}"
        )
    return x.repeat_interleave(query.shape[-3] // x.shape[-3], -3)


def scaled_dot_product_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Tensor:
    """softmax(Re(Q K^H) scale) V. A mask and `is_causal` both apply."""
    if enable_gqa:
        key, value = _repeated_heads(key, query), _repeated_heads(value, query)
    operation = _operators.scaled_dot_product_attention(dropout_p, is_causal, scale)
    return run(operation, query, key, value, attn_mask, seed_for(dropout_p, query))


def _in_sets_of_four(
    op: str, params: Sequence[Tensor], has_biases: bool, num_layers: int, bidirectional: bool
) -> Sequence[Tensor | None]:
    """The library takes two weights and two biases, or None, for each layer and direction."""
    wanted = num_layers * (2 if bidirectional else 1) * (4 if has_biases else 2)
    if len(params) != wanted:
        raise ValueError(
            f"{op}: {num_layers} layers with has_biases={has_biases} and bidirectional={bidirectional} need {wanted} "
            f"parameters, but there are {len(params)}"
        )
    return params if has_biases else [x for i in range(0, wanted, 2) for x in (params[i], params[i + 1], None, None)]


def gru(
    input: Tensor,
    hx: Tensor | None,
    params: Sequence[Tensor],
    has_biases: bool,
    num_layers: int,
    dropout: float,
    train: bool,
    bidirectional: bool,
    batch_first: bool,
) -> tuple[Tensor, Tensor]:
    """As `torch.gru`. If anything is complex, a gate is the sigmoid of the real part, and tanh acts on each part."""
    weights = _in_sets_of_four("gru", params, has_biases, num_layers, bidirectional)
    p = dropout if train else 0.0
    output, h = run_all(_operators.gru(p, bidirectional, batch_first), input, hx, *weights, seed_for(p, input))
    return output, h


def lstm(
    input: Tensor,
    hx: Sequence[Tensor] | None,
    params: Sequence[Tensor],
    has_biases: bool,
    num_layers: int,
    dropout: float,
    train: bool,
    bidirectional: bool,
    batch_first: bool,
) -> tuple[Tensor, Tensor, Tensor]:
    """As `torch.lstm`, without projections. Complex values are treated as in `gru`."""
    weights = _in_sets_of_four("lstm", params, has_biases, num_layers, bidirectional)
    if hx is not None and (not isinstance(hx, Sequence) or len(hx) != 2):
        raise TypeError(f"lstm: the state must be a pair (h, c) or None, but is a {type(hx).__name__} of {len(hx)}")
    p = dropout if train else 0.0
    operation = _operators.lstm(p, bidirectional, batch_first)
    output, h, c = run_all(operation, input, *(hx or (None, None)), *weights, seed_for(p, input))
    return output, h, c
