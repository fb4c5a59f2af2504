"""Notices a `forward` that somebody has replaced in its class, or that a subclass cannot stand in for."""

import inspect
from collections.abc import Callable
from types import FunctionType
from typing import Any


def has_plain_forward(kind: type) -> bool:
    """Whether a subclass may wrap it: it is no static method, and does not ask for `super(type(self), self)`."""
    forward = inspect.getattr_static(kind, "forward")
    if not isinstance(forward, FunctionType):
        return False
    names = getattr(inspect.unwrap(forward), "__code__", forward.__code__).co_names
    return not ("super" in names and ("type" in names or "__class__" in names))


def is_patched(kind: type, method: str = "forward") -> bool:
    """Whether the method was written outside the packages of the class and its bases."""
    # `functools.wraps` copies `__module__`, but not the globals.
    home = getattr(getattr(kind, method), "__globals__", {}).get("__name__", "")
    return all(base.__module__.partition(".")[0] != home.partition(".")[0] for base in kind.__mro__)


def forward_version(kind: Any) -> tuple[int, int]:
    """Changes when the `forward` is patched or reloaded, as long as a `forward_watch` keeps the old one alive."""
    return id(kind.forward), id(getattr(kind.forward, "__code__", None))


def forward_watch(kind: Any) -> Callable[[], bool]:
    """A function that says whether the class still has the `forward` that it has now. Dynamo can trace it."""
    forward = kind.forward
    code = getattr(forward, "__code__", None)

    def has_same_code() -> bool:
        return code is None or forward.__code__ is code

    # This is what `torch.compiler.assume_constant_result` does, which would load the compiler for everyone.
    has_same_code._dynamo_marked_constant = True  # type: ignore[attr-defined,unused-ignore]
    return lambda: kind.forward is forward and has_same_code()
