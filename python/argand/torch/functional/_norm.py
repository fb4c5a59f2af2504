"""The norms that have running statistics. The variance of complex values is the mean of |x - mean|^2."""

from collections.abc import Sequence

import torch
from torch import Tensor

from ... import _core
from .._bridge import run

__all__ = ["batch_norm", "instance_norm"]


def run_tracking(
    operation: _core.Operation, updates: bool, input: Tensor, running: Sequence[Tensor | None], *affine: Tensor | None
) -> Tensor:
    """The library writes to the running statistics through their memory, unknown to PyTorch."""
    tracked = [x for x in running if isinstance(x, Tensor)]
    if updates and any(x.is_conj() or x.is_neg() for x in tracked):
        resolved = [x.clone() if isinstance(x, Tensor) else x for x in running]
        result = run(operation, input, *resolved, *affine)
        for target, updated in zip(running, resolved, strict=True):
            if target is not None and updated is not None:
                target.copy_(updated)
        return result
    result = run(operation, input, *running, *affine)
    for x in tracked if updates else ():
        torch.autograd.graph.increment_version(x)
    return result


def batch_norm(
    input: Tensor,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
    *,
    whiten: bool = True,
) -> Tensor:
    """Complex values are whitened by the 2x2 covariance of their parts, so `running_var` is real [C, 2, 2], and the
    weight may be too. Without `whiten` they are divided by the root of their variance. Real values ignore it."""
    operation = _core.batch_norm(training, momentum, eps, whiten)
    return run_tracking(operation, training, input, (running_mean, running_var), weight, bias)


def instance_norm(
    input: Tensor,
    running_mean: Tensor | None = None,
    running_var: Tensor | None = None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    use_input_stats: bool = True,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Tensor:
    operation = _core.instance_norm(use_input_stats, momentum, eps)
    return run_tracking(operation, use_input_stats, input, (running_mean, running_var), weight, bias)
