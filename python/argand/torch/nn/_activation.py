"""The activations whose parameters stay real, and those that PyTorch has too. The others are generated."""

import torch
from torch import Tensor, nn
from torch.types import Device

from .. import functional
from .._acceleration.fallback import is_foreign, is_real
from .._acceleration.mode import without_routing
from .._acceleration.routes.operands import safe_to_overwrite
from ._casting import StaysReal
from ._generated import *  # A saved model may look for any activation in this module.
from ._order import elementwise

__all__ = ["CPReLU", "ModReLU", "Sigmoid", "Tanh"]

# Below this many elements, the call from Python costs more than Argand's kernel gains.
_LEAST_ELEMENTS = 2**12


def _is_for_pytorch(layer: nn.Module, input: Tensor) -> bool:
    if is_real(input) or input.dtype not in (torch.complex64, torch.complex128):
        return is_real(input)
    if is_foreign(input):
        return True
    is_adopted = "_argand_class" in layer.__dict__
    return is_adopted and input.is_cpu and not torch.compiler.is_dynamo_compiling() and input.numel() < _LEAST_ELEMENTS


@elementwise
class Sigmoid(nn.Sigmoid):
    """The holomorphic `sigmoid`. Real input is left to PyTorch."""

    @without_routing
    def forward(self, input: Tensor) -> Tensor:
        return torch.sigmoid(input) if _is_for_pytorch(self, input) else functional.sigmoid(*safe_to_overwrite(input))


@elementwise
class Tanh(nn.Tanh):
    """The holomorphic `tanh`. Real input is left to PyTorch."""

    @without_routing
    def forward(self, input: Tensor) -> Tensor:
        return torch.tanh(input) if _is_for_pytorch(self, input) else functional.tanh(*safe_to_overwrite(input))


@elementwise
class CPReLU(StaysReal, nn.PReLU):
    """PReLU of each part. The weight is real whatever the dtype, and serves both."""

    def __init__(
        self, num_parameters: int = 1, init: float = 0.25, device: Device = None, dtype: torch.dtype | None = None
    ) -> None:
        super().__init__(num_parameters, init, device, dtype and dtype.to_real())

    @without_routing
    def forward(self, input: Tensor) -> Tensor:
        return functional.cprelu(input, self.weight)


@elementwise
class ModReLU(StaysReal):
    """relu(|z| + bias) z / |z|, with a real bias for each channel of [N, C, ...], or one for all."""

    def __init__(self, channels: int, device: Device = None, dtype: torch.dtype | None = None) -> None:
        super().__init__()
        if channels < 1:
            raise ValueError(f"ModReLU: the channel count must be positive, but is {channels}")
        self.channels = channels
        self.bias = nn.Parameter(torch.zeros(channels, device=device, dtype=dtype and dtype.to_real()))

    def reset_parameters(self) -> None:
        nn.init.zeros_(self.bias)

    @without_routing
    def forward(self, input: Tensor) -> Tensor:
        return functional.modrelu(input, self.bias)

    def extra_repr(self) -> str:
        return str(self.channels)
