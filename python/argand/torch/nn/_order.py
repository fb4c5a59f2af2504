"""Lets activations pass between layers in the library's memory order, and restores PyTorch's where it can be seen.

A model sees the order through `view`, and through dropout, whose masks follow memory. So a result in any order travels
with the order that PyTorch would have given it, which is None if the tensor is already as PyTorch would have it.
"""

from collections.abc import Callable
from typing import Any, ClassVar, TypeVar

from torch import Tensor, nn
from torch._C._dynamo.eval_frame import (
    _FrameAction,
    _FrameExecStrategy,
    get_eval_frame_callback,
    set_code_exec_strategy,
)
from torch.compiler import is_dynamo_compiling
from torch.nn.modules import module as _module

from .._acceleration.fallback import is_foreign
from .._acceleration.mode import without_routing
from .._strides import Order, in_order, row_major
from . import _generated

Layer = TypeVar("Layer", bound=type[nn.Module])

# The classes that give the same values in any order, and whose result has the order of their input.
# Dynamo 2.8 can search a dictionary of classes, but not a set.
_ELEMENTWISE: dict[type, None] = dict.fromkeys(
    [
        *(getattr(_generated, name) for name in _generated.__all__),
        *(nn.Identity, nn.Tanh, nn.Sigmoid, nn.ReLU, nn.LeakyReLU, nn.ELU, nn.GELU, nn.SiLU, nn.Softplus),
        *(nn.Dropout1d, nn.Dropout2d, nn.Dropout3d),
    ]
)


def elementwise(kind: Layer) -> Layer:
    _ELEMENTWISE[kind] = None
    return kind


class AnyOrder(nn.Module):
    """A layer that can take its input in any order, and leave its result in any."""

    # The `forward` whose work `_forward_in_any_order` does. A subclass with another one is called as usual.
    _ordering_forward: ClassVar[Callable[..., Any]]

    def _forward_in_any_order(self, order: Order | None, input: Any) -> tuple[Any, Order | None]:
        raise NotImplementedError


def is_observed(module: nn.Module) -> bool:
    """Whether a call of the module does more than run the `forward` of its class."""
    return bool(
        module._forward_hooks
        or module._forward_pre_hooks
        or module._backward_hooks
        or module._backward_pre_hooks
        or _module._global_forward_hooks
        or _module._global_forward_pre_hooks
        or _module._global_backward_hooks
        or _module._global_backward_pre_hooks
        or module._compiled_call_impl is not None
        or "forward" in module.__dict__
        or "_conv_forward" in module.__dict__
    )


def takes_any_order(kind: type[nn.Module]) -> bool:
    forward = getattr(kind, "_ordering_forward", None)
    return forward is not None and kind.forward is forward and kind.__call__ is nn.Module.__call__


def is_elementwise(module: Any) -> bool:
    if type(module) is nn.Dropout:
        return not module.training or module.p == 0
    # In place, it would overwrite a result that the layer before it may have saved.
    return type(module) in _ELEMENTWISE and not module.__dict__.get("inplace")


@without_routing
def _step(module: Any, order: Order | None, *args: Any) -> tuple[Any, Order | None]:
    return module._forward_in_any_order(order, *args)  # type: ignore[no-any-return]


def forward_in_any_order(module: Any, input: Any, order: Order | None, *args: Any) -> tuple[Any, Order | None]:
    """Calls a module, or any function, on an input that stands for one in `order`. Returns the same of the result."""
    # After a graph break, torch.compile compiles each function that is called, which had best be the module's own.
    is_after_break = not is_dynamo_compiling() and get_eval_frame_callback()
    if isinstance(module, nn.Module) and not is_after_break:
        if takes_any_order(type(module)):
            # A tracer must see each layer's call. An input that comes with an order has passed that test before.
            if not is_observed(module) and (order is not None or (type(input) is Tensor and not is_foreign())):
                return _step(module, order, input, *args)
        elif order is not None and is_elementwise(module) and not is_observed(module):
            return module.forward(input, *args), order
    return module(input if order is None else in_order(input, order), *args), None


# Dynamo may inline it, but would soon run out of compilations for it as a function by itself.
set_code_exec_strategy(forward_in_any_order.__code__, _FrameExecStrategy(_FrameAction.SKIP, _FrameAction.DEFAULT))


def call_in_any_order(module: Callable[..., Any], input: Any, *args: Any) -> Any:
    """Calls a module for code that does not mind the result's memory order, and that need not mind the arguments'."""
    order = row_major(input.dim()) if isinstance(input, Tensor) and not input.is_contiguous() else None
    others = [x.contiguous() if isinstance(x, Tensor) else x for x in args]
    return forward_in_any_order(module, input, order, *others)[0]
