"""`OnReIm`, which gives the real parts to one real layer and the imaginary parts to another."""

from typing import Any

from torch import Tensor, nn

from ... import functional
from .._activations import split_activation
from .._guards import is_named
from .._noise import noise_for
from .._registry import register
from .._sizes import LEAST_FOR_CHEAP
from .._split_norm import batch_norm_ranks, split_batch_norm, split_norm_samples

_ACTIVATIONS = nn.ReLU, nn.LeakyReLU, nn.PReLU, nn.ELU, nn.GELU, nn.SiLU, nn.Sigmoid, nn.Tanh


def _samples(layer: Any) -> list[Tensor]:
    real = layer.re_module
    return split_norm_samples(real) or [noise_for(layer, 2, getattr(real, "num_parameters", 1), 7)]


def _obstacle(layer: Any) -> str | None:
    real = layer.re_module
    if isinstance(real, _ACTIVATIONS) or is_named(real, "asteroid", "Swish") or batch_norm_ranks(real):
        return None
    return f"wraps {type(real).__name__}, which has no complex form"


@register("asteroid.complex_nn.OnReIm", samples=_samples, obstacle=_obstacle, least_elements=LEAST_FOR_CHEAP)
def on_parts(layer: Any, x: Tensor) -> Any:
    f, g = layer.re_module, layer.im_module
    if batch_norm_ranks(f):
        return split_batch_norm(f, g, x)
    if x.is_complex() and is_named(f, "asteroid", "Swish") and is_named(g, "asteroid", "Swish"):
        return functional.csilu(x)
    return split_activation(f, g, x)
