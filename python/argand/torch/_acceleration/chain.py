"""A `Sequential` that passes activations from layer to layer in whatever memory order they come."""

from typing import Any

from torch import Tensor, nn

from ..nn._order import forward_in_any_order, takes_any_order
from ..nn._strides import Order, in_order
from .fallback import is_foreign
from .swapping import original_class


def chaining(original: Any) -> dict[str, Any]:
    """The factory of its class."""

    def in_any_order(self: nn.Sequential, order: Order | None, input: Any) -> tuple[Any, Order | None]:
        for module in self:
            input, order = forward_in_any_order(module, order, input)
        return input, order

    def forward(self: nn.Sequential, input: Any) -> Any:
        # A tracer must see each layer's call.
        if not isinstance(input, Tensor) or is_foreign(input):
            return original.forward(self, input)
        return in_order(*in_any_order(self, None, input))

    return {"forward": forward, "_ordering_forward": forward, "_forward_in_any_order": in_any_order}


def gains_from_chaining(module: nn.Module) -> bool:
    """Its children must have been swapped already."""
    if original_class(module).forward is not nn.Sequential.forward:
        return False
    return any(takes_any_order(type(child)) for child in module.children())
