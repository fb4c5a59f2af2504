"""The layers of complexPyTorch, other than its norms."""

from typing import Any

import torch
from torch import Tensor, nn

from ... import functional as AF
from .._channel_dropout import channel_mask
from .._noise import noise_for
from .._pairs import pair_samples, run_pair
from .._registry import register
from .._windows import pooling_samples, windows_fit
from .common import LAYERS, is_served


@register(f"{LAYERS}.ComplexConv2d", samples=lambda layer: pair_samples(layer.conv_r, layer.conv_i))
def conv(layer: Any, input: Tensor) -> Any:
    return run_pair(layer.conv_r, layer.conv_i, input) if is_served(input) else NotImplemented


@register(f"{LAYERS}.ComplexConvTranspose2d", samples=lambda layer: pair_samples(layer.conv_tran_r, layer.conv_tran_i))
def conv_transpose(layer: Any, input: Tensor) -> Any:
    return run_pair(layer.conv_tran_r, layer.conv_tran_i, input) if is_served(input) else NotImplemented


@register(f"{LAYERS}.ComplexLinear", samples=lambda layer: pair_samples(layer.fc_r, layer.fc_i))
def linear(layer: Any, input: Tensor) -> Any:
    return run_pair(layer.fc_r, layer.fc_i, input) if is_served(input) else NotImplemented


@register(f"{LAYERS}.ComplexReLU", samples=lambda layer: [noise_for(layer, 2, 3, 4)])
def relu(layer: nn.Module, input: Tensor) -> Any:
    return AF.crelu(input) if is_served(input) else NotImplemented


@register(
    f"{LAYERS}.ComplexMaxPool2d", samples=lambda layer: pooling_samples(layer, 2, layer.kernel_size, layer.dilation)
)
def max_pool(layer: Any, input: Tensor) -> Any:
    """The package returns no indices, whatever `return_indices` says."""
    if not is_served(input) or not windows_fit(input, 2, layer.kernel_size, layer.padding, layer.dilation):
        return NotImplemented
    y = AF.max_pool2d(input, layer.kernel_size, layer.stride, layer.padding, layer.dilation, layer.ceil_mode)
    # The package rebuilds the winner from its modulus and phase, which have no gradient at 0. Nor has modReLU, which
    # without a bias is otherwise the identity.
    return AF.modrelu(y, y.new_zeros(1, dtype=torch.float32)) if y.requires_grad else y


@register(f"{LAYERS}.ComplexDropout2d", samples=lambda layer: [noise_for(layer, 3, 4, 2, 2)])
def dropout2d(layer: Any, input: Tensor) -> Any:
    if not layer.training:
        return input
    if not is_served(input) or not input.is_cpu or input.dim() != 4 or input.numel() == 0 or not 0 <= layer.p < 1:
        return NotImplemented
    # PyTorch's mask is already divided by 1 - p, and the package divides it again.
    return input * (channel_mask(input, layer.p) / (1 - layer.p))
