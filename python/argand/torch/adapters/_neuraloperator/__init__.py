"""The layers of neuraloperator. Their results are row-major, as the package's are, so no layer pays for a copy."""

from . import blocks, complex_valued, pointwise, spectral  # noqa: F401
