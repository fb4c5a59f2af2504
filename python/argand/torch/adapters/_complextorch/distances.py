"""Layers that measure the distances from their input to points in the complex plane."""

from typing import Any

import torch
from torch import Tensor

from ... import functional as AF
from .._noise import noise_for
from .._registry import accuracy_of, register
from .common import named, serves


def _prototype_samples(layer: Any) -> list[Any]:
    x = noise_for(layer, 3, layer.in_features)
    return [x, (x, noise_for(layer, 3, 1) + 1)]


@register(*named("PrototypeDistance"), samples=_prototype_samples)
def prototype_distance(layer: Any, input: Tensor, reference: Tensor | None = None) -> Any:
    """The negative root mean square distance to each prototype, which the reference multiplies first."""
    prototypes = layer.prototypes.t()
    features = prototypes.shape[1]
    if not serves(input, prototypes) or input.dim() != 2 or input.shape[1] != features:
        return NotImplemented
    if reference is not None:
        batch = input.shape[0]
        if not serves(reference, prototypes) or reference.shape not in ((batch,), (batch, 1), (batch, features)):
            return NotImplemented
        prototypes = reference.reshape(batch, 1, -1) * prototypes
    differences = torch.view_as_real(input.unsqueeze(1) - prototypes.contiguous())
    distances = torch.linalg.vector_norm(differences.flatten(-2), dim=-1)
    return distances * (layer.temperature * -(features**-0.5))


@register(*named("CVKANLayer"), samples=lambda layer: [noise_for(layer, 3, layer.in_features)])
def radial_basis(layer: Any, input: Tensor) -> Any:
    weight, centers = layer.spline_weight, layer.centers
    if not serves(input, weight, centers) or not centers.is_complex() or input.shape[-1] != weight.shape[1]:
        return NotImplemented
    shape = (*input.shape, centers.shape[0])
    squares = AF.mse_loss(input.unsqueeze(-1).expand(shape), centers.expand(shape), reduction="none")
    # The bells are real, which halves the work of the product.
    bells = (squares * (-0.5 / layer.h**2)).exp()
    return AF.linear(bells.flatten(-2), weight.flatten(1), accuracy=accuracy_of(layer)) + layer.base(input)
