"""Compares an adapter with the layer that it would stand in for."""

import copy
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_leaves, tree_map_only

from ..adapters._registry import Adapter

_TOLERANCE = 1e-4


def _outcome(forward: Callable[..., Any], layer: nn.Module, sample: Any) -> dict[str, Tensor | None] | None:
    layer = copy.deepcopy(layer)
    arguments = tree_map_only(
        Tensor, lambda x: x.clone().requires_grad_(x.is_complex() or x.is_floating_point()), sample
    )
    torch.manual_seed(1)
    result = forward(layer, *tree_map_only(Tensor, Tensor.clone, arguments if type(sample) is tuple else (arguments,)))
    if result is NotImplemented:
        return None
    outputs = [y for y in tree_leaves(result) if isinstance(y, Tensor)]
    sources = {f"input {i}": x for i, x in enumerate(tree_leaves(arguments))} | dict(layer.named_parameters())
    sources = {name: x for name, x in sources.items() if isinstance(x, Tensor) and x.requires_grad}
    torch.manual_seed(2)
    loss = sum((y * torch.randn(y.shape, dtype=y.dtype)).real.sum() for y in outputs)
    gradients = torch.autograd.grad(loss, list(sources.values()), allow_unused=True)
    return (
        {f"output {i}": y for i, y in enumerate(outputs)}
        | {f"the gradient of {name}": gradient for name, gradient in zip(sources, gradients, strict=True)}
        | dict(layer.named_buffers())
    )


def difference(layer: nn.Module, adapter: Adapter) -> str | None:
    """What the adapter gets wrong, if anything."""
    with torch.random.fork_rng(devices=[]), torch.enable_grad():
        torch.manual_seed(0)
        subject = copy.deepcopy(layer)
        with torch.no_grad():
            for parameter in subject.parameters():
                parameter.add_(0.1 * torch.randn_like(parameter))
        for training in (True, False):
            subject.train(training)
            for sample in adapter.samples(subject):
                ours, theirs = (_outcome(f, subject, sample) for f in (adapter.forward, type(layer).forward))
                for name, wanted in theirs.items() if ours and theirs else ():
                    found = ours[name]
                    if found is None and wanted is None:
                        continue
                    alike = found is not None and wanted is not None
                    alike = alike and found.shape == wanted.shape and found.dtype == wanted.dtype
                    if not alike or not (found - wanted).abs().max() <= _TOLERANCE * max(wanted.abs().max(), 0.1):
                        return f"differs from its adapter in {name}, in {'training' if training else 'evaluation'}"
    return None
