"""Tells a change of formula from a change in rounding."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from .trial import Outcome, is_inexact

# Of a tensor's largest modulus. Two ways to compute one formula in 32 bits seldom differ by a tenth of this.
_TOLERANCE = 1e-5
# Of the largest gradient of a call. A gradient that is zero in theory holds the rounding errors of the others.
_GRADIENT_FLOOR = 1e-6
# How many times its own rounding error an ill-conditioned formula may be off.
_NOISE_FACTOR = 8


def _largest(x: Tensor) -> float:
    """The largest finite part."""
    parts = torch.view_as_real(x.resolve_conj()) if x.is_complex() else x
    return float(parts.abs().nan_to_num_(0, 0).max()) if x.numel() else 0.0


def _distance(found: Any, wanted: Any) -> float:
    """Infinite if they differ in kind. Where the layer's own result is not finite, any value will do."""
    if not isinstance(found, Tensor) or not isinstance(wanted, Tensor):
        return 0.0 if type(found) is type(wanted) and (found is wanted or found == wanted) else math.inf
    if found.shape != wanted.shape or found.dtype != wanted.dtype or found.layout != wanted.layout:
        return math.inf
    found, wanted = found.detach().to_dense(), wanted.detach().to_dense()
    if torch.equal(found, wanted):
        return 0.0
    if not is_inexact(wanted):
        return math.inf
    difference = found - wanted
    if not difference.sum().isfinite() and (wanted.isfinite() & ~found.isfinite()).any():
        return math.inf
    return _largest(difference)


def difference(ours: Outcome, theirs: Outcome, jittered: Callable[[], list[Outcome]]) -> str | None:
    """Names the first thing in which they differ by more than rounding.

    `jittered()` repeats the layer's own call with errors in the last digits, which shows how far rounding moves it.
    """
    wanted: dict[str, Any]
    found, wanted = ours.values | ours.gradients, theirs.values | theirs.gradients
    repeats: list[Outcome] | None = None
    for name in wanted | found:
        distance = _distance(found.get(name), wanted.get(name))
        if distance == 0:
            continue
        if distance == math.inf:
            return name
        allowed = _TOLERANCE * _largest(wanted[name].detach())
        if distance > allowed and name in theirs.gradients:
            allowed += _GRADIENT_FLOOR * max(_largest(x) for x in theirs.gradients.values() if x is not None)
        if distance <= allowed:
            continue
        repeats = jittered() if repeats is None else repeats
        moves = (_distance((repeat.values | repeat.gradients).get(name), wanted[name]) for repeat in repeats)
        if distance > allowed + _NOISE_FACTOR * max((move for move in moves if move < math.inf), default=0):
            return name
    return None
