"""Scans and filters."""

import math

import torch

from .table import REAL, call, row


@row("cumsum", "cumprod")
def cumulative(d):
    x = d.tensor(d.shape(), through=lambda values: values / 2)
    return call(x, d.dim(x.dim()))


@row("prod")
def prod(d):
    x = d.tensor(d.shape(), through=lambda values: values / 2)
    return call(x) if d.chance(0.3) else call(x, d.dim(x.dim()), **d.options(keepdim=d.chance()))


def stepwise_scan(_, a, b, dim, initial=None):
    state, states = 0 if initial is None else initial, []
    for factor, term in zip(*(x.unbind(dim) for x in torch.broadcast_tensors(a, b)), strict=True):
        state = factor * state + term
        states.append(state)
    return torch.stack(states, dim)


@row("linear_scan", formula=stepwise_scan)
def linear_scan(d):
    shape = d.shape(1, may_be_empty=False)
    dim = d.dim(len(shape))
    b, a = d.tensor(shape), d.tensor(d.broadcasting_to(shape), through=lambda values: values / 4)
    others = tuple(size for i, size in enumerate(shape) if i != dim % len(shape))
    return call(a, b, dim, d.optional(d.broadcasting_to(others)))


def stepwise_filter(_, x, a, b, batching=True):
    if a.dim() == 2 and not batching:
        x = x.unsqueeze(-2)
    outputs = []
    for t in range(x.size(-1)):
        total = sum(b[..., k] * x[..., t - k] for k in range(min(b.size(-1), t + 1)))
        total = total - sum(a[..., k] * outputs[t - k] for k in range(1, min(a.size(-1), t + 1)))
        outputs.append(total / a[..., 0])
    return torch.stack(outputs, -1)


@row("lfilter", formula=stepwise_filter)
def lfilter(d):
    def stable(values):
        return torch.cat([values[..., :1] / 4 + 2, values[..., 1:] / 4], -1)

    filters = d.sizes(d.integer(0, 1), 1, 5)
    x = d.tensor((*d.batch(), *filters, d.integer(1, 20)))
    a = d.tensor((*filters, d.integer(1, 5)), through=stable, repeats=False)
    return call(x, a, d.tensor((*filters, d.integer(1, 5))), **d.options(batching=d.chance()))


def sinc_matrix(_, x, orig_freq, new_freq, lowpass_filter_width=6, rolloff=0.99, resampling_method="", beta=None):
    length = x.size(-1)
    inputs, outputs = (torch.arange(n, dtype=torch.float64) for n in (length, -(-length * new_freq // orig_freq)))
    cutoff = rolloff * min(1, new_freq / orig_freq)
    distance = cutoff * (inputs[:, None] * new_freq - outputs * orig_freq) / new_freq
    place = (distance / lowpass_filter_width).clamp(-1, 1)
    window = (place * math.pi / 2).cos() ** 2
    if resampling_method == "sinc_interp_kaiser":
        shape = torch.tensor(beta or 14.769656459379492, dtype=torch.float64)
        window = (shape * (1 - place**2).sqrt()).i0() / shape.i0()
    return x @ (cutoff * window * (place * lowpass_filter_width).sinc()).to(x.dtype)


@row("resample", formula=sinc_matrix)
def resample(d):
    rates = d.choice((44100, 48001), (16000, 8000), (2, 3), (441, 160), (1, 5), (31, 29))
    options = d.options(
        lowpass_filter_width=d.integer(1, 8),
        rolloff=d.choice(0.5, 0.95),
        resampling_method=d.choice("sinc_interp_hann", "sinc_interp_kaiser"),
        beta=d.choice(None, 5.0),
    )
    return call(d.tensor((*d.batch(), d.integer(1, 90))), *rates, **options)


def one_sided(_, x, n=None, dim=-1):
    spectrum = torch.fft.fft(x, n, dim).movedim(dim, -1)
    twice = 2 * torch.arange(spectrum.size(-1))
    gains = (twice <= spectrum.size(-1)).double() + ((twice > 0) & (twice < spectrum.size(-1)))
    return torch.fft.ifft(spectrum * gains).movedim(-1, dim)


@row("hilbert", domains=REAL, formula=one_sided)
def hilbert(d):
    x = d.tensor(d.shape(1, may_be_empty=False))
    return call(x, **d.options(n=d.integer(1, 12), dim=d.dim(x.dim())))
