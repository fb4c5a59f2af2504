"""One call of a layer in the probe, and everything that it shows."""

import random
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_leaves, tree_map_only

from .copying import isolated_twin


@dataclass
class Outcome:
    # Results, state and gradients, by the words with which the report names them.
    values: dict[str, Any]
    gradients: dict[str, Tensor | None]
    outputs: list[Tensor]
    draws_random_numbers: bool
    writes_input: bool
    # Whether the gradient needs these to stay as they are.
    saves_input: bool
    saves_output: bool


def is_inexact(x: Any) -> bool:
    return isinstance(x, Tensor) and (x.is_floating_point() or x.is_complex())


def seed_all(seed: int) -> None:
    """Seeds the generators that a layer on the CPU may use. `torch.manual_seed` would seed those of the GPUs too."""
    torch.default_generator.manual_seed(seed)
    random.seed(seed)
    if "numpy.random" in sys.modules:
        sys.modules["numpy.random"].seed(seed)


@contextmanager
def generators_kept() -> Iterator[None]:
    numpy = sys.modules.get("numpy.random")
    states = torch.get_rng_state(), random.getstate(), numpy and numpy.get_state()
    try:
        yield
    finally:
        torch.set_rng_state(states[0])
        random.setstate(states[1])
        if numpy:
            numpy.set_state(states[2])


def working_copy(layer: nn.Module, convert: Callable[[Tensor], Tensor] = Tensor.clone) -> nn.Module:
    twin = isolated_twin(layer, convert)
    for module in twin.modules():
        # A call of a module goes straight to this attribute, past the hooks that are registered for all modules.
        if nn.modules.module._has_any_global_hook():
            module._compiled_call_impl = module.forward
    return twin


def _state_of(layer: nn.Module) -> Iterator[tuple[str, Any]]:
    """The parameters, the buffers, and whatever numbers and tensors a call may leave in attributes."""
    for prefix, module in layer.named_modules():
        for name, value in (vars(module) | module._parameters | module._buffers).items():
            if isinstance(value, (Tensor, int, float, complex)):
                yield f"{prefix}.{name}".lstrip("."), value


def _address(x: Tensor) -> int | None:
    return x.untyped_storage().data_ptr() if x.layout is torch.strided and x.numel() else None


def attempt(
    forward: Callable[..., Any], layer: nn.Module, arguments: tuple[Any, ...], error: float = 0
) -> Outcome | None:
    """Runs `forward` and its gradient on copies of the layer and the arguments. None if it declines.

    The cotangents are the same in each attempt, but for the relative `error`.
    """
    layer = working_copy(layer)
    leaves = tree_map_only(Tensor, lambda x: x.detach().requires_grad_(is_inexact(x)), arguments)
    sources = {f"input {i}": x for i, x in enumerate(tree_leaves(leaves)) if is_inexact(x)}
    sources |= {name: x.requires_grad_() for name, x in layer.named_parameters() if is_inexact(x)}
    arguments = tree_map_only(Tensor, Tensor.clone, leaves)  # A layer may write to these, though not to a leaf.
    saved: list[Tensor] = []

    def save(x: Tensor) -> Tensor:
        saved.append(x.detach())
        return saved[-1]

    seed_all(1)
    seeded = torch.get_rng_state()
    with torch.autograd.graph.saved_tensors_hooks(save, lambda x: x):
        result = forward(layer, *arguments)
    if result is NotImplemented:
        return None
    generator = torch.get_rng_state()
    values = {f"output {i}": y for i, y in enumerate(tree_leaves(result))}
    outputs = [y for y in values.values() if isinstance(y, Tensor)]
    inputs = [x for x in tree_leaves(arguments) if isinstance(x, Tensor)]
    values |= {f"what it leaves in input {i}": x for i, x in enumerate(inputs)}
    values |= dict(_state_of(layer)) | {"the random numbers that it draws": generator}

    gradients: dict[str, Tensor | None] = dict.fromkeys(sources)
    if tracked := [y for y in outputs if y.requires_grad]:
        source = torch.Generator().manual_seed(2)
        cotangents = [torch.randn(y.shape, dtype=y.dtype, generator=source) * (1 + error) for y in tracked]
        found = torch.autograd.grad(tracked, list(sources.values()), cotangents, allow_unused=True)
        gradients = dict(zip(sources, found, strict=True))
    addresses = set(map(_address, saved)) - {None}
    return Outcome(
        values,
        {f"the gradient of {name}": gradient for name, gradient in gradients.items()},
        outputs,
        draws_random_numbers=not torch.equal(generator, seeded),
        writes_input=any(x._version > 0 for x in inputs),
        saves_input=any(_address(x) in addresses for x in inputs),
        saves_output=any(_address(y) in addresses for y in outputs),
    )
