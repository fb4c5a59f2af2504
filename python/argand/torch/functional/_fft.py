"""Fourier transforms over several dimensions, which refuse an empty list of them as PyTorch does."""

from collections.abc import Callable, Sequence

from torch import Tensor

from .. import _operators
from .._bridge import run
from ._arguments import Dims

__all__ = ["fft2", "fftn", "fftshift", "ifft2", "ifftn", "ifftshift", "irfft2", "irfftn", "rfft2", "rfftn"]


def _some(op: str, dim: Dims | None) -> Dims | None:
    """To the library, an empty list is the default."""
    if isinstance(dim, Sequence) and not dim:
        raise ValueError(f"{op}: at least one dimension is needed, but the list is empty")
    return dim


def _transform(
    function: Callable[..., _operators.Operation], input: Tensor, s: Dims | None, dim: Dims | None, norm: str | None
) -> Tensor:
    op = function.__name__
    return run(function(_some(op, s), _some(op, dim), norm), input)


def fft2(input: Tensor, s: Dims | None = None, dim: Dims | None = (-2, -1), norm: str | None = None) -> Tensor:
    return _transform(_operators.fft2, input, s, dim, norm)


def ifft2(input: Tensor, s: Dims | None = None, dim: Dims | None = (-2, -1), norm: str | None = None) -> Tensor:
    return _transform(_operators.ifft2, input, s, dim, norm)


def rfft2(input: Tensor, s: Dims | None = None, dim: Dims | None = (-2, -1), norm: str | None = None) -> Tensor:
    return _transform(_operators.rfft2, input, s, dim, norm)


def irfft2(input: Tensor, s: Dims | None = None, dim: Dims | None = (-2, -1), norm: str | None = None) -> Tensor:
    return _transform(_operators.irfft2, input, s, dim, norm)


def fftn(input: Tensor, s: Dims | None = None, dim: Dims | None = None, norm: str | None = None) -> Tensor:
    return _transform(_operators.fftn, input, s, dim, norm)


def ifftn(input: Tensor, s: Dims | None = None, dim: Dims | None = None, norm: str | None = None) -> Tensor:
    return _transform(_operators.ifftn, input, s, dim, norm)


def rfftn(input: Tensor, s: Dims | None = None, dim: Dims | None = None, norm: str | None = None) -> Tensor:
    return _transform(_operators.rfftn, input, s, dim, norm)


def irfftn(input: Tensor, s: Dims | None = None, dim: Dims | None = None, norm: str | None = None) -> Tensor:
    return _transform(_operators.irfftn, input, s, dim, norm)


def fftshift(input: Tensor, dim: Dims | None = None) -> Tensor:
    return run(_operators.fftshift(_some("fftshift", dim)), input)


def ifftshift(input: Tensor, dim: Dims | None = None) -> Tensor:
    return run(_operators.ifftshift(_some("ifftshift", dim)), input)
