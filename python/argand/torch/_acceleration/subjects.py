"""The copies of a layer, and the inputs, on which the probe tries an adapter."""

from contextlib import suppress
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_map

from .trial import is_inexact, working_copy

Arguments = tuple[Any, ...]


def _on_cpu(x: Tensor) -> Tensor:
    """With 32 bits or more, since 16 would hide a small change of formula."""
    dtype = torch.promote_types(x.dtype, torch.float32) if is_inexact(x) else x.dtype
    return torch.zeros_like(x, dtype=dtype, device="cpu") if x.is_meta else x.to("cpu", dtype, copy=True)


def stand_in_for(layer: nn.Module) -> nn.Module:
    """A copy on the CPU, without hooks."""
    subject = working_copy(layer, _on_cpu)
    for original, module in zip(layer.modules(), subject.modules(), strict=True):
        has_no_values = any(x.is_meta for x in (*original.parameters(False), *original.buffers(False)))
        if has_no_values and callable(reset := getattr(module, "reset_parameters", None)):
            reset()
    return subject


def _persistent_buffers(layer: nn.Module) -> dict[str, Tensor]:
    """The others are constants, which no checkpoint can change."""
    return {
        f"{prefix}.{name}": x
        for prefix, module in layer.named_modules()
        for name, x in module.named_buffers(recurse=False)
        if is_inexact(x) and name not in module._non_persistent_buffers_set
    }


def _disturb(x: Tensor, sign: int) -> None:
    size = float(torch.linalg.vector_norm(x.detach())) / max(x.numel(), 1) ** 0.5
    x.detach().add_(torch.randn(x.shape, dtype=x.dtype), alpha=sign * 0.3 * (size if 1e-6 < size < torch.inf else 1))


def disturbed(subject: nn.Module, samples: list[Arguments], sign: int, seed: int) -> nn.Module:
    """A copy whose parameters and buffers have no special values, as a zero bias would hide a changed formula.

    The two signs move each parameter in opposite ways, so that a single threshold is tried on both sides of zero.
    """
    layer = working_copy(subject).train()
    torch.default_generator.manual_seed(seed)
    for parameter in filter(is_inexact, layer.parameters()):
        _disturb(parameter, sign)
    # Statistics must stay consistent, a covariance symmetric for example, so the layer moves them itself.
    before = {name: x.clone() for name, x in _persistent_buffers(layer).items()}
    for sample in samples if before else ():
        with suppress(Exception), torch.no_grad():
            type(layer).forward(layer, *scaled(sample, 1.5))
            break
    for name, x in _persistent_buffers(layer).items():
        if name in before and x.shape == before[name].shape and torch.equal(x, before[name]):
            _disturb(x, sign)
    return layer


def scaled(arguments: Arguments, factor: float) -> Arguments:
    """New tensors, in the same memory order."""
    return tuple(tree_map(lambda x: x.detach() * factor if is_inexact(x) else x, arguments))


def with_scaled_buffers(layer: nn.Module, factor: float) -> nn.Module:
    layer = working_copy(layer)
    for x in _persistent_buffers(layer).values():
        x.detach().mul_(factor)
    return layer


def jittered(layer: nn.Module, arguments: Arguments, error: float) -> tuple[nn.Module, Arguments]:
    """With small relative errors. The inputs get a common factor, which keeps their ties and zeros."""
    layer = with_scaled_buffers(layer, 1 - error)
    for parameter in filter(is_inexact, layer.parameters()):
        parameter.detach().mul_(1 + error * torch.randn(parameter.shape, dtype=parameter.dtype.to_real()))
    return layer, scaled(arguments, 1 + error)
