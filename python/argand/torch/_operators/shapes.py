"""The results of calls on tensors without values. The library infers them in a dry run."""

from collections.abc import Callable, Sequence
from itertools import cycle, pairwise
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves, tree_map

from ... import _core
from .._exchange import dtype_named
from . import layouts, symbolic
from .layouts import Layout, hint, layout_of, memory_order
from .schema import FUNCTIONS, NAMES, Call


def _device_of(call: Call) -> torch.device:
    tensors = [x for x in call.operands if isinstance(x, Tensor)]
    return tensors[0].device if tensors else torch.device("cpu")


def _sizes_in(call: Call) -> list[Any]:
    """The sizes of the operands, and all that the options hold."""
    return [*(size for x in call.operands if isinstance(x, Tensor) for size in x.shape), *tree_leaves(call.options)]


def is_symbolic(call: Call) -> bool:
    strides = [stride for x in call.operands if isinstance(x, Tensor) for stride in x.stride()]
    return any(isinstance(x, torch.SymInt | torch.SymFloat) for x in (*_sizes_in(call), *strides, *call.operands))


def depends_on_values(call: Call) -> bool:
    """Whether the shape of the result does."""
    return bool(FUNCTIONS[call.key]["has_value_dependent_shape"] and (call.key != "one_hot" or call.options[0] == -1))


def _dry_run(
    call: Call, needs_gradient: Sequence[bool], size: Callable[[Any], Any], place: Callable[[Layout], Layout]
) -> Any:
    op, device = NAMES[call.key], "cuda:0" if _device_of(call).type == "cuda" else "cpu"
    operands = [place(layout_of(op, x)) if isinstance(x, Tensor) else hint(x) for x in call.operands]
    return getattr(_core, call.key)(*tree_map(size, call.options)).infer(
        operands, device, call.autocast, needs_gradient
    )


def infer(
    call: Call, needs_gradient: Sequence[bool] = (), value_of: Callable[[Any], Any] = hint
) -> tuple[list[Layout], list[int], list[int]]:
    """As `kernels.forward`, but gives layouts for the results, and for the residuals their sizes in bytes."""

    def place(layout: Layout) -> Layout:
        return [*map(value_of, layout[0])], [*map(value_of, layout[1])], layout[2]

    results, residuals, positions = _dry_run(call, needs_gradient, value_of, place)
    return results, residuals, positions


def _result_sizes(call: Call, orders: list[list[int]], size: Callable[[Any], Any]) -> list[int] | None:
    """For other sizes of the operands and options. It is None if the function refuses those."""

    def place(layout: Layout) -> Layout:
        shape, strides, count = [*map(size, layout[0])], [0] * len(layout[0]), 1
        for dim in reversed(memory_order(layout)):
            if hint(layout[1][dim]) != 0:
                strides[dim], count = count, min(count * max(shape[dim], 1), 2**62)
        return shape, strides, layout[2]

    try:
        results, _, _ = _dry_run(call, (), size, place)
    except (ValueError, TypeError):
        return None
    for (shape, strides, _), order in zip(results, orders, strict=True):
        steps = [strides[dim] for dim in order if shape[dim] > 1] if len(shape) == len(order) else [0, 1]
        if steps != sorted(steps, reverse=True) and 0 not in shape:
            return []  # No formula fits this, so the sizes that change the memory order become constants.
    return [length for shape, _, _ in results for length in shape]


def _of_unknown_size(call: Call) -> Tensor:
    x, size = call.operands[0], torch.library.get_ctx().new_dynamic_size()
    shape = {"nonzero": (size, x.dim()), "masked_select": (size,), "one_hot": (*x.shape, size)}[call.key]
    result: Tensor = x.new_empty(shape, dtype=x.dtype if call.key == "masked_select" else torch.int64)
    return result


def _guard_memory_order(op: str, x: Tensor) -> None:
    """The results follow it, and a stride that is a symbol of its own could change it without any other guard."""
    layout = shape, strides, _ = layout_of(op, x)
    sizes = {size.node.expr for size in shape if isinstance(size, torch.SymInt)}
    symbols = [stride.node for stride in strides if isinstance(stride, torch.SymInt)]
    if all(s.hint is not None for s in symbols) and any(s.expr.is_symbol and s.expr not in sizes for s in symbols):
        steps = [strides[dim] for dim in memory_order(layout) if hint(shape[dim]) > 1 and hint(strides[dim]) != 0]
        for outer, inner in pairwise(steps):
            bool(outer >= inner)


def _scaled_sizes(x: Tensor, factors: Sequence[float]) -> list[Any]:
    """Those of `interpolate`. They follow from a rounded product, which no formula of integers matches."""
    spatial = zip(x.shape[2:], cycle(factors))
    return [*x.shape[:2], *(n * int(f) if f == int(f) else torch.sym_int(n * f) for n, f in spatial)]


def results_of(call: Call) -> list[Tensor]:
    if depends_on_values(call):
        return [_of_unknown_size(call)]
    op, device, (results, _, _) = NAMES[call.key], _device_of(call), infer(call)
    for x in call.operands:
        if isinstance(x, Tensor):
            _guard_memory_order(op, x)
    symbols = [size for size in _sizes_in(call) if isinstance(size, torch.SymInt)]
    if not symbols:
        return [layouts.empty(op, layout, device) for layout in results]
    orders = [memory_order(layout) for layout in results]
    if call.key == "interpolate" and (factors := call.options[1]):
        sizes = iter(_scaled_sizes(call.operands[0], factors))
    else:
        present = [length for shape, _, _ in results for length in shape]
        sizes = iter(symbolic.sizes(symbols, present, lambda size: _result_sizes(call, orders, size)))
    return [
        torch.empty_permuted([next(sizes) for _ in order], order, dtype=dtype_named(op, layout[2]), device=device)
        for layout, order in zip(results, orders, strict=True)
    ]


def results_and_residuals_of(call: Call, needs_gradient: Sequence[bool]) -> list[Tensor]:
    """Which residuals there are may change with any size, so symbolic sizes become constants."""
    op, device = NAMES[call.key], _device_of(call)
    results, residuals, _ = infer(call, needs_gradient, lambda x: int(x) if isinstance(x, torch.SymInt) else hint(x))
    return [layouts.empty(op, layout, device) for layout in results] + [
        torch.empty(size, dtype=torch.uint8, device=device) for size in residuals
    ]
