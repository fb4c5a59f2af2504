"""Tests by which an adapter decides whether, and how, it can serve a call."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from .. import functional as AF
from .. import nn as argand_nn
from .._autocast import nominal_dtype

REAL_OF = {torch.complex64: torch.float32, torch.complex128: torch.float64}


def has_precision_of(z: Tensor, *, real: Sequence[Tensor | None] = (), complex: Sequence[Tensor | None] = ()) -> bool:
    """Whether z is complex, and a layer's real and complex tensors are all there and have its precision."""
    dtype = nominal_dtype(z)
    wanted = [(x, REAL_OF.get(dtype)) for x in real] + [(x, dtype) for x in complex]
    return dtype in REAL_OF and all(x is not None and x.dtype == kind for x, kind in wanted)


def is_plain(child: nn.Module, kind: type[nn.Module]) -> bool:
    """Whether a child is this class of torch.nn, or the namesake that `accelerate` has made of it."""
    return type(child) is kind or type(child) is getattr(argand_nn, kind.__name__, None)


def is_named(thing: object, package: str, name: str) -> bool:
    """Whether a function has this name in that package, or a layer has such a class. A subclass does not count."""
    named = type(thing) if isinstance(thing, nn.Module) else thing
    return getattr(named, "__name__", None) == name and named.__module__.startswith(package + ".")


def overridden(layer: object, owner: str, *methods: str) -> str | None:
    """An obstacle, if one of these methods is not that of the class named `owner`.

    It is for the methods that an adapter skips. The probe's small samples may not show what another one changes.
    """
    own = [name for name in methods if getattr(getattr(layer, name), "__qualname__", None) != f"{owner}.{name}"]
    return f"has a {own[0]} of its own" if own else None


def can_look_at(x: Tensor) -> bool:
    """Whether reading its values neither breaks a graph nor waits for a GPU."""
    return x.is_cpu and not torch.compiler.is_compiling()


def is_known_zero_free(z: Tensor) -> bool:
    return can_look_at(z) and bool(AF.all(z.detach()))
