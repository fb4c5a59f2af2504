"""`ComplexMultiplicationWrapper`, which combines two real layers by the rule of a complex product."""

from typing import Any

import torch
from torch import Tensor

from ...nn._order import call_in_any_order
from .._guards import is_named
from .._noise import noise_for
from .._pairs import pair_samples, run_pair
from .._registry import register


def _are_recurrent(layer: Any) -> bool:
    """Whether both layers are RNNs without dropout, which treat each sequence of a batch by itself."""
    return all(is_named(x, "asteroid", "SingleRNN") and not x.rnn.dropout for x in (layer.re_module, layer.im_module))


def wrapper_samples(layer: Any) -> list[Tensor]:
    if _are_recurrent(layer):
        return [noise_for(layer, 2, 3, layer.re_module.input_size)]
    return pair_samples(layer.re_module, layer.im_module)


def _obstacle(layer: Any) -> str | None:
    return None if wrapper_samples(layer) else "is no pair of plain convolutions, linear layers or RNNs"


@register("asteroid.complex_nn.ComplexMultiplicationWrapper", samples=wrapper_samples, obstacle=_obstacle)
def multiplication(layer: Any, x: Tensor) -> Any:
    if not _are_recurrent(layer):
        return run_pair(layer.re_module, layer.im_module, x)
    if x.dim() != 3 or x.dtype not in (torch.complex64, torch.complex128) or x.numel() == 0:
        return NotImplemented
    # With both parts in one batch, each RNN steps through time once instead of twice.
    parts = torch.cat([x.real, x.imag])
    f_real, f_imaginary = call_in_any_order(layer.re_module, parts).chunk(2)
    g_real, g_imaginary = call_in_any_order(layer.im_module, parts).chunk(2)
    return torch.complex(f_real - g_imaginary, f_imaginary + g_real)
