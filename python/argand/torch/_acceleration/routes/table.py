"""The table of routes. A route is a function with the parameters of a function of PyTorch's, and with its results.

It returns NotImplemented for a call that it would serve differently or more slowly. It may also raise TypeError or
ValueError, and PyTorch then gets the call and raises its own error. The choice must depend only on the arguments and on
the state that a checkpoint restores, since a recomputation has to save the same tensors as its first run.
"""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

Run = TypeVar("Run", bound=Callable[..., Any])


@dataclass(frozen=True)
class Route:
    name: str
    run: Callable[..., Any]
    # A call with any other keyword, such as `out`, is PyTorch's.
    keywords: tuple[str, ...]
    takes_accuracy: bool
    # Otherwise it is only asked about calls with a complex operand.
    takes_real: bool
    # Under torch.compile, each comparison of a symbolic size would be one more reason to compile again.
    compares_sizes: bool


ROUTES: dict[Callable[..., Any], Route] = {}
TRACEABLE_ROUTES: dict[Callable[..., Any], Route] = {}


def route(
    name: str,
    *functions: Callable[..., Any],
    takes_real: bool = False,
    reads_values: bool = False,
    compares_sizes: bool = True,
) -> Callable[[Run], Run]:
    """Decorates the route of these functions. If it reads the values of tensors, torch.compile goes without it."""

    def add(run: Run) -> Run:
        parameters = inspect.signature(run).parameters
        keywords = tuple(keyword for keyword in parameters if keyword != "accuracy")
        entry = Route(name, run, keywords, "accuracy" in parameters, takes_real, compares_sizes)
        entries = dict.fromkeys(functions, entry)
        ROUTES.update(entries)
        if not reads_values:
            TRACEABLE_ROUTES.update(entries)
        return run

    return add
