"""How far an accelerated model is from the plain one.

The difference of a tensor is the norm of its error over its own norm, and a model's is that of its worst tensor. Some
gradients are zero in exact arithmetic, such as that of a bias before a batch norm, so both sides hold only rounding
noise. A gradient below NOISE times the norm of all the model's gradients is therefore measured against that norm.
"""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import torch
from torch import Tensor, nn

from argand.torch import accelerate
from public_models import Subject

NOISE = 1e-5


class Differences(NamedTuple):
    outputs: float
    gradients: float
    buffers: float


def plain_and_accelerated(make: Callable[[], Subject]) -> tuple[nn.Module, nn.Module, Tensor]:
    """Two models with the same weights, and their input."""
    torch.manual_seed(0)
    plain, x = make()
    torch.manual_seed(0)
    return plain, accelerate(make()[0]), x


def same_state(plain: nn.Module, accelerated: nn.Module) -> bool:
    """Whether the state dicts have the same keys in the same order, with the same dtypes, shapes and values."""
    theirs, ours = plain.state_dict(), accelerated.state_dict()
    tensors = [key for key, value in theirs.items() if isinstance(value, Tensor)]
    return list(ours) == list(theirs) and all(
        ours[key].dtype == theirs[key].dtype and torch.equal(ours[key], theirs[key]) for key in tensors
    )


def noise_like(y: Tensor) -> Tensor:
    """The same at each call, whatever the memory order."""
    return torch.randn(y.shape, dtype=y.dtype, generator=torch.Generator().manual_seed(2))


def _norm(x: Tensor) -> float:
    return float(torch.linalg.vector_norm(x.to(torch.complex128)))


def _worst(ours: Mapping[str, Tensor], theirs: Mapping[str, Tensor], noise: float = 0) -> float:
    """Infinite if the two differ in kind, or if either has a NaN."""
    kinds = [{name: (x.shape, x.dtype) for name, x in side.items()} for side in (ours, theirs)]
    if kinds[0] != kinds[1]:
        return float("inf")
    norms = {name: _norm(x) for name, x in theirs.items()}
    whole = _norm(torch.tensor(list(norms.values())))
    errors = torch.tensor([_norm(ours[name] - x) for name, x in theirs.items()])
    scales = torch.tensor([norm if norm >= noise * whole else whole for norm in norms.values()])
    quotients = torch.where(errors == 0, 0, errors / scales).nan_to_num(nan=float("inf"), posinf=float("inf"))
    return max(quotients.tolist(), default=0.0)


def _one_pass(model: nn.Module, x: Tensor, of_input: bool) -> list[dict[str, Tensor]]:
    """The output, the gradients for a random cotangent, and the buffers afterwards. Dropout gets the same seed."""
    torch.manual_seed(1)
    x = x.clone().requires_grad_(of_input)
    layers = getattr(model, "_orig_mod", model)  # A compiled model has a prefix in its names.
    leaves = {name: leaf for name, leaf in [("input", x), *layers.named_parameters()] if leaf.requires_grad}
    y = model(x)
    gradients = torch.autograd.grad(y, list(leaves.values()), noise_like(y), allow_unused=True)
    used = {name: gradient for name, gradient in zip(leaves, gradients, strict=True) if gradient is not None}
    return [{"output": y.detach()}, used, {name: buffer.detach() for name, buffer in layers.named_buffers()}]


def differences(plain: nn.Module, accelerated: nn.Module, x: Tensor, of_input: bool = True) -> Differences:
    """After one forward and backward pass of each, in the mode that they are in. `of_input` adds its gradient."""
    outputs, gradients, buffers = zip(_one_pass(accelerated, x, of_input), _one_pass(plain, x, of_input), strict=True)
    return Differences(_worst(*outputs), _worst(gradients[0], gradients[1], NOISE), _worst(*buffers))
