"""One row for each function: how its calls are drawn, and what they are compared with."""

from collections.abc import Callable
from dataclasses import dataclass

import torch

from argand import _core

REAL, COMPLEX, BOTH = (False,), (True,), (False, True)
# Their entries in the library's table of functions, by name.
ACTIVATIONS = {function["name"]: function for function in _core.functions() if "layer" in function}


@dataclass(frozen=True)
class Call:
    args: tuple
    kwargs: dict

    def mapped(self, function):
        """With `function` applied to each tensor."""

        def visit(value):
            if isinstance(value, list | tuple):
                return type(value)(map(visit, value))
            return function(value) if isinstance(value, torch.Tensor) else value

        return Call(visit(self.args), {name: visit(value) for name, value in self.kwargs.items()})

    def tensors(self):
        found = []
        self.mapped(found.append)
        return found

    def run(self, function):
        """The results, as a list."""
        torch.manual_seed(0)
        result = function(*self.args, **self.kwargs)
        if isinstance(result, bool):
            result = torch.tensor(result, device=self.tensors()[0].device)
        return [result] if isinstance(result, torch.Tensor) else list(result)


def call(*args, **kwargs):
    return Call(args, kwargs)


def in_pytorch(name):
    """PyTorch's function of that name, if it has one."""
    modules = (torch.fft, torch.nn.functional, torch)
    if name in ("cholesky", "det", "eigh", "inv", "lstsq", "pinv", "qr", "slogdet", "solve", "solve_triangular", "svd"):
        modules = (torch.linalg,)
    elif name in ("repeat", "unfold"):
        modules = (torch.Tensor,)
    return next((getattr(module, name) for module in modules if callable(getattr(module, name, None))), None)


@dataclass(frozen=True)
class Row:
    name: str
    sample: Callable
    domains: tuple[bool, ...]
    # Takes PyTorch's function, or the name where there is none, and then the arguments. It composes from PyTorch's
    # operations what that function lacks: complex values, or an option of ours.
    formula: Callable | None
    # Whether 16-bit input gives 32 bits.
    widens: bool
    # Whether the gradient holds only along Hermitian directions, so that finite differences must keep to those.
    hermitian: bool

    def reference(self, *args, **kwargs):
        theirs = in_pytorch(self.name)
        return self.formula(theirs or self.name, *args, **kwargs) if self.formula else theirs(*args, **kwargs)


ROWS: dict[str, Row] = {}


def row(*names, domains=BOTH, formula=None, widens=False, hermitian=False):
    """Decorates a function from a Draw to a Call. "conv{}d" stands for three names."""

    def register(sample):
        for name in dict.fromkeys(name.format(axes) for name in names for axes in (1, 2, 3)):
            assert name not in ROWS
            ROWS[name] = Row(name, sample, domains, formula, widens, hermitian)
        return sample

    return register


def is_complex(*values):
    return any(isinstance(value, complex) or (torch.is_tensor(value) and value.is_complex()) for value in values)


def promoted(function, *args, **kwargs):
    """For the functions in which PyTorch wants one dtype."""
    given = call(*args, **kwargs)
    if is_complex(*args, *kwargs.values()):
        given = given.mapped(lambda tensor: tensor + 0j if tensor.is_floating_point() else tensor)
    return function(*given.args, **given.kwargs)


def part_by_part(function, x, *args, **kwargs):
    if not x.is_complex():
        return function(x, *args, **kwargs)
    return torch.complex(*(function(part, *args, **kwargs) for part in (x.real, x.imag)))


def squared_modulus(z):
    """Exact for the coarse values, so that their ties stay ties."""
    return z.real**2 + z.imag**2 if z.is_complex() else z**2
