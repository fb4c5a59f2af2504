"""Makes torch.utils.checkpoint recompute in the precision of the forward pass.

It restores the state of torch.autocast, but no function mode, and only its caller can pass it a context. So the first
`autocast` wraps the two places where it keeps a function for later.
"""

from collections.abc import Callable
from contextlib import nullcontext
from functools import cache, wraps
from typing import Any

from torch.utils import checkpoint

from .._autocast import scopes
from ._mode import MixedPrecision


@cache
def follow_checkpoints() -> None:
    reentrant: Any = checkpoint.CheckpointFunction
    reentrant.forward = staticmethod(_binding(reentrant.forward, "run_function"))
    frame: Any = checkpoint._CheckpointFrame
    frame.__init__ = _binding(frame.__init__, "recompute_fn")


def _binding(method: Callable[..., Any], attribute: str) -> Callable[..., Any]:
    """The method, after which the function that it has put in the attribute is bound to the present scopes."""

    @wraps(method)
    def binding(owner: object, *args: Any, **kwargs: Any) -> Any:
        result = method(owner, *args, **kwargs)
        setattr(owner, attribute, _in_scopes(getattr(owner, attribute), scopes.cpu, scopes.cuda))
        return result

    return binding


def _in_scopes(function: Callable[..., Any], cpu: bool, cuda: bool) -> Callable[..., Any]:
    def recompute(*args: Any, **kwargs: Any) -> Any:
        outer = scopes.cpu, scopes.cuda
        scopes.cpu, scopes.cuda = cpu, cuda
        try:
            with MixedPrecision() if cpu or cuda else nullcontext():
                return function(*args, **kwargs)
        finally:
            scopes.cpu, scopes.cuda = outer

    return recompute
