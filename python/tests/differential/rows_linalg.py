"""Linear systems, determinants and decompositions. The matrices have evenly spaced spectra between 0.5 and 2."""

import torch

from .table import call, promoted, row


def size(d):
    """Mostly small, and sometimes beyond the kernels for tiny matrices."""
    return d.choice(0, 9, 17) if not d.plain and d.chance(0.15) else d.integer(1, 5)


def batch(d):
    return d.sizes(d.integer(0, 2), 1, 3)


def unitary(d, shape, is_complex):
    dtype = torch.complex128 if is_complex else torch.float64
    return torch.linalg.qr(torch.randn(shape, dtype=dtype, generator=d.generator)).Q


def spectrum(k, signed=False):
    return torch.linspace(2, 0.5, k, dtype=torch.float64) * (-1 if signed else 1) ** torch.arange(k)


def matrices(d, leading, m, n):
    def conditioned(values):
        u, v = (unitary(d, (*leading, rows, min(m, n)), values.is_complex()) for rows in (m, n))
        return u * spectrum(min(m, n)) @ v.mH

    return d.tensor((*leading, m, n), through=conditioned, repeats=False)


def hermitian(d, n, signed):
    def conditioned(values):
        u = unitary(d, values.shape, values.is_complex())
        return hermitian_part(u * spectrum(n, signed) @ u.mH)

    return d.tensor((*batch(d), n, n), through=conditioned, repeats=False)


def hermitian_part(a):
    return (a + a.mH) / 2


def sides(d, leading, rows, left=True):
    """Right-hand sides that broadcast, and cannot be taken for vectors."""
    shape = (*d.broadcasting_to(leading), *(rows, d.integer(1, 4))[:: 1 if left else -1])
    return d.tensor(shape, precision=d.another_precision())


def leading_phases(vectors, dim):
    is_large = vectors.detach().abs() > 0.6 / vectors.size(dim) ** 0.5
    return vectors.gather(dim, is_large.int().argmax(dim, keepdim=True)).sgn()


@row("solve", formula=promoted)
def solve(d):
    leading, n = batch(d), size(d)
    a = matrices(d, d.broadcasting_to(leading), n, n)
    if d.chance(0.3):
        return call(a, d.tensor(d.choice(a.shape[:-1], (n,))))
    left = d.chance(0.7)
    b = sides(d, leading, n, left)
    return call(a, b.unsqueeze(0) if b.shape == a.shape[:-1] else b, left=left)


@row("solve_triangular", formula=promoted)
def solve_triangular(d):
    leading, n, left = batch(d), size(d), d.chance()

    def dominant(values):
        return torch.where(torch.eye(n, dtype=torch.bool), values + values.sgn() + (values == 0), values / (2 * n))

    a = d.tensor((*d.broadcasting_to(leading), n, n), through=dominant, repeats=False)
    return call(a, sides(d, leading, n, left), upper=d.chance(), left=left, **d.options(unitriangular=d.chance()))


@row("inv", "det", "slogdet")
def square(d):
    n = size(d)
    return call(matrices(d, batch(d), n, n))


@row("cholesky")
def cholesky(d):
    return call(hermitian(d, size(d), signed=False), **d.options(upper=d.chance()))


@row("qr")
def qr(d):
    m, n, mode = size(d), size(d), d.choice("reduced", "reduced", "complete", "r")
    a = matrices(d, batch(d), m, n)
    # PyTorch has no gradient for these.
    return call(a.detach() if mode == "r" or (mode == "complete" and m > n) else a, mode)


def eigh_with_phases(function, a, **options):
    values, vectors = function(a, **options)
    return values, (vectors * leading_phases(vectors, -2).conj() if vectors.numel() else vectors)


@row("eigh", formula=eigh_with_phases, hermitian=True)
def eigh(d):
    return call(hermitian(d, size(d), signed=True), **d.options(UPLO=d.choice("L", "U")))


def svd_with_phases(function, a, full_matrices=True):
    u, s, vh = function(a, full_matrices)
    if not a.numel():
        return u, s, vh
    phases = leading_phases(vh, -1)
    further = leading_phases(u, -2)[..., s.size(-1) :].conj()
    return u * torch.cat([phases.mT[..., : s.size(-1)], further], -1), s, vh * phases.conj()


@row("svd", formula=svd_with_phases)
def svd(d):
    m, n = size(d), size(d)
    if d.chance(0.7):
        return call(matrices(d, batch(d), m, n), full_matrices=False)
    # More than one further vector would be arbitrary, and PyTorch ignores the gradient of any.
    n = m + (0 if d.plain else d.integer(-min(m, 1), 1))
    a = matrices(d, batch(d), m, n)
    return call(a if m == n else a.detach())


@row("pinv")
def pinv(d):
    if d.chance(0.25):
        return call(hermitian(d, size(d), signed=True), hermitian=True)
    a = matrices(d, batch(d), size(d), size(d))
    # PyTorch's gradient takes the values that are dropped for 0.
    return call(a.detach(), **d.choice({"atol": 0.55}, {"rtol": 0.275}, {"rcond": 0.275})) if d.chance(0.3) else call(a)


@row("lstsq", formula=promoted)
def lstsq(d):
    leading, m, n = batch(d), size(d) or 1, size(d) or 1
    a = matrices(d, leading, m, n)
    b = d.tensor((*leading, m) if d.chance(0.3) else (*leading, m, d.integer(1, 3)))
    if d.plain or d.chance(0.6):
        return call(a, b)
    # PyTorch's singular values have no gradient here.
    return call(a.detach(), b.detach(), driver=d.choice("gels", "gelsd", "gelss"))
