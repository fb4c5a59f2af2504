"""Moving, sorting and choosing elements; grids and random tensors."""

import torch

from argand.torch import functional

from .table import REAL, call, row, squared_modulus


@row("flip")
def flip(d):
    x = d.tensor(d.shape())
    return call(x, d.dims(x.dim()) if x.dim() else ())


@row("roll")
def roll(d):
    x = d.tensor(d.shape(1))
    if d.chance(0.3):
        return call(x, d.integer(-9, 9))
    count = d.integer(1, 3)
    return call(x, d.sizes(count, -9, 9), tuple(d.dim(x.dim()) for _ in range(count)))


@row("repeat")
def repeat(d):
    x = d.tensor(d.shape(0, 3))
    counts = d.sizes(x.dim() + d.integer(1, 2) - (x.dim() > 0), 0 if d.chance(0.1) else 1, 3)
    return call(x, counts) if d.chance() else call(x, *counts)


@row("unfold")
def unfold(d):
    x = d.tensor(d.shape())
    dim = d.dim(x.dim())
    length = x.size(dim) if x.dim() else 1
    return call(x, dim, d.integer(min(length, 1), length), d.integer(1, 4))


def stably_sorted(_, x, dim=-1, descending=False):
    indices = torch.sort(squared_modulus(x) if x.is_complex() else x, dim=dim, descending=descending, stable=True)[1]
    return x.gather(dim, indices), indices


@row("sort", formula=stably_sorted)
def sort(d):
    x = d.tensor(d.shape())
    return call(x, **d.options(dim=d.dim(x.dim()), descending=d.chance()))


def first_of_sorted(function, x, k, dim=-1, largest=True):
    """PyTorch leaves the order of ties open."""
    values, indices = (result.narrow(dim, 0, k) for result in stably_sorted(function, x, dim, largest))
    assert x.is_complex() or torch.equal(values, function(x, k, dim, largest).values)
    return values, indices


@row("topk", formula=first_of_sorted)
def topk(d):
    x = d.tensor(d.shape(1))
    dim = d.dim(x.dim())
    return call(x, d.integer(0, x.size(dim)), dim, **d.options(largest=d.chance()))


@row("masked_fill")
def masked_fill(d):
    x = d.tensor(d.shape())
    value = d.number() if d.chance(0.7) else d.tensor((), is_complex=x.is_complex())
    return call(x, d.mask(d.broadcasting_to(x.shape)), value)


@row("masked_select")
def masked_select(d):
    shape = d.shape()
    return call(d.tensor(d.broadcasting_to(shape)), d.mask(d.broadcasting_to(shape)))


@row("nonzero")
def nonzero(d):
    shape = d.shape()
    x = d.mask(shape) if d.chance(0.3) else d.tensor(shape, through=lambda values: values * (values.abs() > 0.7))
    return call(x, **d.options(as_tuple=d.chance()))


@row("meshgrid")
def meshgrid(d):
    vectors = [d.tensor(d.sizes(d.chance(0.8), 1, 5), is_complex=d.is_complex) for _ in range(d.integer(1, 4))]
    return call(*([vectors] if d.chance(0.3) else vectors), **d.options(indexing=d.choice("ij", "xy")))


@row("fftfreq", "rfftfreq", domains=REAL, formula=lambda function, *args, **_: function(*args, dtype=torch.float64))
def frequencies(d):
    return call(d.integer(1, 40), *d.choice((), (0.25,), (1e-3,)), dtype=d.precision, device=d.device)


@row("one_hot", domains=REAL)
def one_hot(d):
    """With the number of classes, so that a CUDA graph can capture the call."""
    classes = d.integer(1, 9)
    return call(d.indices(d.shape(), classes), classes)


def permutation(_, n, device):
    """The random numbers are ours. PyTorch's seed must govern them."""
    order = functional.randperm(n)
    assert sorted(order.tolist()) == list(range(n))
    return order


@row("randperm", domains=REAL, formula=permutation)
def randperm(d):
    return call(d.integer(0, 200), device=d.device)


def noise(_, x, dtype, device):
    """The random numbers are ours. PyTorch's seed must govern them, and the input's values and layout must not."""
    values = functional.randn_like(torch.empty(x.shape, dtype=dtype, device=device)).cpu()
    return values.to(x.dtype)


@row("randn_like", formula=noise)
def randn_like(d):
    x = d.tensor(d.shape(), differentiable=False)
    return call(x, dtype=x.dtype, device=d.device)
