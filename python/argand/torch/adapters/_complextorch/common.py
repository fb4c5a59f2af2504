"""What the adapters of complextorch share."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from ..._autocast import nominal_dtype
from .._guards import REAL_OF
from .._noise import noise_for


def named(*names: str) -> list[str]:
    """The full names of layers. The package has namesakes of some in `nn.gauss`, which these do not match."""
    return [f"complextorch.nn.modules.{name}" for name in names]


def in_each_rank(name: str) -> list[str]:
    return [f"{name}{axes}d" for axes in (1, 2, 3)]


def rank_of(layer: nn.Module) -> int:
    """The N of a layer whose class, or a base of it, has a name that ends in "Nd"."""
    return [int(base.__name__[-2]) for base in type(layer).__mro__ if base.__name__[-2:] in ("1d", "2d", "3d")][-1]


def kind(layer: Any) -> str:
    """The name of a layer's class, which `accelerate` keeps. A subclass or a parametrization has another."""
    return type(layer).__name__


def serves(x: Any, *state: Tensor | None) -> bool:
    """Whether x is a complex tensor that is not empty, and a layer's tensors have its precision."""
    if not isinstance(x, Tensor) or x.dim() == 0 or x.numel() == 0:
        return False
    dtype = nominal_dtype(x)
    return dtype in REAL_OF and all(t is None or t.dtype in (dtype, REAL_OF[dtype]) for t in state)


def any_shape(layer: nn.Module) -> list[Tensor]:
    """A sample for a layer that has no sizes of its own."""
    return [noise_for(layer, 2, 3, 4, 3)]


def per_channel(values: Tensor, x: Tensor) -> Tensor:
    """Shapes a vector so that it broadcasts along the channels of [N, C, ...]."""
    return values.reshape(-1, *[1] * (x.dim() - 2))


def has_channels(x: Tensor, values: Tensor) -> bool:
    """Whether a vector has one value for each channel of [N, C, ...], or one for all."""
    return x.dim() > 1 and values.dim() == 1 and values.shape[0] in (1, x.shape[1])


def on_parts(function: Callable[[Tensor], Tensor], z: Tensor) -> Tensor:
    """One pass of an element-wise function over both parts. PyTorch does not vectorise one over `z.real`."""
    return torch.view_as_complex(function(torch.view_as_real(z.resolve_conj())))
