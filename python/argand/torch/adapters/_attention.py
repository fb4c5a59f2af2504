"""Attention that holds all its weights, to return them or to drop some by PyTorch's mask."""

from collections.abc import Callable

import torch
from torch import Tensor


def attend_in_full(
    q: Tensor, k: Tensor, v: Tensor, scale: float, dropout: Callable[[Tensor], Tensor]
) -> tuple[Tensor, Tensor]:
    """Returns W v and the real weights W = dropout(softmax(scale Re(q k^H)))."""
    # Re(q conj(k)) is the dot product of the parts, and the weights are real, so both products are real ones.
    q, k, v = (torch.view_as_real(x.resolve_conj()).flatten(-2) for x in (q * scale, k, v))
    # `torch.autocast` would round them, though not the complex products that they stand for.
    with torch.autocast(q.device.type, enabled=False):
        weights = dropout((q @ k.mT).softmax(-1))
        return torch.view_as_complex((weights @ v).unflatten(-1, (-1, 2))), weights
