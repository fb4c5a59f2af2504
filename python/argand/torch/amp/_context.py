"""The context that turns mixed precision on."""

from collections.abc import Iterator
from contextlib import ContextDecorator, contextmanager
from typing import Any, Self

import torch

from .._autocast import scopes
from ._checkpoint import follow_checkpoints
from ._mode import MixedPrecision


class autocast(ContextDecorator):
    """`torch.autocast` for real and complex operands alike: products run in `dtype`, and keep 16-bit activations.

    It is a context manager and a decorator, and applies to the thread that enters it. `dtype` is `torch.float16` or
    `torch.bfloat16`, with the default of `torch.autocast`. Inside, `torch.autocast` governs complex operands too.
    """

    def __init__(
        self,
        device_type: str,
        dtype: torch.dtype | None = None,
        enabled: bool = True,
        cache_enabled: bool | None = None,
    ) -> None:
        if device_type not in ("cpu", "cuda"):
            raise ValueError(f"autocast: device_type must be 'cpu' or 'cuda', but is {device_type!r}")
        if enabled and dtype not in (None, torch.float16, torch.bfloat16):
            raise TypeError(f"autocast: dtype must be torch.float16 or torch.bfloat16, but is {dtype!r}")
        self._arguments = (device_type, dtype, enabled, cache_enabled)

    # The state is the thread's, so that one object can be entered again, within itself and on other threads.
    def __enter__(self) -> Self:
        scope = _scope(*self._arguments)
        scope.__enter__()
        scopes.entered.append(scope)
        return self

    def __exit__(self, kind: Any, error: Any, traceback: Any) -> None:
        scopes.entered.pop().__exit__(kind, error, traceback)


@contextmanager
def _scope(device_type: str, dtype: torch.dtype | None, enabled: bool, cache_enabled: bool | None) -> Iterator[None]:
    """A generator, which torch.compile either traces with its caller or leaves alone."""
    if not torch.compiler.is_compiling():
        follow_checkpoints()
    cpu, cuda = scopes.cpu, scopes.cuda
    with torch.autocast(device_type, dtype, enabled, cache_enabled):
        try:
            scopes.cpu = cpu or (enabled and device_type == "cpu")
            scopes.cuda = cuda or (enabled and device_type == "cuda")
            if enabled and not (cpu or cuda):
                with MixedPrecision():
                    yield
            else:
                yield
        finally:
            scopes.cpu, scopes.cuda = cpu, cuda
