"""Convolution, pooling, padding and resampling."""

import math

import torch
from torch.nn import functional as F

from .table import call, part_by_part, promoted, row, squared_modulus

MODES = ("reflect", "replicate", "circular")


def convolution(function, x, weight, bias, *, padding_mode="zeros", accuracy=None, **options):
    if padding_mode != "zeros":
        x = F.pad(x, [amount for amount in reversed(options.pop("padding")) for _ in range(2)], padding_mode)
    return promoted(function, x, weight, bias, **options)


@row("conv{}d", "conv_transpose{}d", formula=convolution)
def convolved(d):
    """Some are large enough for the Fourier tiles and the blocked products."""
    is_large, is_transposed = not d.plain and d.chance(0.2), "transpose" in d.name
    groups = d.choice(1, 1, 1, 2, 5)
    inputs, outputs = d.sizes(2, 8, 20) if is_large and groups == 1 else d.choice((1, 1), d.sizes(2, 1, 4))
    kernel = d.per_axis(1, (17 if is_large else 6, 4, 3)[d.axes - 1])
    stride, dilation = (d.per_axis(1, 3) if d.chance(0.4) else (1,) * d.axes for _ in range(2))
    extents = [spacing * (taps - 1) + 1 for spacing, taps in zip(dilation, kernel, strict=True)]
    padding = tuple(d.integer(0, extent) for extent in extents)
    least = [
        max(1, (2 * amount - extent) // step + 2 if is_transposed else extent - 2 * amount)
        for amount, extent, step in zip(padding, extents, stride, strict=True)
    ]
    size = [length + d.integer(0, (300, 24, 7)[d.axes - 1] if is_large else 5) for length in least]
    options = {"stride": d.spelled(stride), "padding": d.spelled(padding), "dilation": d.spelled(dilation)}
    if is_transposed:
        options["output_padding"] = tuple(d.integer(0, max(pair) - 1) for pair in zip(stride, dilation, strict=True))
    elif max(stride) == 1 and d.chance(0.2):
        options["padding"] = "same"
    elif all(amount < length for amount, length in zip(padding, size, strict=True)) and d.chance(0.3):
        options |= {"padding": padding, "padding_mode": d.choice(*MODES)}
    x = d.tensor((*d.batch(), groups * inputs, *size), is_complex=d.is_complex and d.chance(0.85))
    channels = (groups * inputs, outputs) if is_transposed else (groups * outputs, inputs)
    weight = d.tensor((*channels, *kernel), precision=d.another_precision())
    options |= d.options(accuracy=d.choice(None, "checked", "elementwise"))
    return call(x, weight, d.optional((groups * outputs,)), groups=groups, **options)


def image(d, least, **options):
    size = [length + d.integer(0, (30, 8, 4)[d.axes - 1]) for length in least]
    return d.tensor((*d.batch(), d.choice(1, 2, 3, 19), *size), **options)


def windows(d, dilation=None):
    """The kernel size, the least input that it fits, and the options that all poolings have."""
    kernel = d.per_axis(1, 4 if d.axes < 3 else 3)
    extents = [spacing * (taps - 1) + 1 for spacing, taps in zip(dilation or (1,) * d.axes, kernel, strict=True)]
    return kernel, extents, d.options(stride=d.spelled(d.per_axis(1, 3)), ceil_mode=d.chance())


@row("avg_pool{}d", formula=part_by_part)
def avg_pool(d):
    kernel, least, options = windows(d)
    options |= d.options(padding=tuple(d.integer(0, taps // 2) for taps in kernel), count_include_pad=d.chance())
    if d.axes > 1 and d.chance(0.4):
        options["divisor_override"] = d.choice(1, 3, -7)
    return call(image(d, least), d.spelled(kernel), **options)


def output_size(d):
    size = d.per_axis(1, 7)
    return (None, *size[1:]) if d.axes > 1 and d.chance(0.2) else d.spelled(size)


@row("adaptive_avg_pool{}d", formula=part_by_part)
def adaptive_avg_pool(d):
    return call(image(d, (1,) * d.axes), output_size(d))


def max_pool(function, x, *args, return_indices=False, **options):
    if options.pop("part_by_part", False) or not x.is_complex():
        return part_by_part(function, x, *args, return_indices=return_indices, **options)
    _, indices = function(squared_modulus(x), *args, return_indices=True, **options)
    first = -int(function.__name__[-2])
    values = x.flatten(first).gather(-1, indices.flatten(first)).view(indices.shape)
    return (values, indices) if return_indices else values


def max_options(d):
    return d.choice({}, {"part_by_part": True}, {} if "adaptive" in d.name else {"return_indices": True})


@row("max_pool{}d", formula=max_pool)
def largest(d):
    dilation = d.per_axis(1, 2)
    kernel, least, options = windows(d, dilation)
    options |= d.options(padding=tuple(d.integer(0, taps // 2) for taps in kernel))
    return call(image(d, least), d.spelled(kernel), dilation=d.spelled(dilation), **options, **max_options(d))


@row("adaptive_max_pool{}d", formula=max_pool)
def adaptive_largest(d):
    return call(image(d, (1,) * d.axes), output_size(d), **max_options(d))


@row("max_unpool{}d", formula=part_by_part)
def max_unpool(d):
    """Of windows that do not overlap: PyTorch leaves the winner among duplicates open."""
    kernel = d.per_axis(1, 3)
    stride = tuple(taps + d.integer(0, 1) for taps in kernel)
    size = [step * d.integer(0, 3) + taps for step, taps in zip(stride, kernel, strict=True)]
    options = {}
    if d.chance():
        size = options["output_size"] = [
            length + d.integer(0, step - 1) for length, step in zip(size, stride, strict=True)
        ]
    pool = getattr(F, f"max_pool{d.axes}d")
    _, indices = pool(d.normal((*d.batch(), d.integer(1, 3), *size)), kernel, stride, return_indices=True)
    return call(d.tensor(indices.shape), d.arranged(indices), kernel, stride, **options)


def lp_pool(function, x, *args, **options):
    return function(x.abs() if x.is_complex() else x, *args, **options)


@row("lp_pool{}d", formula=lp_pool)
def p_norm(d):
    kernel, least, options = windows(d)
    p = d.choice(1, 1.5, 2, 3, 4)
    # Where values cancel exactly, PyTorch's gradient of their plain sum is 0.
    keeps_sign = d.is_complex or p in (2, 4) or (p == 1 and d.precision.itemsize > 2 and not d.coarse)
    x = image(d, least, through=lambda values: values + (values == 0) if keeps_sign else values.abs() + 0.5)
    return call(x, p, kernel[0] if d.axes == 1 else d.spelled(kernel), **options)


@row("pad")
def pad(d):
    axes, mode = d.integer(1, 3), d.choice("constant", *MODES)
    x = d.tensor((*d.batch(), d.integer(1, 3), *d.sizes(axes, 3, 7)))
    amounts = [d.integer(-1, x.size(-1 - i // 2) - 1) for i in range(2 * axes)]
    if mode == "constant":
        return call(x, amounts + [1, 2] * d.chance(), **d.options(value=d.choice(-1.5, 0, 2)))
    return call(x, [max(amount, 0) for amount in amounts] if d.chance(0.8) else amounts, mode)


@row("interpolate", formula=part_by_part)
def interpolate(d):
    axes = d.integer(1, 3)
    x = d.tensor((*d.batch(may_lack=False), d.integer(1, 3), *d.sizes(axes, 2, (30, 9, 5)[axes - 1])))
    # None rounds down to the same size, where PyTorch's kernels differ among themselves.
    factors = tuple(d.choice(0.5, 0.75, 1.0, 1.5, 1.75, 2.0, 3.0) for _ in range(axes))
    target = {"size": d.spelled(d.sizes(axes, 1, 12))} if d.chance() else {"scale_factor": d.spelled(factors)}
    if "scale_factor" in target:
        target |= d.options(recompute_scale_factor=d.chance())
    if d.chance(0.5):
        return call(x, **target, **d.options(mode=d.choice("nearest", "area", "area")))
    return call(x, **target, mode=("linear", "bilinear", "trilinear")[axes - 1], **d.options(align_corners=d.chance()))


def spectral_conv(name, x, weight, bias=None, onesided=None):
    """The weight is spread over all the bins of the grid."""
    axes = weight.dim() - 2
    onesided = not x.is_complex() if onesided is None else onesided
    if onesided and x.is_complex():
        y = part_by_part(lambda part: spectral_conv(name, part, weight), x)
    else:
        dims = tuple(range(-axes, 0))
        spectrum = torch.fft.rfftn(x, dim=dims) if onesided else torch.fft.fftn(x, dim=dims)
        for dim in dims:
            modes, length = weight.size(dim), x.size(dim)
            is_halved = onesided and dim == -1
            frequencies = torch.arange(modes) - (0 if is_halved else modes // 2)
            bins = torch.arange(spectrum.size(dim)) if is_halved else (torch.fft.fftfreq(length) * length).round()
            weight = (weight.movedim(dim, -1) @ (frequencies[:, None] == bins).to(weight.dtype)).movedim(-1, dim)
        filtered = (spectrum.unsqueeze(-axes - 2) * weight).sum(-axes - 1)
        y = torch.fft.irfftn(filtered, x.shape[-axes:]) if onesided else torch.fft.ifftn(filtered, dim=dims)
    return y if bias is None else y + bias.view(-1, *[1] * axes)


@row("spectral_conv{}d", formula=spectral_conv)
def on_low_modes(d):
    inputs, outputs = d.sizes(2, 1, 4)
    x = d.tensor((*d.choice((), (1,), (3,)), inputs, *d.sizes(d.axes, 1, math.ceil(20 / d.axes))))
    weight = d.tensor((outputs, inputs, *d.sizes(d.axes, 1, 6)), is_complex=True)
    return call(x, weight, d.optional((outputs,)), **d.options(onesided=d.choice(None, False, True)))
