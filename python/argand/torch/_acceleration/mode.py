"""The function mode that offers PyTorch's calls to the routes. It slows every call a little, even `x.shape`."""

from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec, TypeVar

import torch
from torch import Tensor
from torch._C import _get_function_stack_at, _len_torch_function_stack
from torch._C._dynamo.eval_frame import _FrameAction, _FrameExecStrategy, set_code_exec_strategy
from torch.compiler import is_dynamo_compiling
from torch.fx import Proxy
from torch.overrides import TorchFunctionMode

from ..functional._arguments import Accuracy
from .fallback import is_for_pytorch
from .routes import ROUTES, TRACEABLE_ROUTES, Route

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")
_LISTS = (tuple, list)


def _saved_tensor_hooks() -> object:
    return torch._C._autograd._top_saved_tensors_default_hooks(False)


class Routing(TorchFunctionMode):
    """Serves one call of a module's method. `is_traced` says that torch.compile has made it."""

    def __init__(self, accuracy: Accuracy, *, is_traced: bool) -> None:
        self.accuracy = accuracy
        self.is_traced = is_traced
        self.hooks = None if is_traced else _saved_tensor_hooks()
        self.has_gained = False

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: dict[str, Any] | None = None) -> Any:
        if kwargs is None:
            kwargs = {}
        if is_dynamo_compiling():
            result = self._trace(func, args, kwargs)
        elif func in ROUTES:
            result = self._run(ROUTES[func], args, kwargs)
        else:
            return func(*args, **kwargs)
        return func(*args, **kwargs) if result is NotImplemented else result

    def _run(self, route: Route, args: Any, kwargs: dict[str, Any]) -> Any:
        # Other hooks mean that a checkpoint has begun since the method did. It will be recomputed without this mode.
        if not _concerns(route, args, kwargs) or _saved_tensor_hooks() != self.hooks:
            return NotImplemented
        try:
            result = self._offer(route, args, kwargs)
        except (TypeError, ValueError):
            return NotImplemented
        self.has_gained |= result is not NotImplemented
        return result

    def _trace(self, func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        from .tracing import is_static

        # Compiled code inside an eager method could not tell that method of a gain.
        if not self.is_traced or func not in TRACEABLE_ROUTES:
            return NotImplemented
        route = TRACEABLE_ROUTES[func]
        if not _concerns(route, args, kwargs) or (route.compares_sizes and not is_static(_flattened(args, kwargs))):
            return NotImplemented
        return self._offer(route, args, kwargs)

    def _offer(self, route: Route, args: Any, kwargs: dict[str, Any]) -> Any:
        if route.takes_accuracy:
            return route.run(*args, **kwargs, accuracy=self.accuracy)
        return route.run(*args, **kwargs)


# At a graph break the mode runs eagerly, and Dynamo would compile it anew for each function that passes through.
set_code_exec_strategy(Routing.__torch_function__.__code__, _FrameExecStrategy(_FrameAction.SKIP, _FrameAction.SKIP))


def _flattened(args: Any, kwargs: dict[str, Any]) -> list[Any]:
    return [x for given in (*args, *kwargs.values()) for x in (given if isinstance(given, _LISTS) else (given,))]


def _concerns(route: Route, args: Any, kwargs: dict[str, Any]) -> bool:
    """Whether the route may be asked. Most calls that come here are real, so those are turned away first."""
    operands, is_candidate = [], route.takes_real
    for x in _flattened(args, kwargs):
        if isinstance(x, Tensor):
            operands.append(x)
            is_candidate = is_candidate or x.dtype.is_complex
        elif isinstance(x, Proxy):
            return False
    for keyword in kwargs:
        if keyword not in route.keywords:
            return False
    return is_candidate and not is_for_pytorch(*operands)


def active_routing() -> Routing | None:
    """The innermost function mode, if it is ours."""
    depth = _len_torch_function_stack()
    mode = _get_function_stack_at(depth - 1) if depth else None
    return mode if isinstance(mode, Routing) else None


def without_routing(method: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """Decorates a method that has nothing to gain from the mode, so that it does not pay for it."""

    def unrouted(*args: Parameters.args, **kwargs: Parameters.kwargs) -> Result:
        mode = active_routing() if _len_torch_function_stack() else None
        if mode is None:
            return method(*args, **kwargs)
        try:
            torch._C._pop_torch_function_stack()
            return method(*args, **kwargs)
        finally:
            if active_routing() is not mode:  # A KeyboardInterrupt may have come before the pop.
                torch._C._push_on_torch_function_stack(mode)

    # Dynamo allows each code object only a few compilations.
    unrouted.__code__ = unrouted.__code__.replace()
    return wraps(method)(unrouted)
