"""Adapters run the layers of other packages on Argand's kernels. `register` adds one."""

from . import _asteroid, _complexpytorch, _complextorch, _neuraloperator, _torchcvnn  # noqa: F401
from ._registry import accuracy_of, register

__all__ = ["accuracy_of", "register"]
