"""Activations that depend on the phase. Most of their time goes to PyTorch's `abs`, `angle` and `polar`."""

import math
from typing import Any

import torch
from torch import Tensor

from ... import functional as AF
from .. import _activations
from .._noise import noise_for
from .._registry import register
from .._sizes import LEAST_FOR_COSTLY
from .common import any_shape, has_channels, named, per_channel, serves
from .polar_form import modulus_of, phase_of, polar


def _channel_samples(layer: Any) -> list[Tensor]:
    return [noise_for(layer, 2, layer.num_channels, 3)]


def _upper_phase(z: Tensor) -> Tensor:
    """The phase, but 0 in the lower half-plane. The package counts a phase of -pi to the upper one, and keeps it."""
    phase = phase_of(z)
    return phase * ((phase >= 0) | (phase <= -math.pi))


@register(*named("GTReLU"), samples=_channel_samples, least_elements=LEAST_FOR_COSTLY)
def tangent_relu(layer: Any, input: Tensor) -> Any:
    alpha, beta, gain = layer.alpha, layer.beta, layer.lambd
    if not serves(input, alpha, beta, gain) or not has_channels(input, alpha if gain is None else gain):
        return NotImplemented
    z = input * per_channel(torch.complex(alpha, beta), input)
    phase = _upper_phase(z)
    return polar(modulus_of(z), phase if gain is None else phase * per_channel(gain.clamp(0.5, 2.0), z))


@register(*named("EquivariantPhaseReLU"), samples=_channel_samples, least_elements=LEAST_FOR_COSTLY)
def equivariant_relu(layer: Any, input: Tensor) -> Any:
    """Rectifies the phase relative to that of the mean over the channels."""
    gain = layer.phase_gain
    if not serves(input, gain) or not has_channels(input, gain):
        return NotImplemented
    mean = input.mean(1, keepdim=True)
    direction = mean / (modulus_of(mean) + layer.eps)
    phase = _upper_phase(input * direction.conj()) * per_channel(gain.relu(), input)
    return polar(modulus_of(input), phase) * direction


@register(*named("zReLU"), samples=any_shape, least_elements=LEAST_FOR_COSTLY)
def zrelu(layer: Any, input: Tensor) -> Any:
    """Unlike `AF.zrelu`, it passes the gradient at a zero whose phase is 0."""
    if not serves(input):
        return NotImplemented
    phase = phase_of(input.detach())
    return input * ((phase >= 0) & (phase <= math.pi / 2))


@register(*named("CVCardiod"), samples=any_shape, least_elements=LEAST_FOR_COSTLY)
def cardioid(layer: Any, input: Tensor) -> Any:
    return _activations.cardioid(input) if serves(input) else NotImplemented


@register(*named("CVSigmoid"), samples=any_shape, least_elements=LEAST_FOR_COSTLY)
def sigmoid(layer: Any, input: Tensor) -> Any:
    """The package's exponent has no minus sign."""
    return AF.sigmoid(-input) if serves(input) else NotImplemented
