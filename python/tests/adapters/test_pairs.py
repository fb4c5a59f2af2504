"""Two real layers as one complex layer."""

from functools import partial

import pytest
import torch
from torch import nn

from argand.torch.adapters._pairs import pair_samples, run_pair

LAYERS = [
    partial(nn.Linear, 3, 4),
    partial(nn.Conv1d, 4, 6, 3, stride=2, padding=4, groups=2, padding_mode="reflect"),
    partial(nn.Conv2d, 2, 3, (3, 2), padding="same", dilation=(1, 2), bias=False, dtype=torch.float64),
    partial(nn.Conv3d, 1, 2, 2, padding=1, padding_mode="circular"),
    partial(nn.ConvTranspose1d, 4, 6, 3, groups=2, dilation=2),
    partial(nn.ConvTranspose2d, 2, 3, (5, 3), (2, 1), (2, 1), (1, 0)),
    partial(nn.ConvTranspose3d, 2, 1, 2, 2),
]


@pytest.mark.parametrize("make", LAYERS, ids=lambda make: make.func.__name__)
def test_a_pair_equals_its_four_real_calls(make):
    torch.manual_seed(0)
    f, g = make(), make()
    (batch,) = pair_samples(f, g)
    for x in (batch.clone().requires_grad_(), batch[0].clone().requires_grad_()):
        wanted = torch.complex(f(x.real) - g(x.imag), f(x.imag) + g(x.real))
        found = run_pair(f, g, x)
        sources, cotangent = [x, *f.parameters(), *g.parameters()], torch.randn_like(wanted)
        torch.testing.assert_close(found, wanted)
        torch.testing.assert_close(*(torch.autograd.grad(y, sources, cotangent) for y in (found, wanted)))


def test_what_is_no_pair_is_declined():
    f, x = nn.Conv1d(2, 2, 3), torch.randn(1, 2, 5, dtype=torch.cfloat)
    normed = nn.utils.parametrizations.spectral_norm(nn.Conv1d(2, 2, 3))
    for g in (nn.ConvTranspose1d(2, 2, 3), nn.Conv1d(2, 2, 3, padding=1), nn.Conv1d(2, 2, 3, bias=False), normed):
        assert run_pair(f, g, x) is NotImplemented
    for other in (x.real, x.cdouble(), x[:, :1], x[..., :2], x[0, 0], x[:0]):
        assert run_pair(f, f, other) is NotImplemented
