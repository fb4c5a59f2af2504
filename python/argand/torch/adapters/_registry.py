"""The adapters, by the classes that they serve. No package is imported: a class is known by its name."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

Forward = TypeVar("Forward", bound=Callable[..., Any])


@dataclass(frozen=True)
class Adapter:
    forward: Callable[..., Any]
    samples: Callable[[Any], list[Any]]
    obstacle: Callable[[Any], str | None]


_ADAPTERS: dict[type | str, Adapter] = {}


def register(
    *classes: type | str,
    samples: Callable[[Any], list[Any]],
    obstacle: Callable[[Any], str | None] = lambda layer: None,
) -> Callable[[Forward], Forward]:
    """Decorates a function `forward(layer, *args, **kwargs)` that computes what the layers of these classes do.

    It reads the layer's own parameters and updates its buffers. It may return `NotImplemented`, before it has changed
    anything, to leave a call to the layer. A name such as "package.nn.Layer" stands for the class `Layer` in that
    module or in any below it.

    `samples(layer)` lists small inputs for the probe, each a tensor or a tuple of arguments. `obstacle(layer)` may
    give a reason to leave a layer alone, which completes the words "since it".
    """

    def add(forward: Forward) -> Forward:
        _ADAPTERS.update(dict.fromkeys(classes, Adapter(forward, samples, obstacle)))
        return forward

    return add


def adapter_for(kind: type) -> Adapter | None:
    """The one that names this very class most closely."""
    path = kind.__module__.split(".")
    names = (".".join([*path[:depth], kind.__qualname__]) for depth in range(len(path), 0, -1))
    return next((_ADAPTERS[key] for key in (kind, *names) if key in _ADAPTERS), None)
