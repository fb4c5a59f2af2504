"""Elementary functions, tests of elements, statistics, likelihood losses and SSIM."""

import math

import torch
from torch.nn import functional as F

from .rows_elementwise import pair, reduced_dims, unary, variance, with_a_branch_cut
from .rows_networks import reduced, reduction_of
from .table import REAL, call, is_complex, promoted, row, squared_modulus

row("square", "expm1", "sinc")(unary)
row("log10")(with_a_branch_cut)
row("std")(variance)


@row("log1p")
def beside_a_branch_cut(d):
    return call(d.tensor(d.shape(), through=lambda values: values + 0.25 if d.is_complex else values.abs() - 0.75))


@row("floor", "round", domains=REAL)
def staircase(d):
    x = d.real(d.shape(), through=lambda values: 3 * values)
    return call(x, **(d.options(decimals=d.choice(0, 1, -1)) if d.name == "round" else {}))


@row("atan2", "remainder", domains=REAL)
def of_a_quotient(d):
    if d.name == "remainder" and d.chance(0.2):
        return call(d.real(d.shape()), d.number())
    return call(*pair(d, d.real, d.nonzero))


def by_modulus(function, a, b):
    if not is_complex(a, b):
        return function(a, b)
    second_wins = (torch.gt if function is torch.maximum else torch.lt)(squared_modulus(b), squared_modulus(a))
    return promoted(torch.where, second_wins, b, a)


@row("maximum", "minimum", formula=by_modulus)
def extremum(d):
    return call(*pair(d, d.tensor, d.tensor))


def with_special_values(values):
    return values.where(values.real < 1, math.inf).where(values.real > -1, math.nan)


@row("isnan", "isfinite")
def classified(d):
    return call(d.tensor(d.shape(), through=with_special_values, differentiable=False))


@row("isclose", "allclose", formula=promoted)
def closeness(d):
    shape, through = d.shape(), d.choice(None, with_special_values)
    a = d.tensor(shape, through=through, differentiable=False)
    b = a if d.chance(0.3) else d.tensor(d.broadcasting_to(shape), through=through, differentiable=False)
    return call(a, b, **d.options(rtol=0.317, atol=d.choice(0.611, 9.0), equal_nan=d.chance()))


@row("any", "all")
def truth(d):
    shape = d.shape()
    x = d.mask(shape) if d.chance() else d.tensor(shape, through=lambda values: values * (values.real > 0))
    return call(x, dim=()) if d.chance(0.1) else call(x, **reduced_dims(d, x.dim()))


@row("logsumexp")
def logarithm_of_a_sum(d):
    """Small imaginary parts keep the sum from cancelling."""

    def spread(values):
        return torch.complex(20 * values.real, values.imag / 4) if d.is_complex else values * d.choice(1, 300)

    x = d.tensor(d.shape(1), through=spread)
    return call(x, d.dim(x.dim()) if d.chance() else d.dims(x.dim()), **d.options(keepdim=d.chance()))


@row("binary_cross_entropy_with_logits", domains=REAL, widens=True)
def on_logits(d):
    shape = d.shape()
    logits = d.real(shape, through=lambda values: values * d.choice(1, 100))
    target = d.real(shape, through=d.choice(torch.sigmoid, lambda values: (values > 0).double()))
    weights = {name: d.positive(d.broadcasting_to(shape), differentiable=False) for name in ("weight", "pos_weight")}
    return call(logits, target, **reduction_of(d), **d.options(**weights))


@row("nll_loss", domains=REAL, widens=True)
def on_log_probabilities(d):
    classes, positions = d.integer(1, 9), d.sizes(d.integer(0, 3), 1, 4)
    options = d.options(weight=d.positive((classes,), differentiable=False), ignore_index=d.choice(-100, 0))
    scores = d.real((*positions[:1], classes, *positions[1:]))
    return call(scores, d.indices(positions, classes), **reduction_of(d), **options)


@row("kl_div", domains=REAL, widens=True)
def divergence(d):
    """At a target of 0, PyTorch's gradient for the target is NaN."""
    shape, log_target = d.shape(), d.chance()
    scores = d.real(shape)
    if log_target:
        target = d.real(shape)
    else:
        target = d.positive(shape) if d.chance() else d.real(shape, through=torch.relu, differentiable=False)
    return call(scores, target, log_target=log_target, reduction=d.choice("mean", "batchmean", "sum", "none"))


def ssim(_, a, b, data_range, win_size=None, gaussian_weights=False, sigma=1.5, **options):
    side = win_size or (2 * int(3.5 * sigma + 0.5) + 1 if gaussian_weights else 7)
    offsets = torch.arange(side, dtype=torch.float64) - side // 2
    taps = (-((offsets / sigma) ** 2) / 2).exp() if gaussian_weights else torch.ones_like(offsets)
    window = torch.outer(taps, taps)[None, None] / taps.sum() ** 2
    x, y = ((image.abs() if image.is_complex() else image).reshape(-1, 1, *a.shape[-2:]) for image in (a, b))
    mx, my, xx, yy, xy = (F.conv2d(image, window) for image in (x, y, x * x, y * y, x * y))
    correction = side**2 / (side**2 - 1) if options.get("use_sample_covariance", True) else 1
    c1, c2 = (options.get("K1", 0.01) * data_range) ** 2, (options.get("K2", 0.03) * data_range) ** 2
    luminance = (2 * mx * my + c1) / (mx**2 + my**2 + c1)
    structure = (2 * correction * (xy - mx * my) + c2) / (correction * (xx + yy - mx**2 - my**2) + c2)
    return reduced((luminance * structure).mean((1, 2, 3)).reshape(a.shape[:-2]), options.get("reduction", "mean"))


@row("ssim", formula=ssim, widens=True)
def similarity(d):
    shape = (*d.sizes(d.integer(0, 2), 1, 3), *d.sizes(2, 11, 20))
    a, b = (d.tensor(shape, through=lambda values: values + 3.25) for _ in "ab")
    window = d.options(win_size=d.choice(3, 9)) if d.chance() else d.options(gaussian_weights=True, sigma=0.8)
    return call(a, b, 8.0, **window, **d.options(use_sample_covariance=d.chance(), K1=0.05, K2=0.1), **reduction_of(d))
