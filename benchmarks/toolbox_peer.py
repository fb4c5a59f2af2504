"""The toolbox's rows in PyTorch, and their operands. toolbox_functions.cpp has the same functions in Argand."""

import math
from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional

from rows import Row


def operands_for(row: Row) -> list[Tensor]:
    """Normal noise, made well conditioned or stable where the operation needs that."""
    first, *others = (torch.randn(shape, dtype=getattr(torch, row.numpy_dtype)) for shape in row.shapes)
    size = first.size(-1)
    if row.op == "solve":
        # A matrix near a random unitary one still needs its rows swapped.
        first = torch.linalg.qr(first).Q + 0.2 * torch.randn_like(first) / math.sqrt(size)
    elif row.op in ("cholesky", "eigh"):
        first = first @ first.mH / size + torch.eye(size) if row.op == "cholesky" else first + first.mH
    elif row.op == "linear_scan":
        first = first.sgn() * (0.9 + 0.099 * torch.rand(first.shape))
    elif row.op == "lfilter":
        # The other coefficients add up to far less than the first, which keeps the poles inside the unit circle.
        others[0] = torch.cat([torch.ones(1), 0.5 * others[0][1:] / others[0][1:].abs().sum()])
    elif row.op in ("gru", "lstm"):
        others = [weight / math.sqrt(3 * others[1].size(1)) for weight in others]
    return [operand.contiguous() for operand in (first, *others)]


# These two multiply each vector by its value and by a factor that cancels its arbitrary phase.
def eigh(a: Tensor) -> Tensor:
    values, vectors = torch.linalg.eigh(a)
    return vectors * (values * vectors[0].conj())


def svd(a: Tensor) -> Tensor:
    left, values, right = torch.linalg.svd(a)
    return left * (values * right[:, 0])


def doubling_scan(a: Tensor, b: Tensor) -> Tensor:
    """The scan of Hillis and Steele, along the last dimension."""
    length = b.size(-1)
    for shift in (1 << level for level in range((length - 1).bit_length())):
        b = torch.cat([b[..., :shift], torch.addcmul(b[..., shift:], a[..., shift:], b[..., :-shift])], -1)
        if 2 * shift < length:
            a = torch.cat([a[..., :shift], a[..., shift:] * a[..., :-shift]], -1)
    return b


def lfilter(x: Tensor, a: Tensor, b: Tensor) -> Tensor:
    """Through the frequency response, for a filter whose impulse response is much shorter than the signal."""
    spectrum = partial(torch.fft.fft, n=2 * x.size(-1))
    y: Tensor = torch.fft.ifft(spectrum(x) * spectrum(b) / spectrum(a))[..., : x.size(-1)]
    return y


def split_tanh(z: Tensor) -> Tensor:
    return torch.view_as_complex(torch.view_as_real(z).tanh())


def recurrent(kind: str, x: Tensor, *weights: Tensor) -> Tensor:
    """PyTorch's own layer if real. It has no complex one, so that is a loop over the steps."""
    weight_ih, weight_hh, bias_ih, bias_hh = weights
    h = c = x.new_zeros(x.size(1), weight_hh.size(1))
    if not x.is_complex():
        state = h[None] if kind == "gru" else (h[None], c[None])
        output: Tensor = getattr(torch, kind)(x, state, weights, True, 1, 0.0, True, False, False)[0]
        return output
    outputs = []
    for projected in functional.linear(x, weight_ih, bias_ih).unbind():
        hidden = functional.linear(h, weight_hh, bias_hh)
        if kind == "gru":
            (xr, xz, xn), (hr, hz, hn) = projected.chunk(3, 1), hidden.chunk(3, 1)
            n = split_tanh(xn + (xr + hr).real.sigmoid() * hn)
            h = n + (xz + hz).real.sigmoid() * (h - n)
        else:
            i, f, g, o = (projected + hidden).chunk(4, 1)
            c = f.real.sigmoid() * c + i.real.sigmoid() * split_tanh(g)
            h = o.real.sigmoid() * split_tanh(c)
        outputs.append(h)
    return torch.stack(outputs)


def attention(query: Tensor, key: Tensor, value: Tensor) -> Tensor:
    """PyTorch's fused kernel on the real views."""
    parts = (torch.view_as_real(z).flatten(-2) for z in (query, key, value))
    result = functional.scaled_dot_product_attention(*parts, scale=query.size(-1) ** -0.5)
    return torch.view_as_complex(result.unflatten(-1, (-1, 2)))


FUNCTIONS: dict[str, Callable[..., Tensor]] = {
    "matmul": torch.matmul,
    "solve": torch.linalg.solve,
    "cholesky": torch.linalg.cholesky,
    "eigh": eigh,
    "svd": svd,
    "linear_scan": doubling_scan,
    "lfilter": lfilter,
    "gru": partial(recurrent, "gru"),
    "lstm": partial(recurrent, "lstm"),
    "attention": attention,
    "mean": lambda x: x.mean(-1),
}
