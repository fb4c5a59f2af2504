"""Lets a container pass activations from layer to layer in whatever memory order they come."""

import inspect
from functools import cache
from types import FunctionType
from typing import Any, NamedTuple

import torch
from torch import nn

from .._strides import Order, in_order
from ..nn._order import forward_in_any_order, takes_any_order
from .linking import IN_ORDER, STEP, Linker
from .mode import without_routing
from .names import is_user_written
from .recompiling import recompiled
from .swapping import original_class

_UNUSUAL = inspect.CO_VARARGS | inspect.CO_VARKEYWORDS | inspect.CO_GENERATOR | inspect.CO_COROUTINE
# Code that uses these can see its variables without naming them.
_INTROSPECTION = frozenset({"locals", "vars", "eval", "exec", "_getframe", "currentframe"})


class _Linked(NamedTuple):
    """Two versions of a `forward`. The first stands in for it, and the second is for `forward_in_any_order`."""

    closed: Any
    open: Any
    has_links: bool


def _sequence(self: nn.Sequential, order: Order | None, input: Any) -> tuple[Any, Order | None]:
    for module in self:
        input, order = forward_in_any_order(module, input, order)
    return input, order


@cache
def _linked(forward: Any) -> _Linked | None:
    if forward is nn.Sequential.forward:
        return _Linked(lambda self, input: in_order(*_sequence(self, None, input)), _sequence, True)
    if not isinstance(forward, FunctionType) or not is_user_written(forward):
        return None
    code = forward.__code__
    # fx rewrites the code of a `forward` with keyword-only or variable arguments, which a wrapper would not survive.
    if code.co_flags & _UNUSUAL or code.co_kwonlyargcount or code.co_argcount < 2 or _INTROSPECTION & {*code.co_names}:
        return None
    linkers = Linker(code, has_open_ends=False), Linker(code, has_open_ends=True)
    closed, open = (recompiled(forward, linker.rewrite) for linker in linkers)
    return _Linked(closed, open, linkers[0].links > 0) if closed and open else None


def linked_methods(original: Any) -> dict[str, Any]:
    """The methods that a container's class needs, or none if its source cannot be found."""
    linked, code = _linked(original.forward), getattr(original.forward, "__code__", None)
    if linked is None:
        return {}

    def is_current() -> bool:
        """The user may patch or reload the class."""
        return torch.compiler.is_dynamo_compiling() or getattr(original.forward, "__code__", None) is code

    def in_any_order(self: nn.Module, order: Order | None, input: Any, *args: Any) -> Any:
        if is_current():
            return linked.open(self, order, input, *args)
        return original.forward(self, in_order(input, order), *args), None

    def forward(self: nn.Module, /, *args: Any, **kwargs: Any) -> Any:
        return (linked.closed if is_current() else original.forward)(self, *args, **kwargs)

    helpers = {STEP: staticmethod(forward_in_any_order), IN_ORDER: staticmethod(in_order)}
    return helpers | {"forward": forward, "_forward_in_any_order": in_any_order}


def chaining(original: Any) -> dict[str, Any]:
    """The factory for a container whose own calls are not routed. It can be a link in its parent's chain."""
    if methods := linked_methods(original):
        methods["forward"] = methods["_ordering_forward"] = without_routing(methods["forward"])
    return methods


def gains_from_chaining(module: nn.Module, *, is_alone: bool) -> bool:
    """Its layers must have been swapped already. `is_alone` says that it will be no link in a longer chain."""
    if "forward" in vars(module) or isinstance(module, (nn.modules.lazy.LazyModuleMixin, torch.fx.GraphModule)):
        return False
    if not any(takes_any_order(type(layer)) for layer in module.modules() if layer is not module):
        return False
    linked = _linked(getattr(original_class(module), "forward", None))
    return linked is not None and (linked.has_links or not is_alone)
