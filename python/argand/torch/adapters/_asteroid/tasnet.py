"""`Conv1DBlock`, the residual block of Conv-TasNet."""

from typing import Any

from torch import Tensor, nn

from ... import functional
from .._real_layers import is_real_for, real_noise_for
from .._registry import accuracy_of, register
from .._sizes import LEAST_FOR_COSTLY


def _run(layer: Any, x: Tensor) -> Any:
    """Gives PReLU and depthwise convolutions to Argand. PyTorch's 1x1 convolutions already run at the peak rate."""
    if type(layer) is nn.Sequential:
        for child in layer:
            x = _run(child, x)
        return x
    if type(layer) is nn.PReLU:
        return functional.prelu(x, layer.weight)
    if type(layer) is nn.Conv1d and layer.groups == layer.in_channels > 1 and layer.padding_mode == "zeros":
        geometry = layer.stride, layer.padding, layer.dilation, layer.groups
        return functional.conv1d(x, layer.weight, layer.bias, *geometry, accuracy=accuracy_of(layer)).contiguous()
    return layer(x)


@register(
    "asteroid.masknn.Conv1DBlock",
    samples=lambda layer: [real_noise_for(layer, 2, layer.res_conv.out_channels, 9)],
    least_elements=LEAST_FOR_COSTLY,
)
def conv_block(layer: Any, x: Tensor) -> Any:
    if x.dim() != 3 or not is_real_for(layer.res_conv.weight, x):
        return NotImplemented
    shared = _run(layer.shared_block, x)
    residual = layer.res_conv(shared)
    return (residual, layer.skip_conv(shared)) if layer.skip_out_chan else residual
