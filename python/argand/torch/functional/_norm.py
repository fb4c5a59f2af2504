"""The norms that have running statistics. The variance of complex values is the mean of |x - mean|^2."""

from collections.abc import Sequence

from torch import Tensor

from .. import _operators
from .._bridge import run_all

__all__ = ["batch_norm", "instance_norm"]


def run_tracking(
    operation: _operators.Operation,
    updates: bool,
    input: Tensor,
    running: Sequence[Tensor | None],
    *affine: Tensor | None,
) -> Tensor:
    """An operator writes to no argument, so it gives the updated statistics after its result."""
    results = run_all(operation, input, *running, *affine)
    for i, target in enumerate([x for x in running if x is not None and updates], 1):
        target.copy_(results[i].detach())
    return results[0]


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
    operation = _operators.batch_norm(training, momentum, eps, whiten)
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
    operation = _operators.instance_norm(use_input_stats, momentum, eps)
    return run_tracking(operation, use_input_stats, input, (running_mean, running_var), weight, bias)
