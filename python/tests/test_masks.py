"""What a mask hides has no effect, whatever it holds."""

import math

import pytest
import torch

from argand.torch import functional, nn
from support import on_device

SEEN = 3


def passes(attend, x, parameters=()):
    """The first positions of the result, and the gradients of a loss on them."""
    leaf = x.detach().requires_grad_()
    y = attend(leaf)[:, :SEEN]
    return y, torch.autograd.grad(y.abs().sum(), [leaf, *parameters])


def with_hidden(x, garbage):
    spoilt = x.clone()
    spoilt[:, SEEN:] = garbage
    return spoilt


@pytest.mark.parametrize("garbage", [math.nan, math.inf])
@pytest.mark.parametrize("dtype", [torch.float16, torch.float32, torch.complex64])
@pytest.mark.parametrize("need_weights", [False, True])
@pytest.mark.parametrize("mask", ["key_padding_mask", "attn_mask", "is_causal"])
@on_device
def test_hidden_positions_change_no_result_and_no_gradient_of_the_layer(mask, need_weights, dtype, garbage):
    layer, x = nn.MultiheadAttention(4, 2, batch_first=True, dtype=dtype), torch.randn(2, 5, 4, dtype=dtype)
    hidden = torch.arange(5) >= SEEN
    masks = {"key_padding_mask": hidden.expand(2, 5), "attn_mask": hidden.expand(5, 5), "is_causal": True}

    def attend(z):
        return layer(z, z, z, need_weights=need_weights, **{mask: masks[mask]})[0]

    spoilt = with_hidden(x, garbage)
    wanted = passes(attend, x, layer.parameters())
    torch.testing.assert_close(passes(attend, spoilt, layer.parameters()), wanted, rtol=0, atol=0)
    assert not attend(spoilt)[:, SEEN:].isfinite().any()


@on_device
def test_the_future_changes_no_result_and_no_gradient_of_the_function():
    def attend(z):
        return functional.scaled_dot_product_attention(z, z, z, is_causal=True)

    x = torch.randn(2, 5, 4)
    torch.testing.assert_close(passes(attend, with_hidden(x, math.nan)), passes(attend, x), rtol=0, atol=0)
