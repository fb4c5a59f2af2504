"""Layers that scale each value by a function of its modulus. Most of their time goes to PyTorch's `abs`."""

from typing import Any

import torch
from torch import Tensor

from ... import functional as AF
from .._activations import with_signed_zeros
from .._guards import can_look_at
from .._noise import noise_for
from .._registry import register
from .._sizes import LEAST_FOR_COSTLY
from .common import any_shape, has_channels, kind, named, serves
from .polar_form import modulus_of, phase_of

# The package divides by no modulus below this one.
_FLOOR = 1e-12
_FUNCTIONS = ("Tanh", "_Squash", "_LogXPlus1", "_modReLU", "_AdaptiveModReLUBias")


def _with_modulus(z: Tensor, modulus: Tensor, wanted: Tensor) -> Tensor:
    return z * (wanted / modulus.clamp(min=_FLOOR))


def cuts_off_the_floor(bias: Tensor) -> bool:
    """Whether modReLU is known to be 0 below the floor, the only place where the package's differs from ours."""
    return can_look_at(bias) and bias.detach().max().item() < -2 * _FLOOR


def _samples(layer: Any) -> list[Tensor]:
    """With zeros and without, since the gradient at 0 can be near 1 / floor, and would hide any other."""
    sample = noise_for(layer, 2, getattr(getattr(layer, "activation_mag", None), "num_features", 3), 4, 3)
    return [sample, sample + 0.1]


@register(*named("GeneralizedPolarActivation"), samples=_samples, least_elements=LEAST_FOR_COSTLY)
def polar_activation(layer: Any, input: Tensor) -> Any:
    """Serves the subclasses too, such as `modReLU`."""
    f, g = layer.activation_mag, layer.activation_phase
    # Any other child may be able to tell the memory order.
    if not serves(input) or not ((g is None and kind(f) in _FUNCTIONS) or input.is_contiguous()):
        return NotImplemented
    if g is not None:
        # At a modulus of 0 or less, the gradient of PyTorch's `polar` is not that of ours.
        return torch.polar(f(modulus_of(input)), g(phase_of(input)))
    if kind(f) == "_modReLU" or (kind(f) == "_AdaptiveModReLUBias" and has_channels(input, f.bias)):
        bias = f.bias
        if serves(input, bias) and cuts_off_the_floor(bias):
            return with_signed_zeros(AF.modrelu(input, bias.reshape(-1)), input)
    modulus = modulus_of(input)
    return _with_modulus(input, modulus, f(modulus))


@register(*named("Mod"), samples=any_shape, least_elements=LEAST_FOR_COSTLY)
def mod(layer: Any, input: Tensor) -> Any:
    return modulus_of(input) if serves(input) else NotImplemented


@register(*named("CVSigLog"), samples=any_shape, least_elements=LEAST_FOR_COSTLY)
def siglog(layer: Any, input: Tensor) -> Any:
    return input * (layer.c + modulus_of(input) / layer.r).reciprocal() if serves(input) else NotImplemented


@register(*named("zAbsReLU"), samples=any_shape, least_elements=LEAST_FOR_COSTLY)
def threshold(layer: Any, input: Tensor) -> Any:
    return input * (modulus_of(input.detach()) >= layer.a) if serves(input) else NotImplemented


@register(*named("ComplexRatioMask", "PhaseSigmoid"), samples=_samples, least_elements=LEAST_FOR_COSTLY)
def ratio_mask(layer: Any, input: Tensor) -> Any:
    if not serves(input):
        return NotImplemented
    modulus = modulus_of(input)
    return _with_modulus(input, modulus, modulus.sigmoid())


@register(*named("PhaseSoftMax"), samples=_samples, least_elements=LEAST_FOR_COSTLY)
def phase_softmax(layer: Any, input: Tensor) -> Any:
    if not serves(input) or kind(layer.softmax) != "Softmax":
        return NotImplemented
    modulus = modulus_of(input)
    return _with_modulus(input, modulus, layer.softmax(modulus))


@register(*named("MagSoftMax"), samples=any_shape, least_elements=LEAST_FOR_COSTLY)
def modulus_softmax(layer: Any, input: Tensor) -> Any:
    return layer.softmax(modulus_of(input)) if serves(input) and kind(layer.softmax) == "Softmax" else NotImplemented
