"""The methods that a layer has while an adapter runs it."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import torch
from torch import Tensor, nn
from torch.compiler import is_dynamo_compiling
from torch.utils._pytree import tree_flatten, tree_leaves, tree_unflatten

from .._autocast import WIDENED
from .._strides import Order, in_order, is_channels_last, order_of, row_major
from ..adapters._registry import Adapter, adapter_for
from ..nn._order import AnyOrder, is_observed
from .fallback import is_for_pytorch
from .mode import without_routing
from .patches import forward_version, forward_watch
from .probe import Terms, Verdict, probe
from .swapping import Swapped, made_class, original_class, override, swap, swapped_by, unswap

# The children of a module, each with its own.
Family: TypeAlias = tuple[tuple[nn.Module | None, "Family"], ...]


@dataclass(frozen=True)
class Proof:
    """Holds for one adapter, and for the `forward` and the children that the layer had in the probe."""

    token: str
    version: tuple[int, int]
    terms: dict[bool, Terms]
    family: Family


def _family_of(module: nn.Module | None) -> Family:
    return () if module is None else tuple((child, _family_of(child)) for child in module._modules.values())


def is_intact(module: nn.Module, family: Family, tensors: list[Any]) -> bool:
    """Whether nobody could tell that the adapter skips the children. It adds everyone's tensors to the list."""
    tensors.extend(module._parameters.values())
    tensors.extend(module._buffers.values())
    if len(module._modules) != len(family):
        return False
    for child, (known, grandchildren) in zip(module._modules.values(), family):  # noqa: B905
        # DataParallel makes replicas for each call.
        if child is not known and not (type(child) is type(known) and "_is_replica" in child.__dict__):
            return False
        if child is None:
            continue
        if child.training != module.training or is_observed(child) or not is_intact(child, grandchildren, tensors):
            return False
    return True


def _operands(arguments: tuple[Any, ...]) -> list[Any]:
    """The tensors among the arguments, and what stands for them in fx."""
    plain = len(arguments) == 1 and isinstance(arguments[0], Tensor)
    return [x for x in (arguments if plain else tree_leaves(arguments)) if isinstance(x, (Tensor, torch.fx.Proxy))]


def _copied(x: Any) -> Any:
    return x.clone() if isinstance(x, Tensor) and torch.is_grad_enabled() else x


def _in_own_order(result: Any, terms: Terms, given: Order, is_last: bool) -> Any:
    """For a result that is more than one tensor."""
    leaves, structure = tree_flatten(result)
    ordered, position = [], 0
    for y in leaves:
        if isinstance(y, Tensor):
            y = in_order(_copied(y) if terms.copies_output else y, terms.orders.of(position, y.dim(), given, is_last))
            position += 1
        ordered.append(y)
    return tree_unflatten(ordered, structure)


def _serve(
    run: Callable[..., Any], layer: Any, order: Order | None, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> tuple[Any, Order | None] | None:
    """The adapter's result and the order that the layer's would have, or None if the call is for the layer."""
    proof: Proof | None = layer._argand_proof
    state: list[Any] = []
    if proof is None or layer.training not in proof.terms or not is_intact(layer, proof.family, state):
        return None
    if is_for_pytorch(*_operands((*args, *kwargs.values())), *state):
        return None
    terms, input = proof.terms[layer.training], args[0]
    given = order if order is not None else order_of(input) if isinstance(input, Tensor) else ()
    if terms.needs_row_major and given != row_major(len(given)):
        return None
    # An input that comes with an order is the result of another of our layers, which nobody else can overwrite.
    if terms.copies_input and order is None:
        args = tuple([_copied(x) for x in args])
    if terms.minds_order and order is not None:
        args, order = (in_order(input, order), *args[1:]), None

    result = run(layer, *args, **kwargs)
    if result is NotImplemented:
        return None
    if result is args[0]:
        return result, order
    is_last = terms.orders.has_filters and any(x is not None and is_channels_last(x) for x in state)
    if not isinstance(result, Tensor):
        return _in_own_order(result, terms, given, is_last), None
    return _copied(result) if terms.copies_output else result, terms.orders.of(0, result.dim(), given, is_last)


def _is_small(x: Any, least: int) -> bool:
    """A compiled call has no fixed cost to fear, and the layer's own code may not take 16 bits."""
    if is_dynamo_compiling() or type(x) is not Tensor or not x.is_cpu:
        return False
    # An input in another order would be copied for the layer, and its result again for the next one.
    return bool(x.numel() < least and x.dtype not in WIDENED and x.is_contiguous())


def _accepted(adapter: Adapter) -> tuple[float, tuple[str, ...] | None]:
    """How many arguments the adapter takes by position, and which by name. None stands for all."""
    parameters = list(inspect.signature(adapter.forward).parameters.values())
    kinds = [parameter.kind for parameter in parameters]
    Parameter = inspect.Parameter
    count = kinds.count(Parameter.POSITIONAL_ONLY) + kinds.count(Parameter.POSITIONAL_OR_KEYWORD) - 1
    names = None if Parameter.VAR_KEYWORD in kinds else tuple(parameter.name for parameter in parameters)
    return torch.inf if Parameter.VAR_POSITIONAL in kinds else count, names


@dataclass(frozen=True)
class Adapting:
    """The factory of an adapted class."""

    adapter: Adapter
    # A class serves only the `forward` for which it was made, so a patched one needs another.
    version: tuple[int, int]

    def __call__(self, original: Any) -> dict[str, Any]:
        run, is_current = self.adapter.forward, forward_watch(original)
        most, names = _accepted(self.adapter)
        least = self.adapter.least_elements

        def in_any_order(self: Any, order: Order | None, /, *args: Any, **kwargs: Any) -> tuple[Any, Order | None]:
            fits = 0 < len(args) <= most and not (kwargs and names and any(name not in names for name in kwargs))
            gains = fits and not (least and _is_small(args[0], least))
            if gains and is_current() and (served := _serve(run, self, order, args, kwargs)) is not None:
                return served
            if order is not None:
                args = (in_order(args[0], order), *args[1:])
            return original.forward(self, *args, **kwargs), None

        @without_routing
        def forward(self: Any, /, *args: Any, **kwargs: Any) -> Any:
            return in_order(*in_any_order(self, None, *args, **kwargs))

        def set_state(self: Any, state: Any) -> None:
            original.__setstate__(self, state)
            _renew(self)

        methods = {"forward": forward, "_argand_proof": None, "__reduce_ex__": _reduce, "__setstate__": set_state}
        if issubclass(original, AnyOrder):  # Its own `forward` needs its own `_forward_in_any_order`.
            return methods
        return methods | {"_ordering_forward": forward, "_forward_in_any_order": in_any_order}


def is_adapted(module: nn.Module) -> bool:
    return isinstance(swapped_by(module), Adapting)


def adapt(layer: nn.Module, adapter: Adapter, verdict: Verdict) -> None:
    """Swaps the layer, or notes for the report why not."""
    if verdict.terms:
        version = forward_version(original_class(layer))
        swap(layer, Adapting(adapter, version))
        override(layer, "_argand_proof", Proof(adapter.token, version, verdict.terms, _family_of(layer)))
    else:
        unswap(layer)
        override(layer, "_argand_reason", verdict.reason)


def _reduce(layer: Any, protocol: int) -> Any:
    """Leaves the adapter out, since the process that loads the layer has its own."""
    function, arguments, *rest = Swapped.__reduce_ex__(layer, protocol)
    is_made_again = len(arguments) > 1 and isinstance(arguments[1], Adapting)
    return (_new, (arguments[0], *arguments[2:]), *rest) if is_made_again else (function, arguments, *rest)


def _new(original: type[nn.Module], *arguments: Any) -> nn.Module:
    adapter = adapter_for(original)
    kind = made_class(original, Adapting(adapter, forward_version(original))) if adapter else original
    return kind.__new__(kind, *arguments)


def _renew(layer: Any) -> None:
    """A layer that is loaded or copied may meet another release of its package, or a patch. Then it is probed again."""
    adapter, proof = swapped_by(layer).adapter, layer._argand_proof  # type: ignore[union-attr]
    if proof is not None and (proof.token, proof.version) != (adapter.token, forward_version(original_class(layer))):
        adapt(layer, adapter, probe(layer, adapter))
