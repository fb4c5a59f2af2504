"""torchcvnn's activations, and its loss."""

from typing import Any

import torch
from torch import Tensor, nn

from ... import functional as AF
from .. import _activations
from .._guards import can_look_at, is_known_zero_free
from .._noise import noise_for
from .._registry import register
from .._sizes import LEAST_FOR_CHEAP, LEAST_FOR_COSTLY


def _samples(layer: nn.Module) -> list[Tensor]:
    return [noise_for(layer, 2, 3, 4)]


def _keeps_dtype(parameter: Tensor, z: Tensor) -> bool:
    """Whether z is complex, and a parameter is one real number that does not widen it."""
    is_narrow = parameter.dtype == torch.float32 or (parameter.dtype, z.dtype) == (torch.float64, torch.complex128)
    return z.is_complex() and z.dim() > 0 and parameter.shape in ((), (1,)) and is_narrow


_SPLIT = ("IndependentRealImag", "CReLU", "CPReLU", "CELU", "CCELU", "CGELU", "CSigmoid", "CTanh")


@register(*(f"torchcvnn.nn.{name}" for name in _SPLIT), samples=_samples, least_elements=LEAST_FOR_CHEAP)
def split_activation(layer: Any, z: Tensor) -> Any:
    return _activations.split_activation(layer.act_real, layer.act_imag, z)


def _in_first_quadrant(z: Tensor) -> Tensor:
    """Without the axes, which `AF.zrelu` includes."""
    return (z.real > 0) & (z.imag > 0)


@register("torchcvnn.nn.zReLU", samples=_samples, least_elements=LEAST_FOR_CHEAP)
def zrelu(layer: nn.Module, z: Tensor) -> Any:
    # PyTorch's product gives the zeros the signs that they have in the package, and so the same phases.
    return z * _in_first_quadrant(z) if z.is_complex() else NotImplemented


@register("torchcvnn.nn.zLeakyReLU", samples=_samples, least_elements=LEAST_FOR_CHEAP)
def leaky_zrelu(layer: Any, z: Tensor) -> Any:
    if not _keeps_dtype(layer.a, z):
        return NotImplemented
    return z * torch.where(_in_first_quadrant(z), 1, layer.a)


@register("torchcvnn.nn.Mod", samples=_samples, least_elements=LEAST_FOR_COSTLY)
def modulus(layer: nn.Module, z: Tensor) -> Any:
    return AF.abs(z) if z.is_complex() else NotImplemented


@register("torchcvnn.nn.modReLU", samples=_samples, least_elements=LEAST_FOR_COSTLY)
def modrelu(layer: Any, z: Tensor) -> Any:
    bias = layer.b
    if not _keeps_dtype(bias, z):
        return NotImplemented
    y = AF.modrelu(z, bias.view(1))
    cuts = not can_look_at(bias) or bias.item() < 0
    if not is_known_zero_free(z):
        # Ours is 0 at 0. The package takes the phase of a zero, which is 0 or pi by the sign of the real part.
        y = AF.add(y, (z == 0).to(z.real.dtype).copysign(z.detach().real) * bias.relu())
    return _activations.with_signed_zeros(y, z) if cuts else y


@register("torchcvnn.nn.Cardioid", samples=_samples, least_elements=LEAST_FOR_COSTLY)
def cardioid(layer: nn.Module, z: Tensor) -> Any:
    return _activations.cardioid(z) if z.is_complex() else NotImplemented


@register(
    "torchcvnn.nn.ComplexMSELoss",
    samples=lambda layer: [(noise_for(layer, 3, 4), noise_for(layer, 3, 4))],
    least_elements=LEAST_FOR_COSTLY,
)
def mse_loss(layer: Any, y_pred: Tensor, y_true: Tensor) -> Any:
    alike = y_pred.is_complex() and y_pred.dtype == y_true.dtype and y_pred.shape == y_true.shape
    if not alike or y_pred.numel() == 0 or layer.reduction not in ("mean", "sum", "none"):
        return NotImplemented
    return AF.mse_loss(y_pred, y_true, reduction=layer.reduction)
