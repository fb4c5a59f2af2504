"""The layers of complexPyTorch."""

from . import layers, norms  # noqa: F401
