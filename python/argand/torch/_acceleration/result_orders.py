"""Learns the memory order of a layer's own results, so that its adapter's can be given the same."""

from collections.abc import Iterator
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_leaves

from .._strides import Order, channels_last, in_order, order_of, row_major
from .subjects import Arguments, scaled
from .trial import working_copy


@dataclass(frozen=True)
class ResultOrders:
    # The orders of the outputs for an input's order, and whether the weights are channels-last.
    seen: dict[tuple[Order, bool], tuple[Order, ...]]
    # Whether all outputs had the order of the input, as those of element-wise layers do.
    follows_input: bool
    has_filters: bool

    def of(self, position: int, rank: int, given: Order, has_channels_last_filters: bool) -> Order:
        """The order of one output, for an input in the order `given`."""
        if self.follows_input and not has_channels_last_filters and rank == len(given):
            return given
        key = (given, has_channels_last_filters)
        if key not in self.seen:
            key = (row_major(len(given)), has_channels_last_filters)
        orders = self.seen.get(key, ())
        return orders[position] if position < len(orders) and len(orders[position]) == rank else row_major(rank)


def usual_orders(rank: int) -> list[Order]:
    """Row-major, channels-last, and with the first two dimensions exchanged."""
    if rank < 2:
        return [row_major(rank)]
    return list(dict.fromkeys([row_major(rank), channels_last(rank), (1, 0, *range(2, rank))]))


def reordered(arguments: Arguments, order: Order) -> Arguments:
    return in_order(arguments[0], order), *arguments[1:]


def one_of_each_rank(samples: list[Arguments]) -> list[Arguments]:
    """Those with the fewest dimensions of size 1, whose place in memory cannot be seen."""
    tensors = [sample for sample in samples if sample and isinstance(sample[0], Tensor)]
    tensors.sort(key=lambda sample: -sample[0].shape.count(1))
    return list({sample[0].dim(): sample for sample in tensors}.values())


def _with_filters_in(layer: nn.Module, is_last: bool) -> nn.Module:
    def convert(x: Tensor) -> Tensor:
        if x.dim() not in (4, 5):
            return x.clone()
        order = channels_last(x.dim()) if is_last else row_major(x.dim())
        return torch.empty_permuted(x.shape, order, dtype=x.dtype).copy_(x)

    return working_copy(layer, convert)


def _with_rank(x: Tensor, rank: int, end: int) -> Tensor:
    """Adds or removes dimensions at one end."""
    while x.dim() != rank:
        x = torch.stack([x, 2 * x], end) if x.dim() < rank else x.select(end, 0)
    return x


def _inputs_of_rank(samples: list[Arguments], rank: int) -> Iterator[Arguments]:
    """The sample of that rank, or else guesses at one, since a layer may take more ranks than its samples have."""
    first, *others = sample = min(samples, key=lambda sample: abs(sample[0].dim() - rank))
    if first.dim() == rank:
        yield sample
    elif first.numel() and not any(isinstance(x, Tensor) for x in others):
        yield from ((_with_rank(first, rank, end), *others) for end in (-1, 0))


def _observed(layer: nn.Module, sample: Arguments, given: Order) -> tuple[Order, ...] | None:
    """None if the layer refuses the input, as one that calls `view` on it does for most orders."""
    try:
        with torch.no_grad():
            result = type(layer).forward(layer, *reordered(scaled(sample, 1), given))
    except Exception:
        return None
    outputs = [y for y in tree_leaves(result) if isinstance(y, Tensor)]
    return tuple(given if y.dim() == len(given) and y.permute(given).is_contiguous() else order_of(y) for y in outputs)


def _observations(
    layer: nn.Module, samples: list[Arguments], is_last: bool
) -> Iterator[tuple[Order, tuple[Order, ...]]]:
    layer, samples = _with_filters_in(layer, is_last), one_of_each_rank(samples)
    for rank in {2, 3, 4, 5, *(sample[0].dim() for sample in samples)} if samples else ():
        for sample in _inputs_of_rank(samples, rank):
            if orders := _observed(layer, sample, row_major(rank)):
                yield row_major(rank), orders
                # Channels-last filters decide alone.
                others = ((given, _observed(layer, sample, given)) for given in usual_orders(rank)[1:] if not is_last)
                yield from ((given, orders) for given, orders in others if orders)
                break


def learn_orders(layer: nn.Module, samples: list[Arguments]) -> ResultOrders:
    has_filters = any(x.dim() in (4, 5) for x in layer.parameters())
    seen = {(given, False): orders for given, orders in _observations(layer, samples, False)}
    follows = all(order == given for (given, _), orders in seen.items() for order in orders)
    follows = follows and any(given != row_major(len(given)) for given, _ in seen)
    if has_filters:
        seen |= {(given, True): orders for given, orders in _observations(layer, samples, True)}
    return ResultOrders(seen, follows, has_filters)
