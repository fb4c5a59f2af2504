"""Element-wise functions, activations and reductions."""

import math

import torch
from torch.nn import functional as F

from argand.torch import functional

from .table import (
    ACTIVATIONS,
    BOTH,
    COMPLEX,
    REAL,
    call,
    in_pytorch,
    is_complex,
    part_by_part,
    promoted,
    row,
    squared_modulus,
)


@row("neg", "exp", "conj", "abs", "angle", "sgn", "logical_not")
def unary(d):
    return call(d.tensor(d.shape()))


@row("log", "sqrt")
def with_a_branch_cut(d):
    return call(d.nonzero(d.shape()) if d.is_complex else d.positive(d.shape()))


def pair(d, first, second):
    shape = d.shape()
    x = first(d.broadcasting_to(shape))
    return x, second(d.broadcasting_to(shape), precision=d.another_precision())


@row("add", "sub")
def sum_of_two(d):
    return call(*binary(d).args, **d.options(alpha=d.number()))


@row("mul", "div", "eq", "ne")
def binary(d):
    if d.chance(0.2):
        return call(d.tensor(d.shape()), d.number())
    return call(*pair(d, d.tensor, d.nonzero if d.name == "div" else d.tensor))


@row("lt", "le", "gt", "ge", domains=REAL)
def ordering(d):
    return binary(d)


@row("logical_and", "logical_or")
def logical(d):
    shape = d.shape()
    return call(*(d.choice(d.mask, d.tensor)(d.broadcasting_to(shape)) for _ in range(2)))


@row("pow")
def power(d):
    base = d.nonzero if d.is_complex else d.positive
    kind = d.choice("tensors", "whole exponent", "any exponent", "constant base")
    if kind == "tensors":
        return call(*pair(d, base, d.tensor))
    if kind == "whole exponent":
        return call(d.tensor(d.shape()), d.choice(0, 1, 2, 2.0, 3, 5))
    return call(base(d.shape()), d.number()) if kind == "any exponent" else call(d.choice(0.5, 2), d.tensor(d.shape()))


@row("complex", "polar", domains=REAL)
def from_two_parts(d):
    shape = d.shape()
    return call(
        (d.positive if d.name == "polar" else d.real)(d.broadcasting_to(shape)), d.real(d.broadcasting_to(shape))
    )


@row("where", formula=promoted)
def where(d):
    shape = d.shape()
    condition, x = d.mask(d.broadcasting_to(shape)), d.tensor(d.broadcasting_to(shape))
    other = d.tensor(d.broadcasting_to(shape), precision=d.another_precision()) if d.chance(0.8) else d.number()
    return call(condition, *d.choice((x, other), (other, x)))


def clamp_favours_its_input():
    """Older releases of PyTorch give a value that lies on a bound the whole gradient. Ours follows the recent ones."""
    x = torch.zeros((), requires_grad=True)
    return bool(torch.autograd.grad(x.clamp(min=0), x)[0])


def clamp_as_in_recent_releases(_, x, min=None, max=None):
    if not torch.is_tensor(max if min is None else min):
        x = x if min is None else x.where(x > min, min)
        return x if max is None else x.where(x < max, max)
    if min is None or max is None:
        return torch.minimum(x, max) if min is None else torch.maximum(x, min)
    y = torch.minimum(torch.maximum(x, min), max)
    return y.where(min != max, torch.where(x < min, min, torch.where(x > max, max, x)))


@row("clamp", domains=REAL, formula=clamp_as_in_recent_releases if clamp_favours_its_input() else None)
def clamp(d):
    x = d.real(d.shape())
    bound = d.choice(lambda: d.choice(-1, -0.5, 0, 0.5), lambda: d.real(d.broadcasting_to(x.shape)))
    return call(x, **{name: bound() for name in d.choice(["min"], ["max"], ["min", "max"])})


def by_parts(name, x, *args, **kwargs):
    return part_by_part(in_pytorch(name.removeprefix("c").removeprefix("split_")), x, *args, **kwargs)


def channel_values(d, x):
    return d.real((x.size(1) if x.dim() > 1 and x.size(1) and d.chance(0.7) else 1,))


# Values for the options of activations. Any other real option gets positive ones.
OPTION_VALUES = {"negative_slope": (-0.5, 0, 0.2, 2), "beta": (-1, 0.5, 2), "threshold": (0.3, 1.7, 20)}


def option_value(d, option):
    if option["name"] in OPTION_VALUES:
        return d.choice(*OPTION_VALUES[option["name"]])
    return d.choice(*{"real": (0.3, 1, 1.7), "flag": (False, True), "choice": option["choices"]}[option["kind"]])


def activation(d):
    x, parameters = d.tensor(d.shape()), ACTIVATIONS[d.name]["parameters"][1:]
    options = d.options(**{p["name"]: option_value(d, p) for p in parameters if not p["is_operand"]})
    return call(x, *(channel_values(d, x) for p in parameters if p["is_operand"]), **options)


# The table of functions gives these rows. An activation by modulus or phase needs a formula, and so has its own below.
for name, entry in ACTIVATIONS.items():
    if entry["domain"] != "modulus_or_phase":
        formula = by_parts if entry["domain"] == "part_by_part" else None
        row(name, domains=REAL if entry["domain"] == "real" else BOTH, formula=formula)(activation)


@row("softmax", "log_softmax", domains=REAL)
def softmax(d):
    x = d.real(d.shape(), through=lambda values: values * d.choice(1, 30))
    return call(x, dim=d.dim(x.dim()))


def modrelu(_, z, bias):
    shift = bias.view(-1, *[1] * (z.dim() - 2)) if len(bias) > 1 else bias[0]
    return F.relu(z.abs() + shift) * z.sgn()


@row("modrelu", formula=modrelu)
def with_a_bias(d):
    x = d.tensor(d.shape())
    return call(x, channel_values(d, x))


def by_phase(name, z):
    if not z.is_complex():
        return F.relu(z)
    return z * ((z.real >= 0) & (z.imag >= 0) & (z != 0) if name == "zrelu" else (1 + z.sgn().real) / 2 * (z != 0))


row("zrelu", "cardioid", formula=by_phase)(unary)


def dropout(function, x, p=0.5, training=True):
    """The random numbers are ours. One of them must serve both parts, and a whole channel."""
    kept = getattr(functional, function.__name__)(torch.ones(x.shape), p, training) != 0
    axes = 0 if function is F.dropout else int(function.__name__[-2])
    if p in (0, 1) or not training:
        return function(x, p, training)
    return x * kept[(..., *[slice(1)] * axes)] / (1 - p)


@row("dropout", "dropout{}d", formula=dropout)
def dropped(d):
    batch = d.batch(may_lack=d.name != "dropout2d")  # which takes three dimensions for [N, C, L]
    shape = d.shape() if d.name == "dropout" else (*batch, d.integer(1, 6), *d.sizes(d.axes, 1, 5))
    return call(d.tensor(shape), **d.options(p=d.choice(0, 0.25, 0.9, 1), training=d.chance(0.8)))


@row("complex_to_channels", domains=COMPLEX, formula=lambda _, z, dim=1: torch.cat([z.real, z.imag], dim))
def to_channels(d):
    z = d.tensor(d.shape(2))
    return call(z, **d.options(dim=d.dim(z.dim())))


@row("channels_to_complex", domains=REAL, formula=lambda _, x, dim: torch.complex(*x.tensor_split(2, dim)))
def from_channels(d):
    shape = list(d.shape(1))
    dim = d.dim(len(shape))
    shape[dim] *= 2
    return call(d.real(shape), dim)


def reduced_dims(d, rank):
    if rank == 0 or d.chance(0.2):
        return {}
    return {"dim": d.dim(rank) if d.chance() else d.dims(rank)} | d.options(keepdim=d.chance())


@row("sum", "mean")
def total(d):
    x = d.tensor(d.shape())
    return call(x, **reduced_dims(d, x.dim()))


@row("var")
def variance(d):
    x = d.tensor([size + 2 for size in d.shape(1, 3)], through=lambda values: values + d.choice(0, 100))
    options = d.choice({}, {"correction": d.choice(0, 0.5, 2)}, {"unbiased": d.chance()})
    return call(x, **reduced_dims(d, x.dim()), **options)


@row("norm")
def norm(d):
    p = d.choice(0.5, 1, 2, 3, math.inf)
    x = d.tensor(d.shape(may_be_empty=p != math.inf))
    dims = reduced_dims(d, x.dim())
    return call(x, p, **dims) if dims or d.chance() else call(x)


def by_modulus(function, x, dim=None, keepdim=False):
    if not is_complex(x):
        return function(x) if dim is None else function(x, dim, keepdim)
    position = torch.argmax if function in (torch.max, torch.argmax) else torch.argmin
    indices = position(squared_modulus(x), dim, keepdim)
    if function is position:
        return indices
    if dim is None:
        return x.flatten()[indices]
    values = x.gather(dim, position(squared_modulus(x), dim, keepdim=True))
    return values.reshape(indices.shape), indices


@row("max", "min", "argmax", "argmin", formula=by_modulus)
def extreme(d):
    x = d.tensor(d.shape(may_be_empty=False))
    return call(x) if d.chance(0.3) else call(x, d.dim(x.dim()), **d.options(keepdim=d.chance()))
