"""`OnReIm`, which gives the real parts to one real layer and the imaginary parts to another."""

from typing import Any

import torch
from torch import Tensor, nn

from ... import functional
from ..._autocast import nominal_dtype
from ...nn import Sigmoid, Tanh
from .._noise import noise_for
from .._pairs import is_complex_for
from .._real_channels import from_real_channels, to_real_channels
from .._real_layers import is_named
from .._registry import register

_TORCH_NORMS = {nn.BatchNorm1d: (2, 3), nn.BatchNorm2d: (4,), nn.BatchNorm3d: (5,)}


def _batch_norm_ranks(norm: nn.Module) -> tuple[int, ...]:
    """The ranks of the inputs that a batch norm accepts, and none for any other layer."""
    return (2, 3, 4) if is_named(norm, "asteroid", "BatchNorm") else _TORCH_NORMS.get(type(norm), ())


def _interleaved(real: Any, imaginary: Any) -> Any:
    return None if real is None else torch.stack([real, imaginary], 1).view(-1)


def _norm_settings(norm: Any) -> tuple[Any, ...]:
    tensors = norm.weight, norm.bias, norm.running_mean, norm.running_var
    dtypes = tuple(None if x is None else x.dtype for x in tensors)
    return norm.num_features, norm.eps, norm.momentum, norm.training, norm.track_running_stats, dtypes


def _batch_norm(real: Any, imaginary: Any, input: Tensor) -> Any:
    tracks = real.running_mean is not None
    known = real.running_mean if tracks else real.weight
    if (
        real is imaginary
        or _norm_settings(real) != _norm_settings(imaginary)
        or real.momentum is None
        or tracks != real.track_running_stats
        or (known is not None and not is_complex_for(known, input))
        or input.shape[1] != real.num_features
        or input.numel() == real.num_features
    ):
        return NotImplemented
    mean = _interleaved(real.running_mean, imaginary.running_mean)
    variance = _interleaved(real.running_var, imaginary.running_var)
    affine = _interleaved(real.weight, imaginary.weight), _interleaved(real.bias, imaginary.bias)
    options = real.training or not tracks, real.momentum, real.eps
    result = from_real_channels(functional.batch_norm(to_real_channels(input), mean, variance, *affine, *options))
    if tracks and real.training:
        for part, norm in enumerate((real, imaginary)):
            norm.running_mean.copy_(mean[part::2])
            norm.running_var.copy_(variance[part::2])
            norm.num_batches_tracked.add_(1)
    return result


def _prelu(real: Tensor, imaginary: Tensor, input: Tensor) -> Any:
    if input.dim() < 2 or real.shape != imaginary.shape or real.numel() not in (1, input.shape[1]):
        return NotImplemented
    if not is_complex_for(real, input) or real.dtype != imaginary.dtype:
        return NotImplemented
    slopes = torch.stack([real, imaginary], 1).expand(input.shape[1], 2).reshape(-1)
    return from_real_channels(functional.prelu(to_real_channels(input), slopes))


def _samples(layer: Any) -> list[Tensor]:
    real = layer.re_module
    if ranks := _batch_norm_ranks(real):
        return [noise_for(layer, 8, real.num_features, *[2] * (ranks[-1] - 2))]
    return [noise_for(layer, 2, getattr(real, "num_parameters", 1), 7)]


def _obstacle(layer: Any) -> str | None:
    real = layer.re_module
    activations = nn.ReLU, nn.LeakyReLU, nn.PReLU, nn.GELU, nn.SiLU, nn.Sigmoid, nn.Tanh
    if isinstance(real, activations) or is_named(real, "asteroid", "Swish") or _batch_norm_ranks(real):
        return None
    return f"wraps {type(real).__name__}, which has no complex form"


@register("asteroid.complex_nn.OnReIm", samples=_samples, obstacle=_obstacle)
def on_parts(layer: Any, x: Tensor) -> Any:
    real, imaginary = layer.re_module, layer.im_module
    if type(real) is not type(imaginary) or nominal_dtype(x) not in (torch.complex64, torch.complex128):
        return NotImplemented
    if x.numel() == 0 or getattr(real, "inplace", False) or getattr(imaginary, "inplace", False):
        return NotImplemented
    if x.dim() in _batch_norm_ranks(real):
        return _batch_norm(real, imaginary, x)
    if type(real) is nn.LeakyReLU and real.negative_slope == imaginary.negative_slope:
        return functional.cleaky_relu(x, real.negative_slope)
    if type(real) is nn.PReLU:
        return _prelu(real.weight, imaginary.weight, x)
    if type(real) is nn.ReLU:
        return functional.crelu(x)
    if type(real) is nn.GELU and real.approximate == imaginary.approximate:
        return functional.cgelu(x, real.approximate)
    if type(real) is nn.SiLU or is_named(real, "asteroid", "Swish"):
        return functional.csilu(x)
    if type(real) in (nn.Sigmoid, Sigmoid):
        return functional.csigmoid(x)
    if type(real) in (nn.Tanh, Tanh):
        return functional.ctanh(x)
    return NotImplemented
