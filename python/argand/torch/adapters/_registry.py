"""The adapters, by the classes that they serve. No package is imported: a class is known by its name."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar
from uuid import uuid4

from torch import nn

from ..functional._arguments import Accuracy

Forward = TypeVar("Forward", bound=Callable[..., Any])


@dataclass(frozen=True)
class Adapter:
    forward: Callable[..., Any]
    samples: Callable[[Any], list[Any]]
    obstacle: Callable[[Any], str | None]
    least_elements: int
    # Tells a saved model whether its proofs are for this adapter, in this process.
    token: str = field(default_factory=lambda: uuid4().hex)


_ADAPTERS: dict[type | str, Adapter] = {}


def _require_function(role: str, value: object) -> None:
    if not callable(value):
        raise TypeError(f"register: {role} must be a function of the layer, but is of type {type(value).__name__}")


def register(
    *classes: type | str,
    samples: Callable[[Any], list[Any]],
    obstacle: Callable[[Any], str | None] = lambda layer: None,
    least_elements: int = 0,
) -> Callable[[Forward], Forward]:
    """Decorates a function `forward(layer, *args, **kwargs)` that computes what the layers of these classes do.

    It reads the layer's own parameters and updates its buffers. It may return `NotImplemented`, before it has changed
    anything, to leave a call to the layer. A name such as "package.nn.Layer" stands for the class `Layer` in that
    module or in any below it. A subclass that keeps the `forward` is served too.

    `samples(layer)` lists small inputs for the probe, each a tensor or a tuple of arguments. `obstacle(layer)` may
    give a reason to leave a layer alone, which completes the words "since it". A call on the CPU whose first argument
    has fewer than `least_elements` elements stays with the layer, since the adapter would be no faster.
    """
    if not classes:
        raise TypeError("register: it needs at least one class, or the name of one")
    for kind in classes:
        if not isinstance(kind, str) and not (isinstance(kind, type) and issubclass(kind, nn.Module)):
            raise TypeError(f"register: a class must derive from torch.nn.Module, or be a name, but one is {kind!r}")
        if isinstance(kind, str) and not ("." in kind and all(map(str.isidentifier, kind.split(".")))):
            raise ValueError(f"register: a name must have the form 'package.Class', but one is {kind!r}")
    _require_function("samples", samples)
    _require_function("obstacle", obstacle)
    if not isinstance(least_elements, int):
        raise TypeError(f"register: least_elements must be an integer, but is {least_elements!r}")

    def add(forward: Forward) -> Forward:
        _require_function("what it decorates", forward)
        _ADAPTERS.update(dict.fromkeys(classes, Adapter(forward, samples, obstacle, least_elements)))
        return forward

    return add


def _named(kind: type) -> Adapter | None:
    """The one that names this very class most closely."""
    path = kind.__module__.split(".")
    names = (".".join([*path[:depth], kind.__qualname__]) for depth in range(len(path), 0, -1))
    return next((_ADAPTERS[key] for key in (kind, *names) if key in _ADAPTERS), None)


def adapter_for(kind: type[nn.Module]) -> Adapter | None:
    """That of the class, or else of its nearest base with the same `forward`."""
    forward = getattr(kind, "forward", None)  # The class of a scripted module has none.
    alike = (base for base in kind.__mro__ if getattr(base, "forward", None) is forward)
    return next(filter(None, map(_named, alike)), None)


def accuracy_of(layer: nn.Module) -> Accuracy:
    """What `accelerate` was asked for, in an adapted layer or any module inside one."""
    accuracy: Accuracy = layer.__dict__.get("_argand_accuracy")
    return accuracy
