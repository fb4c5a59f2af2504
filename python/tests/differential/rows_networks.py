"""Products, normalisation, attention, recurrence and losses."""

import math

import torch

from .table import REAL, call, is_complex, part_by_part, promoted, row, squared_modulus


def features(d):
    return d.integer(1, 6) if d.plain or d.chance(0.7) else d.integer(7, 90)


@row("linear", formula=promoted)
def linear(d):
    inputs, outputs = features(d), features(d)
    x = d.tensor((*d.shape(0, 3), inputs), is_complex=d.is_complex and d.chance(0.85))
    return call(x, d.tensor((outputs, inputs), precision=d.another_precision()), d.optional((outputs,)))


def bilinear(function, x1, x2, weight, bias):
    if not is_complex(x1, x2, weight, bias):
        return function(x1, x2, weight, bias)
    y = promoted(torch.einsum, "...i,oij,...j->...o", x1, weight, x2)
    return y if bias is None else y + bias


@row("bilinear", formula=bilinear)
def two_inputs(d):
    batch, (outputs, first, second) = d.shape(0, 2, may_be_empty=False), d.sizes(3, 1, 7)
    inputs = d.tensor((*batch, first)), d.tensor((*batch, second))
    return call(*inputs, d.tensor((outputs, first, second)), d.optional((outputs,)))


@row("matmul", formula=promoted)
def matmul(d):
    batch, inner = d.sizes(d.integer(0, 2), 1, 3), 0 if not d.plain and d.chance(0.05) else features(d)
    left = (inner,) if d.chance(0.15) else (*d.broadcasting_to(batch), features(d), inner)
    right = (inner,) if d.chance(0.15) else (*d.broadcasting_to(batch), inner, features(d))
    return call(
        d.tensor(left, is_complex=d.is_complex and d.chance(0.85)), d.tensor(right, precision=d.another_precision())
    )


def per_channel(values, x):
    return values.view(-1, *[1] * (x.dim() - 2))


def affine(x, weight, bias, shaped=lambda values, _: values):
    x = x if weight is None else x * shaped(weight, x)
    return x if bias is None else x + shaped(bias, x)


def standardised(x, dims, eps):
    return (x - x.mean(dims, keepdim=True)) * (x.var(dims, correction=0, keepdim=True) + eps).rsqrt()


def tracked(x, dims, mean, var, measures, momentum, eps):
    if not measures:
        return (x - per_channel(mean, x)) * (per_channel(var, x) + eps).rsqrt()
    if mean is not None:
        for running, measured in ((mean, x.mean(dims, keepdim=True)), (var, x.var(dims, keepdim=True))):
            running.lerp_(measured.detach().mean(0).flatten(), momentum)
    return standardised(x, dims, eps)


def whitened(x, mean, covariance, weight, training, momentum, eps):
    pairs = torch.view_as_real(x.transpose(0, 1).flatten(1))
    if training:
        centre = pairs.mean(1)
        spread = (pairs - centre[:, None]).mT @ (pairs - centre[:, None]) / pairs.size(1)
        if mean is not None:
            mean.lerp_(torch.view_as_complex(centre.detach()), momentum)
            covariance.lerp_(spread.detach() * pairs.size(1) / (pairs.size(1) - 1), momentum)
    else:
        centre, spread = torch.view_as_real(mean), (covariance + covariance.mT) / 2
    spread = spread + eps * torch.eye(2, dtype=torch.float64)
    root_determinant = (spread[:, 0, 0] * spread[:, 1, 1] - spread[:, 0, 1] * spread[:, 1, 0]).sqrt()[:, None, None]
    root = spread + root_determinant * torch.eye(2)
    matrix = root.inverse() * (spread[:, :1, :1] + spread[:, 1:, 1:] + 2 * root_determinant).sqrt()
    y = (pairs - centre[:, None]) @ (matrix if weight is None else weight @ matrix).mT
    return torch.view_as_complex(y.contiguous()).view(x.transpose(0, 1).shape).transpose(0, 1)


def batch_norm(function, x, mean, var, weight, bias, training, momentum=0.1, eps=1e-5, whiten=True):
    if not x.is_complex():
        return function(x, mean, var, weight, bias, training, momentum, eps)
    if whiten:
        return affine(whitened(x, mean, var, weight, training, momentum, eps), None, bias, per_channel)
    return affine(tracked(x, (0, *range(2, x.dim())), mean, var, training, momentum, eps), weight, bias, per_channel)


def statistics(d, channels, measures, whitens=False):
    """The running mean and variance, which only a call that measures its own may lack."""
    if measures and d.chance(0.3):
        return None, None
    options = {"precision": torch.promote_types(d.precision, torch.float32), "differentiable": False}
    mean = d.tensor((channels,), is_complex=d.is_complex, **options)
    if whitens:
        return mean, d.real((channels, 2, 2), through=lambda root: root @ root.mT + torch.eye(2), **options)
    return mean, d.positive((channels,), **options)


def activations(d, channels, least_axes):
    """With a mean far from 0 now and then."""
    size = d.sizes(d.integer(least_axes, 3), 3, 6)
    return d.tensor(
        (d.integer(1 if size else 4, 5), channels, *size), through=lambda values: values + d.choice(0, 0, 20)
    )


def norm_options(d):
    return d.options(momentum=d.choice(0.0, 0.3, 1.0), eps=d.choice(1e-3, 0.5))


@row("batch_norm", formula=batch_norm)
def over_the_batch(d):
    channels, training, whitens = d.choice(1, 3, 19), d.chance(0.7), d.is_complex and d.chance()
    x = activations(d, channels, 0)
    weight = d.optional((channels, 2, 2), is_complex=False) if whitens else d.optional((channels,))
    options = norm_options(d) | ({"whiten": False} if d.is_complex and not whitens else {})
    return call(x, *statistics(d, channels, training, whitens), weight, d.optional((channels,)), training, **options)


def instance_norm(function, x, mean, var, weight, bias, use_input_stats, momentum=0.1, eps=1e-5):
    if not x.is_complex():
        return function(x, mean, var, weight, bias, use_input_stats, momentum, eps)
    y = tracked(x, tuple(range(2, x.dim())), mean, var, use_input_stats, momentum, eps)
    return affine(y, weight, bias, per_channel)


@row("instance_norm", formula=instance_norm)
def over_each_instance(d):
    channels, measures = d.choice(1, 3, 19), d.chance(0.7)
    x = activations(d, channels, 1)
    parameters = d.optional((channels,)), d.optional((channels,))
    return call(x, *statistics(d, channels, measures), *parameters, measures, **norm_options(d))


def group_norm(function, x, groups, weight, bias, eps=1e-5):
    if not x.is_complex():
        # Older releases of PyTorch have no gradient for a bias without a weight.
        return function(x, groups, x.new_ones(x.size(1)) if weight is None else weight, bias, eps)
    return affine(standardised(x.reshape(len(x), groups, -1), -1, eps).view(x.shape), weight, bias, per_channel)


@row("group_norm", formula=group_norm)
def over_each_group(d):
    groups = d.integer(1, 4)
    channels = groups * d.integer(1, 5)
    x = activations(d, channels, 0 if channels > 2 * groups else 1)
    return call(x, groups, d.optional((channels,)), d.optional((channels,)), **d.options(eps=d.choice(1e-3, 0.5)))


def last_dims_norm(function, x, shape, *parameters, **options):
    if not x.is_complex():
        return function(x, shape, *parameters, **options)
    dims, eps = tuple(range(-len(shape), 0)), options.get("eps", 1e-5)
    if function.__name__ == "layer_norm":
        return affine(standardised(x, dims, eps), *parameters)
    return affine(x * (squared_modulus(x).mean(dims, keepdim=True) + eps).rsqrt(), *parameters, None)


@row("layer_norm", "rms_norm", formula=last_dims_norm)
def over_the_last_dims(d):
    shape = d.choice((features(d) + 2,), d.sizes(2, 2, 5))
    x = d.tensor((*d.shape(0, 2), *shape))
    if d.name == "rms_norm":  # whose default eps follows the dtype
        eps = d.choice(torch.finfo(torch.promote_types(d.precision, torch.float32)).eps, 0.5)
        return call(x, shape, d.optional(shape), eps=eps)
    return call(x, shape, d.optional(shape), d.optional(shape), **d.options(eps=d.choice(1e-3, 0.5)))


def attention(function, query, key, value, attn_mask=None, is_causal=False, scale=None):
    """Re(Q K^H) is the product of the real views."""
    if is_complex(query, key):
        value = value + 0j
        scale = scale or 1 / math.sqrt(query.size(-1))
        query, key = (torch.view_as_real(x + 0j).flatten(-2) for x in (query, key))
    with torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.MATH):
        return part_by_part(lambda part: function(query, key, part, attn_mask, is_causal=is_causal, scale=scale), value)


@row("scaled_dot_product_attention", formula=attention)
def attended(d):
    batch, (queries, keys, width, values) = d.sizes(d.integer(0, 2), 1, 3), d.sizes(4, 1, 9)
    query = d.tensor((*batch, queries, width))
    key, value = (d.tensor((*d.broadcasting_to(batch), keys, size)) for size in (width, values))
    masking, shape = d.choice("none", "causal", "boolean", "added"), (*d.broadcasting_to(batch), queries, keys)
    options = {"is_causal": True} if masking == "causal" else {}
    if masking in ("boolean", "added"):
        options["attn_mask"] = (d.mask if masking == "boolean" else d.real)(shape)
    return call(query, key, value, **options, **d.options(scale=d.choice(0.25, 2.0)))


def rotary_embedding(_, x, base=10000.0, offset=0):
    z = x if x.is_complex() else torch.complex(x[..., 0::2], x[..., 1::2])
    positions, speeds = (torch.arange(size, dtype=torch.float64) for size in z.shape[-2:])
    z = z * torch.exp(1j * torch.outer(positions + offset, base ** (-speeds / z.size(-1))))
    return z if x.is_complex() else torch.view_as_real(z).flatten(-2)


@row("rotary_embedding", formula=rotary_embedding)
def rotated(d):
    x = d.tensor((*d.shape(1, 3), 2 * d.integer(1, 5)))
    return call(x, **d.options(base=d.choice(2.0, 500.0), offset=d.choice(-3, 100)))


def complex_cell(x, state, input_weight, state_weight, input_bias=None, state_bias=None):
    a = promoted(torch.nn.functional.linear, x, input_weight, input_bias)
    u = promoted(torch.nn.functional.linear, state[0], state_weight, state_bias)
    if len(state) == 1:
        reset, update, _ = (a + u).real.sigmoid().chunk(3, -1)
        candidate = part_by_part(torch.tanh, a.chunk(3, -1)[2] + reset * u.chunk(3, -1)[2])
        return [(1 - update) * candidate + update * state[0]]
    admit, forget, _, emit = (a + u).real.sigmoid().chunk(4, -1)
    cell = forget * state[1] + admit * part_by_part(torch.tanh, (a + u).chunk(4, -1)[2])
    return [emit * part_by_part(torch.tanh, cell), cell]


def recurrence(function, x, hx, weights, has_biases, layers, dropout, train, bidirectional, batch_first):
    if not x.is_complex():
        return function(x, hx, weights, has_biases, layers, dropout, train, bidirectional, batch_first)
    directions, count, last_states = 1 + bidirectional, 4 if has_biases else 2, []
    x = x.transpose(0, int(batch_first))
    for layer in range(layers):
        sequences = []
        for reverse in range(directions):
            i = layer * directions + reverse
            state, steps = [part[i] for part in (hx if isinstance(hx, tuple) else [hx])], []
            for step in x.flip(0) if reverse else x:
                state = complex_cell(step, state, *weights[count * i : count * (i + 1)])
                steps.append(state[0])
            sequences.append(torch.stack(steps[::-1] if reverse else steps))
            last_states.append(state)
        x = torch.cat(sequences, -1)
    return x.transpose(0, int(batch_first)), *map(torch.stack, zip(*last_states, strict=True))


@row("gru", "lstm", formula=recurrence)
def recurrent(d):
    (length, batch, inputs, hidden), layers = d.sizes(4, 1, 4), d.integer(1, 2)
    has_biases, bidirectional, batch_first = d.chance(), d.chance(), d.chance()
    directions, rows = 1 + bidirectional, hidden * (3 if d.name == "gru" else 4)
    x = d.tensor((batch, length, inputs) if batch_first else (length, batch, inputs))
    shape = layers * directions, batch, hidden
    state = d.tensor(shape) if d.name == "gru" else (d.tensor(shape), d.tensor(shape))
    weights = []
    for i in range(layers * directions):
        shapes = [
            (rows, inputs if i < directions else directions * hidden),
            (rows, hidden),
            *[(rows,)] * 2 * has_biases,
        ]
        weights += [d.tensor(size, is_complex=d.is_complex) for size in shapes]
    return call(x, state, weights, has_biases, layers, 0.0, True, bidirectional, batch_first)


def reduction_of(d):
    return d.options(reduction=d.choice("mean", "sum", "none"))


def on_the_modulus(function, a, b, **options):
    if not is_complex(a, b):
        return function(a, b, **options)
    return function((a - b).abs(), torch.zeros(a.shape, dtype=torch.float64), **options)


@row("mse_loss", "l1_loss", "huber_loss", formula=on_the_modulus, widens=True)
def distance(d):
    shape, options = d.shape(), d.options(delta=d.choice(0.5, 2.0)) if d.name == "huber_loss" else {}
    input, target = d.tensor(shape), d.tensor(shape)
    if d.chance(0.4):
        options["weight"] = d.positive(shape)
    return call(input, target, **reduction_of(d), **options)


def reduced(losses, reduction):
    return losses if reduction == "none" else getattr(losses, reduction)()


def relative_loss(name, a, b, reduction="mean", eps=0.0):
    dims, power = tuple(range(a.dim() > 1, a.dim())), 2 if name == "nmse_loss" else 1
    error, target = (torch.linalg.vector_norm(x, dim=dims) ** power for x in (a - b, b))
    return reduced(error / (target + eps), reduction)


@row("nmse_loss", "relative_l2_loss", formula=relative_loss, widens=True)
def relative(d):
    shape = d.shape(1, may_be_empty=False)
    return call(d.tensor(shape), d.nonzero(shape), **reduction_of(d), **d.options(eps=0.5))


def si_snr_loss(_, a, b, reduction="mean", zero_mean=True, eps=1e-8):
    a, b = (x - x.mean(-1, keepdim=True) if zero_mean else x for x in (a, b))
    signal = (b.conj() * a).sum(-1, keepdim=True) / squared_modulus(b).sum(-1, keepdim=True) * b
    noise, kept, whole = (squared_modulus(x).sum(-1) for x in (a - signal, signal, a))
    return reduced(10 * torch.log10((noise + eps * whole) / (kept + eps * whole)), reduction)


@row("si_snr_loss", formula=si_snr_loss, widens=True)
def signal_to_noise(d):
    """A ramp keeps both signals from being silent."""
    shape = (*d.sizes(d.integer(0, 2), 1, 3), d.integer(8, 40))
    a, b = (d.tensor(shape, through=lambda values: values + torch.arange(shape[-1]) / 8, repeats=False) for _ in "ab")
    return call(a, b, **reduction_of(d), **d.options(zero_mean=d.chance(), eps=1e-3))


@row("cross_entropy", domains=REAL, widens=True)
def cross_entropy(d):
    classes, positions = features(d), d.sizes(d.integer(0, 3), 1, 4)
    logits = d.real((*positions[:1], classes, *positions[1:]), through=lambda values: values * d.choice(1, 20))
    weight = d.positive((classes,), differentiable=False)
    options = reduction_of(d) | d.options(weight=d.choice(None, weight), label_smoothing=d.choice(0.0, 0.25))
    if d.chance(0.3):
        return call(logits, d.real(logits.shape, through=lambda values: values.softmax(len(positions[:1]))), **options)
    return call(logits, d.indices(positions, classes), **options, **d.options(ignore_index=d.choice(-100, 0)))
