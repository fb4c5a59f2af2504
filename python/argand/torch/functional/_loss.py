"""Losses. They are real, and float32 for 16-bit inputs. The input and the target do not broadcast."""

from collections.abc import Callable

import torch
from torch import Tensor

from .. import _operators
from .._bridge import run
from ._arithmetic import div
from ._generated import mul
from ._reduction import mean, sum

__all__ = [
    "binary_cross_entropy_with_logits",
    "cross_entropy",
    "huber_loss",
    "kl_div",
    "l1_loss",
    "mse_loss",
    "nll_loss",
]


def _reduction(size_average: bool | None, reduce: bool | None, reduction: str) -> str:
    """PyTorch's two older options overrule the newer one."""
    if size_average is None and reduce is None:
        return reduction
    return "none" if reduce is False else "sum" if size_average is False else "mean"


def _weighted(
    loss: Callable[[str], _operators.Operation], input: Tensor, target: Tensor, weight: Tensor | None, reduction: str
) -> Tensor:
    """As in PyTorch, a mean divides by the sum of the weights, but Huber's by their count."""
    if weight is None or reduction not in ("none", "sum", "mean"):
        return run(loss(reduction), input, target)
    operation = loss("none")
    op, losses = _operators.name_of(operation), run(operation, input, target)
    if not isinstance(weight, Tensor) or weight.is_complex():
        raise TypeError(f"{op}: the weight must be a real tensor, but is {getattr(weight, 'dtype', type(weight))}")
    if weight.shape != losses.shape:
        raise ValueError(f"{op}: the weight must have the input's shape {list(losses.shape)}, not {list(weight.shape)}")
    weight = weight.to(torch.promote_types(weight.dtype, losses.dtype))  # so that its gradient is rounded once
    losses = mul(losses, weight)
    if reduction != "mean":
        return losses if reduction == "none" else sum(losses)
    return mean(losses) if op == "huber_loss" else div(sum(losses), sum(weight))


def mse_loss(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    weight: Tensor | None = None,
) -> Tensor:
    return _weighted(_operators.mse_loss, input, target, weight, _reduction(size_average, reduce, reduction))


def l1_loss(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    weight: Tensor | None = None,
) -> Tensor:
    return _weighted(_operators.l1_loss, input, target, weight, _reduction(size_average, reduce, reduction))


def huber_loss(
    input: Tensor, target: Tensor, reduction: str = "mean", delta: float = 1.0, weight: Tensor | None = None
) -> Tensor:
    return _weighted(lambda how: _operators.huber_loss(how, delta), input, target, weight, reduction)


def cross_entropy(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    ignore_index: int = -100,
    reduce: bool | None = None,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
) -> Tensor:
    operation = _operators.cross_entropy(ignore_index, _reduction(size_average, reduce, reduction), label_smoothing)
    return run(operation, input, target, weight)


def nll_loss(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    ignore_index: int = -100,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    return run(_operators.nll_loss(ignore_index, _reduction(size_average, reduce, reduction)), input, target, weight)


def binary_cross_entropy_with_logits(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    pos_weight: Tensor | None = None,
) -> Tensor:
    operation = _operators.binary_cross_entropy_with_logits(_reduction(size_average, reduce, reduction))
    return run(operation, input, target, weight, pos_weight)


def kl_div(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    log_target: bool = False,
) -> Tensor:
    """The reduction "batchmean" gives the mean divergence of a batch, whereas "mean" divides by all the elements."""
    how = _reduction(size_average, reduce, reduction)
    if how not in ("mean", "batchmean", "sum", "none"):
        raise ValueError(f"kl_div: the reduction must be one of 'mean', 'batchmean', 'sum', 'none', but is {how!r}")
    return run(_operators.kl_div(how.removeprefix("batch"), log_target, how == "batchmean"), input, target)
