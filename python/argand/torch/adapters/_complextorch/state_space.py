"""Diagonal state-space layers, on sequences [batch, length, channels]."""

from typing import Any

import torch
from torch import Tensor

from ... import functional as AF
from ...nn._order import call_in_any_order
from .._guards import overridden
from .._noise import noise_for
from .._registry import register
from .._sizes import LEAST_FOR_COSTLY
from .common import named, serves

# A scan takes so many steps at a time that it holds about this many states.
_CHUNK_STATES = 1 << 19
# Over fewer steps, a loop is faster than a scan.
_LEAST_STEPS = 4


def _samples(layer: Any) -> list[Tensor]:
    return [noise_for(layer, 2, 7, layer.channels)]


def _is_sequence(layer: Any, x: Tensor, *state: Tensor) -> bool:
    return serves(x, *state) and x.dim() == 3 and x.shape[2] == layer.channels


def _impulse_response(weights: Tensor, rates: Tensor, length: int) -> Tensor:
    """The sum over n of weights[h, n] exp(rates[h, n] t) for each t below `length`, as [channels, length].

    With t = a block + b, each exponential is the product of one for a and one for b. So the Vandermonde matrix
    [channels, states, length] is never formed: the sum is a product of two with about sqrt(length) columns.
    """
    block = 1
    while block * block < length:
        block *= 2
    steps = torch.arange(block, dtype=rates.real.dtype, device=rates.device)
    starts = steps[: (length + block - 1) // block] * block
    coarse = AF.exp(rates.unsqueeze(1) * starts.unsqueeze(1)) * weights.unsqueeze(1)
    fine = AF.exp(rates.unsqueeze(1) * steps.unsqueeze(1))
    with torch.autocast(rates.device.type, enabled=False):
        return AF.matmul(coarse, fine.mT).flatten(1)[:, :length]


def _fast_length(least: int) -> int:
    """A length of at least `least` that is a power of 2 times 3, 4 or 5."""
    power = 1
    while 6 * power < least:
        power *= 2
    return next(factor * power for factor in (3, 4, 5, 6) if factor * power >= least)


@register(
    *named("S4D", "DSS"),
    samples=_samples,
    obstacle=lambda layer: overridden(layer, "SSMBase", "_kernel"),
    least_elements=LEAST_FOR_COSTLY,
)
def convolution(layer: Any, input: Tensor) -> Any:
    if not _is_sequence(layer, input, layer.log_dt, layer.A_imag, layer.B, layer.C, layer.D):
        return NotImplemented
    length = input.shape[1]
    # The layer's discretization cancels for small steps, so no other would round as it does.
    _, inputs, rates = layer._discretize(length)
    response = _impulse_response(layer.C * inputs, rates, length)
    size = _fast_length(2 * length - 1)
    # The skip connection D is a constant in the frequency response.
    transfer = AF.fft(response.t(), size, 0) + layer.D
    return AF.ifft(AF.mul(AF.fft(input, size, 1), transfer), dim=1)[:, :length]


@register(*named("S4DBlock"), samples=lambda layer: _samples(layer.ssm), least_elements=LEAST_FOR_COSTLY)
def block(layer: Any, input: Tensor) -> Any:
    """The package's convolution puts time last in memory. This spares the copies to that order and back."""
    if not serves(input):
        return NotImplemented
    return input + layer.out(call_in_any_order(layer.act, call_in_any_order(layer.ssm, layer.norm(input))))


@register(*named("MambaBlock"), samples=_samples)
def selective_scan(layer: Any, input: Tensor) -> Any:
    """The package runs the recurrence in a Python loop."""
    if not _is_sequence(layer, input, layer.A_imag, layer.D) or input.shape[1] < _LEAST_STEPS:
        return NotImplemented
    x = layer.in_proj(input)
    low_rank, b, c = layer.x_proj(x).split([layer.dt_rank, layer.state_size, layer.state_size], -1)
    dt = torch.nn.functional.softplus(layer.dt_proj(low_rank).real)
    poles = layer._A()
    steps = max(1, _CHUNK_STATES // (x.shape[0] * poles.numel()))
    state, outputs = None, []
    for dts, drives, bs, cs in zip(*(t.split(steps, 1) for t in (dt, dt * x, b, c)), strict=True):
        decays = AF.exp(AF.mul(dts.unsqueeze(-1), poles))
        states = AF.linear_scan(decays, AF.matmul(drives.unsqueeze(-1), bs.unsqueeze(-2)), 1, state)
        outputs.append(AF.matmul(states, cs.unsqueeze(-1)).squeeze(-1))
        state = states[:, -1]
    return layer.out_proj(torch.cat(outputs, 1) + layer.D * x)
