"""The class that a layer has while an adapter runs it."""

from functools import cache
from typing import Any

from torch import Tensor, nn

from ..adapters._registry import Adapter


@cache
def adapted_class(original: type[nn.Module], adapter: Adapter) -> type[nn.Module]:
    run, own = adapter.forward, original.forward

    def in_any_order(self: nn.Module, *args: Any, **kwargs: Any) -> Any:
        result = run(self, *args, **kwargs)
        return own(self, *args, **kwargs) if result is NotImplemented else result

    def forward(self: nn.Module, *args: Any, **kwargs: Any) -> Any:
        result = in_any_order(self, *args, **kwargs)
        return result.contiguous() if isinstance(result, Tensor) else result

    return type(original.__name__, (original,), {"forward": forward, "_forward_in_any_order": in_any_order})
