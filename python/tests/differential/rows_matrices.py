"""Building and contracting matrices."""

from .table import call, promoted, row


@row("eye", formula=lambda function, *sizes, dtype, device: function(*sizes, device=device).to(dtype))
def eye(d):
    return call(*d.sizes(d.integer(1, 2), 0, 9), dtype=d.precision, device=d.device)


@row("diagonal")
def diagonal(d):
    x = d.tensor(d.shape(2))
    return call(x, *d.choice((), (d.integer(-4, 4), *d.dims(x.dim(), 2))))


@row("tril", "triu")
def triangle(d):
    return call(d.tensor(d.shape(2)), **d.options(diagonal=d.integer(-4, 4)))


@row("adjoint")
def adjoint(d):
    return call(d.tensor(d.shape(2)))


@row("outer")
def outer(d):
    return call(d.tensor(d.shape(1, 1)), d.tensor(d.shape(1, 1)))


@row("vdot", formula=promoted)
def vdot(d):
    shape = d.shape(1, 1)
    return call(d.tensor(shape), d.tensor(shape))


@row("einsum", formula=promoted)
def einsum(d):
    """Random equations, with repeated letters, ellipses, sizes of 1 that broadcast, and implicit results."""
    sizes = {letter: d.integer(1, 4) for letter in "abcXY"}
    batch = d.sizes(2, 1, 3)
    terms, operands = [], []
    for _ in range(d.integer(1, 3)):
        own = {letter: 1 if d.chance(0.1) else size for letter, size in sizes.items()}
        parts = [(letter, (own[letter],)) for letter in d.random.choices(list(sizes), k=d.integer(0, 3))]
        if d.chance(0.3):
            parts.insert(d.integer(0, len(parts)), ("...", d.broadcasting_to(batch)))
        terms.append("".join(name for name, _ in parts))
        operands.append(d.tensor([size for _, shape in parts for size in shape]))
    equation = ",".join(terms)
    if d.chance(0.75):
        names = [name for name in (*sizes, "...") if name in equation and d.chance(0.6)]
        equation += " -> " + "".join(d.random.sample(names, len(names)))
    return call(equation, operands) if d.chance(0.3) else call(equation, *operands)
