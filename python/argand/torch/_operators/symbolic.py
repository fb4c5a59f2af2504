"""Symbolic sizes of results, from shape inference that takes only integers.

Nearly every size of a result is floor((a x + b) / c) for a size or an option x, or a sum or a product of such. Dry runs
at other values of x give a, b and c, and further ones check them from 2 to about 2^40. A symbol that fits no such
formula becomes a constant, which PyTorch guards, so that another value compiles again.
"""

import math
from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import partial
from itertools import chain, combinations, islice
from typing import Any, NamedTuple

import torch

from .layouts import hint

# It takes the values of some variables, and gives the sizes of the results, or None if the function refuses them.
Measure = Callable[[dict[int, int]], list[int] | None]


class Formula(NamedTuple):
    a: int
    b: int
    c: int

    def __call__(self, x: Any) -> Any:
        return self.a * x + self.b if self.c == 1 else (self.a * x + self.b) // self.c


def _formula_for(size_at: Callable[[int], int | None], points: dict[int, int], near: int, far: int) -> Formula | None:
    slope = Fraction(points[far] - points[near], far - near).limit_denominator(max(math.isqrt((far - near) // 2), 1))
    a, c = slope.numerator, slope.denominator
    while True:
        low = max(c * y - a * x for x, y in points.items())
        high = min(c * y - a * x for x, y in points.items()) + c - 1
        if low >= high:
            return Formula(a, low, c) if low == high else None
        # At this x, the offsets from the middle upwards give a greater size than those below it.
        x = near + (-((low + high + 1) // 2) * pow(a, -1, c) - near) % c
        if (y := size_at(x)) is None:
            return Formula(a, low, c)
        points[x] = y


def _formulas_for(sizes_at: Callable[[int], list[int] | None], near: int, present: list[int]) -> list[Formula] | None:
    """How each size follows one variable, whose present value is `near`. Its multiples keep any divisibility."""
    distant = (near << max(bits - near.bit_length(), 1) for bits in (40, 24))
    far = next((x for x in distant if sizes_at(x) is not None), None)
    if far is None:
        return None
    others = {2, 3, 4, 5, 2 * near, 3 * near + 1, *range(max(near - 2, 2), near + 4), *(3**k for k in range(2, 12))}
    samples = {x: sizes for x in (far, *others) if (sizes := sizes_at(x)) is not None} | {near: present}
    if any(len(sizes) != len(present) for sizes in samples.values()):
        return None
    formulas = []
    for i in range(len(present)):

        def size_at(x: int, i: int = i) -> int | None:
            sizes = sizes_at(x)
            return sizes[i] if sizes else None

        formula = _formula_for(size_at, {x: sizes[i] for x, sizes in samples.items()}, near, far)
        if formula is None:
            return None
        formulas.append(formula)
    return formulas


def _combined(size: int, terms: Sequence[tuple[Formula, Any, int]], multiplies: bool) -> Any:
    """A term is a formula, its variable, and the present value of that."""
    if multiplies:
        return size // math.prod(near for _, _, near in terms) * math.prod(x for _, x, _ in terms)
    return sum(formula(x) for formula, x, _ in terms) - (len(terms) - 1) * size


def _joint_sizes(
    measure: Measure, formulas: dict[int, list[Formula]], variables: list[Any], present: list[int]
) -> list[Any] | None:
    """The sizes as functions of all the variables at once, if sums and products describe them."""
    trials = [{v: hint(variables[v]) * (first + v) for v in formulas} for first in (2, 11)]
    measured = [(trial, sizes) for trial in trials if (sizes := measure(trial)) is not None]
    if not measured or any(len(sizes) != len(present) for _, sizes in measured):
        return None
    results = []
    for i, size in enumerate(present):

        def value(values: Any, multiplies: bool, i: int = i, size: int = size) -> Any:
            terms = [(each[i], values[v], hint(variables[v])) for v, each in formulas.items() if each[i].a != 0]
            return _combined(size, terms, multiplies)

        # The trials could not tell floor(x / 2) + floor(y / 2) from floor((x + y) / 2).
        if sum(each[i].c > 1 for each in formulas.values()) > 1:
            return None
        ways = [way for way in (False, True) if all(value(trial, way) == sizes[i] for trial, sizes in measured)]
        if not ways:
            return None
        results.append(value(variables, ways[0]))
    return results


def sizes(symbols: Sequence[Any], present: list[int], sizes_with: Callable[[Callable[[Any], Any]], Any]) -> list[Any]:
    """`present` has the results' sizes now. `sizes_with` infers them after a function has replaced each symbol."""
    distinct = {symbol.node.expr: symbol for symbol in symbols}
    variables = list(distinct.values())
    variable_of = {expression: v for v, expression in enumerate(distinct)}

    def measure(values: dict[int, int]) -> list[int] | None:
        def size(x: Any) -> Any:
            return values.get(variable_of[x.node.expr], hint(x)) if isinstance(x, torch.SymInt) else x

        measured: list[int] | None = sizes_with(size)
        return measured

    def measure_one(v: int, x: int) -> list[int] | None:
        return measure({v: x})

    formulas: dict[int, list[Formula]] = {}
    for v, (expression, symbol) in enumerate(distinct.items()):
        near = hint(symbol)
        if variable_of[expression] != v or near < 1:
            continue
        # Symbols that must be equal, such as the batches of an input and a target, can only vary as one.
        equals = [u for u in range(v + 1, len(variables)) if hint(variables[u]) == near]
        groups = [*islice(chain.from_iterable(combinations(equals, n) for n in range(4)), 200), tuple(equals)]
        for u in next((g for g in groups if measure(dict.fromkeys([v, *g], 2 * near)) is not None), ()):
            torch._check(variables[u] == symbol)
            variable_of[list(distinct)[u]] = v
        if (found := _formulas_for(partial(measure_one, v), near, present)) is not None:
            formulas[v] = found
    results = None
    while formulas and (results := _joint_sizes(measure, formulas, variables, present)) is None:
        formulas.popitem()  # The first are the input's, and the last those of weights and options.
    for expression, symbol in distinct.items():
        if variable_of[expression] not in formulas:
            int(symbol)
    return present if results is None else results
