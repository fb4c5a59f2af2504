"""Two real layers f and g that make a complex one: a + ib goes to f(a) - g(b) + i (f(b) + g(a)).

Where they are convolutions or linear layers, those four real calls are one complex call with the weight W_f + i W_g.
"""

from typing import Any

import torch
from torch import Tensor, nn

from .. import functional
from ._guards import has_precision_of
from ._noise import noise_for
from ._registry import accuracy_of

_CONVOLUTIONS = (nn.Conv1d, nn.Conv2d, nn.Conv3d)
_TRANSPOSED = (nn.ConvTranspose1d, nn.ConvTranspose2d, nn.ConvTranspose3d)


def pair_bias(real: Tensor | None, imaginary: Any) -> Tensor | None:
    """Each real layer adds its bias in both of its calls."""
    return None if real is None else torch.complex(real, imaginary) * (1 + 1j)


def _geometry(layer: Any) -> tuple[Any, ...]:
    if type(layer) is nn.Linear:
        return ()
    return layer.stride, layer.padding, layer.output_padding, layer.dilation, layer.groups, layer.padding_mode


def is_pair(real: Any, imaginary: Any) -> bool:
    """Whether both are the same convolution or linear layer of torch.nn, but for the values of their parameters.

    A subclass may compute anything, and a parametrization may change with each of the four calls, so neither counts.
    """
    kind = type(real)
    if kind is not type(imaginary) or not (kind is nn.Linear or kind in _CONVOLUTIONS or kind in _TRANSPOSED):
        return False
    first, second = real.weight, imaginary.weight
    return bool(
        first.shape == second.shape
        and first.dtype == second.dtype
        and first.dtype in (torch.float32, torch.float64)
        and (real.bias is None) == (imaginary.bias is None)
        and _geometry(real) == _geometry(imaginary)
    )


def _fits(layer: Any, weight: Tensor, input: Tensor) -> bool:
    """Whether the input has the rank, the channels and the size that the layer needs."""
    if type(layer) is nn.Linear:
        return bool(input.dim() > 0 and input.shape[-1] == weight.shape[1])
    axes = weight.dim() - 2
    channels = weight.shape[0] if layer.transposed else weight.shape[1] * layer.groups
    if input.dim() not in (axes + 1, axes + 2) or input.shape[-axes - 1] != channels:
        return False
    if layer.padding == "same":
        return True
    for axis, size in enumerate(input.shape[-axes:]):
        reach = layer.dilation[axis] * (layer.kernel_size[axis] - 1)
        padding = 0 if layer.padding == "valid" else 2 * layer.padding[axis]
        if layer.transposed and (size - 1) * layer.stride[axis] + reach + layer.output_padding[axis] < padding:
            return False
        if not layer.transposed and size + padding <= reach:
            return False
    return True


def run_pair(real: Any, imaginary: Any, input: Tensor) -> Any:
    """The pair's result for a complex input of the layers' precision, or else NotImplemented."""
    if not is_pair(real, imaginary):
        return NotImplemented
    weight = real.weight
    if not has_precision_of(input, real=[weight]) or input.numel() == 0 or not _fits(real, weight, input):
        return NotImplemented
    weight, bias = torch.complex(weight, imaginary.weight), pair_bias(real.bias, imaginary.bias)
    accuracy = accuracy_of(real)
    if type(real) is nn.Linear:
        return functional.linear(input, weight, bias, accuracy=accuracy)
    axis = weight.dim() - 3
    if real.transposed:
        convolve = (functional.conv_transpose1d, functional.conv_transpose2d, functional.conv_transpose3d)[axis]
        spread = real.stride, real.padding, real.output_padding, real.groups, real.dilation
        return convolve(input, weight, bias, *spread, accuracy=accuracy)
    geometry = real.stride, real.padding, real.dilation, real.groups
    return (functional.conv1d, functional.conv2d, functional.conv3d)[axis](
        input, weight, bias, *geometry, padding_mode=real.padding_mode, accuracy=accuracy
    )


def convolution_sample(conv: Any) -> Tensor:
    """An input that gives a few positions along each axis, for a convolution of torch.nn or a transposed one."""
    paddings = [0] * len(conv.stride) if isinstance(conv.padding, str) else conv.padding
    axes = zip(conv.kernel_size, conv.dilation, conv.stride, paddings, strict=True)
    sizes = [2 * p + 2 if conv.transposed else max(d * (k - 1), p) + 1 + s for k, d, s, p in axes]
    return noise_for(conv, 2, conv.in_channels, *sizes)


def pair_samples(real: Any, imaginary: Any) -> list[Tensor]:
    """A small input for the probe, or none if the layers are no pair."""
    if not is_pair(real, imaginary):
        return []
    return [noise_for(real, 3, real.in_features) if type(real) is nn.Linear else convolution_sample(real)]
