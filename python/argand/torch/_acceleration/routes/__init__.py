"""The calls of PyTorch's functions that Argand's kernels take, and the sizes from which they are faster."""

from . import convolutions, elementwise, fourier, products, solvers, stft  # noqa: F401 (they fill the table)
from .table import ROUTES, TRACEABLE_ROUTES, Route

__all__ = ["ROUTES", "TRACEABLE_ROUTES", "Route"]
