"""Lets a container pass activations from layer to layer in whatever memory order they come."""

import inspect
from functools import cache
from types import CodeType, FunctionType
from typing import Any, NamedTuple

import torch
from torch import nn
from torch.nn.modules.lazy import LazyModuleMixin

from .._strides import Order, in_order
from ..nn._order import AnyOrder, forward_in_any_order, takes_any_order
from .linking import IN_ORDER, STEP, Linker
from .mode import without_routing
from .names import is_user_written
from .patches import forward_watch, has_plain_forward, is_patched
from .recompiling import recompiled
from .swapping import original_class

_VARIADIC = inspect.CO_VARARGS | inspect.CO_VARKEYWORDS
_SUSPENDING = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR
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


_SEQUENCE = _Linked(lambda self, input: in_order(*_sequence(self, None, input)), _sequence, True)


@cache
def _rewritten(forward: FunctionType, code: CodeType) -> _Linked | None:
    """The code is part of the cache's key, since reloading may give a function another."""
    # fx rewrites the code of a `forward` with keyword-only or variable arguments, which a wrapper would not survive.
    if code.co_flags & (_VARIADIC | _SUSPENDING) or code.co_kwonlyargcount or code.co_argcount < 2:
        return None
    if _INTROSPECTION & {*code.co_names}:
        return None
    linkers = Linker(code, has_open_ends=False), Linker(code, has_open_ends=True)
    closed, open = (recompiled(forward, linker.rewrite) for linker in linkers)
    if closed is None or open is None:
        return None
    closed.__kwdefaults__ = open.__kwdefaults__ = {STEP: forward_in_any_order, IN_ORDER: in_order}
    return _Linked(closed, open, linkers[0].links > 0)


def _linked(kind: Any) -> _Linked | None:
    if not has_plain_forward(kind):
        return None
    forward = kind.forward
    if forward is nn.Sequential.forward and not is_patched(nn.Sequential):
        return _SEQUENCE
    return _rewritten(forward, forward.__code__) if is_user_written(forward) else None


def linked_methods(original: Any) -> dict[str, Any]:
    """The methods that a container's class needs, or none if its source cannot be found."""
    linked, is_current = _linked(original), forward_watch(original)
    if linked is None:
        return {}

    def in_any_order(self: nn.Module, order: Order | None, input: Any, *args: Any) -> Any:
        if is_current():
            return linked.open(self, order, input, *args)
        return original.forward(self, in_order(input, order), *args), None

    def forward(self: nn.Module, /, *args: Any, **kwargs: Any) -> Any:
        return (linked.closed if is_current() else original.forward)(self, *args, **kwargs)

    return {"forward": forward, "_forward_in_any_order": in_any_order}


def chaining(original: Any) -> dict[str, Any]:
    """The factory for a container whose own calls are not routed. It can be a link in its parent's chain."""
    if methods := linked_methods(original):
        methods["forward"] = methods["_ordering_forward"] = without_routing(methods["forward"])
    return methods


def gains_from_chaining(module: nn.Module, *, is_alone: bool) -> bool:
    """Its layers must have been swapped already. `is_alone` says that it will be no link in a longer chain."""
    # The `forward` that a subclass inherits from one of our layers needs that layer's `_forward_in_any_order`.
    if "forward" in vars(module) or isinstance(module, (AnyOrder, LazyModuleMixin, torch.fx.GraphModule)):
        return False
    if not any(takes_any_order(type(layer)) for layer in module.modules() if layer is not module):
        return False
    linked = _linked(original_class(module))
    return linked is not None and (linked.has_links or not is_alone)
