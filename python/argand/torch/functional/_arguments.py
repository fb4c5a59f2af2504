"""What several families do with PyTorch's arguments."""

from collections.abc import Sequence
from typing import TypeAlias, TypeVar

import torch
from torch import Tensor

from .._bridge import run
from .._operators import Operation, name_of
from .._runtime import Level

Accuracy = Level | None
Dims = int | Sequence[int]
# A module that defines the function `complex` cannot name the type.
Number: TypeAlias = complex
Value: TypeAlias = Tensor | complex
Option = TypeVar("Option", int, float)
Item = TypeVar("Item")


def refuse(op: str, **options: object) -> None:
    """Raises for any of PyTorch's options that Argand lacks, unless it is None or False."""
    for name, value in options.items():
        if value is not None and value is not False:
            shown = "a tensor" if isinstance(value, Tensor) else repr(value)
            raise NotImplementedError(f"{op}: Argand has no option {name}, but it is {shown}; use PyTorch's operation")


def require_tensor(op: str, input: object) -> None:
    """For a function that looks at its input before the library does."""
    if not isinstance(input, Tensor):
        raise TypeError(f"{op}: the input must be a torch.Tensor, but is of type {type(input).__name__}")


def per_axis(op: str, name: str, value: Option | Sequence[Option], axes: int) -> list[Option]:
    """One value, bare or in a list, stands for all the axes."""
    values = list(value) if isinstance(value, Sequence) else [value]
    if len(values) not in (1, axes):
        raise ValueError(f"{op}: {name} needs one value or {axes}, but is {value}")
    return values * axes if len(values) == 1 else values


def flattened(arguments: Sequence[Item | Sequence[Item]]) -> list[Item]:
    """For a function that takes its items one by one, or as one list."""
    return [item for given in arguments for item in (given if isinstance(given, Sequence) else [given])]


def cast(op: str, input: Tensor, dtype: torch.dtype | None) -> Tensor:
    if dtype is None:
        return input
    require_tensor(op, input)
    if input.is_complex() and not dtype.is_complex:
        raise TypeError(f"{op}: converting {input.dtype} to {dtype} would drop the imaginary part")
    return input.to(dtype)


def run_unary(operation: Operation, input: Tensor, inplace: bool, *others: Tensor | None) -> Tensor:
    if not inplace:
        return run(operation, input, *others)
    require_tensor(name_of(operation), input)
    # The gradient needs the values that are about to be overwritten. Under vmap, no tensor says that it requires one.
    recorded = torch.is_grad_enabled() and (input.requires_grad or torch._C._are_functorch_transforms_active())
    return input.copy_(run(operation, input.clone() if recorded else input, *others))


def draw_seed(device: torch.device, generator: torch.Generator | None = None) -> Tensor:
    """From PyTorch's generator, so that `manual_seed`, checkpointing, vmap and CUDA graphs govern Argand's random
    numbers too. On a GPU it stays there."""
    if generator is None:
        return torch.randint(2**63 - 1, (), device=device)
    return torch.randint(2**63 - 1, (), device=generator.device, generator=generator).to(device)


def seed_for(probability: float, input: object) -> Tensor | None:
    return draw_seed(input.device) if probability and isinstance(input, Tensor) else None
