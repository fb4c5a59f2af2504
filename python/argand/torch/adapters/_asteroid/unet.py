"""The blocks of DCUNet and DCCRNet. Their activations stay channels-last from the convolution to the end."""

from typing import Any

from torch import Tensor

from ...nn._order import call_in_any_order
from .._registry import register
from .pairs import wrapper_samples


def _block(layer: Any, convolution: Any, x: Tensor) -> Any:
    return call_in_any_order(layer.activation, call_in_any_order(layer.norm, call_in_any_order(convolution, x)))


@register("asteroid.masknn.DCUNetComplexEncoderBlock", samples=lambda layer: wrapper_samples(layer.conv))
def encoder_block(layer: Any, x: Tensor) -> Any:
    return _block(layer, layer.conv, x)


@register("asteroid.masknn.DCUNetComplexDecoderBlock", samples=lambda layer: wrapper_samples(layer.deconv))
def decoder_block(layer: Any, x: Tensor) -> Any:
    return _block(layer, layer.deconv, x)
