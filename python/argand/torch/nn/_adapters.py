"""Layers that join the complex and the real parts of a network."""

from torch import Tensor, nn

from .. import functional
from ._order import elementwise

__all__ = ["Abs", "Angle", "ChannelsToComplex", "ComplexToChannels", "Imag", "Real"]


@elementwise
class Abs(nn.Module):
    """The modulus."""

    def forward(self, input: Tensor) -> Tensor:
        return functional.abs(input)


@elementwise
class Angle(nn.Module):
    """The phase, in [-pi, pi]."""

    def forward(self, input: Tensor) -> Tensor:
        return functional.angle(input)


class Real(nn.Module):
    """A view of the real part."""

    def forward(self, input: Tensor) -> Tensor:
        return input.real


class Imag(nn.Module):
    """A view of the imaginary part."""

    def forward(self, input: Tensor) -> Tensor:
        return input.imag


class _AlongDim(nn.Module):
    def __init__(self, dim: int = 1) -> None:
        super().__init__()
        self.dim = dim

    def extra_repr(self) -> str:
        return f"dim={self.dim}"


class ComplexToChannels(_AlongDim):
    """Complex [N, C, ...] to real [N, 2C, ...]: all the real parts, then all the imaginary ones."""

    def forward(self, input: Tensor) -> Tensor:
        return functional.complex_to_channels(input, self.dim)


class ChannelsToComplex(_AlongDim):
    """The reverse of `ComplexToChannels`."""

    def forward(self, input: Tensor) -> Tensor:
        return functional.channels_to_complex(input, self.dim)
