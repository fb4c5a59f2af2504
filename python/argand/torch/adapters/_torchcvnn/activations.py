"""torchcvnn's activations, and its loss."""

from typing import Any

import torch
from torch import Tensor, nn

from ... import functional as AF
from .._noise import noise_for
from .._registry import register
from .common import has_precision_of, is_known_zero_free, is_plain


def _samples(layer: nn.Module) -> list[Tensor]:
    return [noise_for(layer, 2, 3, 4)]


def _keeps_dtype(parameter: Tensor, z: Tensor) -> bool:
    """Whether z is complex, and a parameter is one real number that does not widen it."""
    is_narrow = parameter.dtype == torch.float32 or (parameter.dtype, z.dtype) == (torch.float64, torch.complex128)
    return z.is_complex() and z.dim() > 0 and parameter.numel() == 1 and is_narrow


def _split_prelu(z: Tensor, real_slope: Tensor, imaginary_slope: Tensor) -> Any:
    slopes = real_slope, imaginary_slope
    if (
        z.dim() == 0
        or z.numel() == 0
        or any(slope.shape != (1,) for slope in slopes)
        or not has_precision_of(z, real=slopes)
    ):
        return NotImplemented
    # The parts along the innermost dimension become the channels of a real PReLU, so that its rows are long and dense.
    inner = 1 if z.dim() > 2 and z.stride(1) == 1 else -1
    parts = torch.view_as_real(z.resolve_conj().movedim(inner, -1))
    rows = AF.prelu(parts.reshape(-1, 2 * z.shape[inner]), torch.cat(slopes).repeat(z.shape[inner]))
    return torch.view_as_complex(rows.contiguous().view(parts.shape)).movedim(-1, inner)


_SPLIT = ("IndependentRealImag", "CReLU", "CPReLU", "CELU", "CCELU", "CGELU", "CSigmoid", "CTanh")


@register(*(f"torchcvnn.nn.{name}" for name in _SPLIT), samples=_samples)
def split_activation(layer: Any, z: Tensor) -> Any:
    """Two children, one for each part."""
    f, g = layer.act_real, layer.act_imag
    if not z.is_complex() or type(f) is not type(g) or getattr(f, "inplace", False) or getattr(g, "inplace", False):
        return NotImplemented
    if is_plain(f, nn.ReLU):
        return AF.crelu(z)
    if is_plain(f, nn.PReLU):
        return _split_prelu(z, f.weight, g.weight)
    if is_plain(f, nn.LeakyReLU) and f.negative_slope == g.negative_slope:
        return AF.cleaky_relu(z, f.negative_slope)
    if (is_plain(f, nn.ELU) or (is_plain(f, nn.CELU) and f.alpha == 1)) and f.alpha == g.alpha:
        return AF.split_elu(z, f.alpha)
    if is_plain(f, nn.GELU) and f.approximate == g.approximate:
        return AF.cgelu(z, approximate=f.approximate)
    if is_plain(f, nn.SiLU):
        return AF.csilu(z)
    if is_plain(f, nn.Sigmoid):
        return AF.csigmoid(z)
    if is_plain(f, nn.Tanh):
        return AF.ctanh(z)
    return NotImplemented


def _in_first_quadrant(z: Tensor) -> Tensor:
    """Without the axes, which `AF.zrelu` includes."""
    return (z.real > 0) & (z.imag > 0)


@register("torchcvnn.nn.zReLU", samples=_samples)
def zrelu(layer: nn.Module, z: Tensor) -> Any:
    # PyTorch's product gives the zeros the signs that they have in the package, and so the same phases.
    return z * _in_first_quadrant(z) if z.is_complex() else NotImplemented


@register("torchcvnn.nn.zLeakyReLU", samples=_samples)
def leaky_zrelu(layer: Any, z: Tensor) -> Any:
    if not _keeps_dtype(layer.a, z):
        return NotImplemented
    return AF.where(_in_first_quadrant(z), z, AF.mul(z, layer.a))


@register("torchcvnn.nn.Mod", samples=_samples)
def modulus(layer: nn.Module, z: Tensor) -> Any:
    return AF.abs(z) if z.is_complex() else NotImplemented


@register("torchcvnn.nn.modReLU", samples=_samples)
def modrelu(layer: Any, z: Tensor) -> Any:
    bias = layer.b
    if not _keeps_dtype(bias, z):
        return NotImplemented
    y = AF.modrelu(z, bias.view(1))
    if is_known_zero_free(z):
        return y
    # Ours is 0 at 0. The package takes the phase of a zero, which is 0 or pi by the sign of the real part.
    z = z.detach()
    return AF.add(y, (z == 0).to(z.real.dtype).copysign(z.real) * bias.relu().view(()))


@register("torchcvnn.nn.Cardioid", samples=_samples)
def cardioid(layer: nn.Module, z: Tensor) -> Any:
    if not z.is_complex():
        return NotImplemented
    y = AF.cardioid(z)
    if not z.requires_grad or is_known_zero_free(z):
        return y
    # Our gradient is 0 at 0. The package lets it through a zero whose phase is 0.
    return AF.where((z == 0) & ~z.real.signbit(), z, y)


@register("torchcvnn.nn.ComplexMSELoss", samples=lambda layer: [(noise_for(layer, 3, 4), noise_for(layer, 3, 4))])
def mse_loss(layer: Any, y_pred: Tensor, y_true: Tensor) -> Any:
    alike = y_pred.is_complex() and y_pred.dtype == y_true.dtype and y_pred.shape == y_true.shape
    if not alike or y_pred.numel() == 0 or layer.reduction not in ("mean", "sum", "none"):
        return NotImplemented
    return AF.mse_loss(y_pred, y_true, reduction=layer.reduction)
