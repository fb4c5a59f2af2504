"""Activations that several packages have in common."""

from typing import Any

import torch
from torch import Tensor, nn

from .. import functional as AF
from ._guards import REAL_OF, can_look_at, has_precision_of, is_known_zero_free, is_plain
from ._real_channels import from_real_channels, to_real_channels


def _split_prelu(z: Tensor, *slopes: Tensor) -> Any:
    if not has_precision_of(z, real=slopes) or slopes[0].shape != slopes[1].shape or z.dim() == 0 or z.numel() == 0:
        return NotImplemented
    if slopes[0].shape != (1,):
        if z.dim() == 1 or slopes[0].shape != (z.shape[1],):
            return NotImplemented
        return from_real_channels(AF.prelu(to_real_channels(z), torch.stack(slopes, 1).flatten()))
    # The parts along the innermost dimension become the channels of a real PReLU, so that its rows are long and dense.
    inner = 1 if z.dim() > 2 and z.stride(1) == 1 else -1
    parts = torch.view_as_real(z.resolve_conj().movedim(inner, -1))
    rows = AF.prelu(parts.reshape(-1, 2 * z.shape[inner]), torch.cat(slopes).repeat(z.shape[inner]))
    return torch.view_as_complex(rows.contiguous().view(parts.shape)).movedim(-1, inner)


def split_activation(f: Any, g: Any, z: Tensor) -> Any:
    """f(Re z) + i g(Im z) in one pass, if both are the same activation of torch.nn, and else NotImplemented."""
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
        return AF.cgelu(z, f.approximate)
    if is_plain(f, nn.SiLU):
        return AF.csilu(z)
    if is_plain(f, nn.Sigmoid):
        return AF.csigmoid(z)
    if is_plain(f, nn.Tanh):
        return AF.ctanh(z)
    return NotImplemented


def with_signed_zeros(y: Tensor, z: Tensor) -> Tensor:
    """Gives the +0 of `AF.modrelu(z)` the signs of the product 0 z, whose phase is pi in the second quadrant."""
    # No sum with +0 is -0, but a difference can be.
    zeros = z.detach() * 0
    if not can_look_at(y) or y.dtype != zeros.dtype or y.dtype not in REAL_OF:
        return zeros - (0 - y)
    # No value changes, and no gradient reads y. So this need not be recorded, which spares two passes on the way back.
    values = y.detach()
    torch.sub(zeros, torch.sub(zeros.new_zeros(()), values, out=values), out=values)
    return y


def cardioid(z: Tensor) -> Tensor:
    """(1 + cos(angle(z))) z / 2, with the gradient that PyTorch finds for that formula at 0."""
    y = AF.cardioid(z)
    if not z.requires_grad or is_known_zero_free(z):
        return y
    # Our gradient is 0 at 0. The formula lets it through a zero whose phase is 0.
    return AF.where((z == 0) & ~z.real.signbit(), z, y)
