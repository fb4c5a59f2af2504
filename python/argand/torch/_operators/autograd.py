"""The operators' derivatives: reverse mode to any order, and forward mode."""

from collections.abc import Callable, Iterable, Sequence
from itertools import compress
from typing import Any

import torch
from torch import Tensor
from torch._C._functorch import is_functorch_wrapped_tensor
from torch._functorch.utils import enable_single_level_autograd_function
from torch.autograd import Function, forward_ad
from torch.autograd.function import _SingleLevelFunction
from torch.nn import Parameter

from . import kernels, layouts
from .layouts import Layout, layout_of
from .observers import is_observed
from .schema import FUNCTIONS, NAMES, Call, Gradient

# It is given the call and which operands need a gradient, and answers as `kernels.forward` does.
Forward = Callable[[Call, Sequence[bool]], tuple[Sequence[Tensor], Sequence[Tensor], Sequence[int]]]


def needs_history(operands: Iterable[object]) -> bool:
    if torch.is_grad_enabled():
        for x in operands:
            if isinstance(x, Tensor) and x.requires_grad:
                return True
    return False


def _apply_at_this_level(function: Any, *args: Any) -> Any:
    """Records the call as a built-in operator's autograd kernel does, for one level of torch.func's transforms."""
    with enable_single_level_autograd_function():
        return function.apply(*args)


def _spread(values: Iterable[Tensor | None], mask: Iterable[bool]) -> list[Tensor | None]:
    remaining = iter(values)
    return [next(remaining) if is_set else None for is_set in mask]


def _evaluated(gradient: Gradient) -> list[Tensor | None]:
    """An operator gives zeros for a variable that has no effect. Where nothing needs the operator, that gets None."""
    variables = gradient.variables()
    if not any(gradient.wanted) or all(x is None for x in variables[len(gradient.wanted) :]):
        return [None] * len(gradient.wanted)
    tensors = [x for x in (*variables, *(gradient.saved or ())) if isinstance(x, Tensor)]
    # The function that `torch.func.vjp` returns runs after its transform, whose tensors only the dispatcher unwraps.
    if is_observed(tensors) or any(map(is_functorch_wrapped_tensor, tensors)):
        return _spread(gradient.dispatch(), gradient.wanted)
    if not needs_history(tensors):
        return kernels.backward(gradient)
    return _spread(record(gradient, lambda: [*compress(kernels.backward(gradient), gradient.wanted)]), gradient.wanted)


def _snapshot(option: Any) -> Any:
    """The backward pass reads the options again, and by then the caller may have changed a list or an array."""
    if isinstance(option, (list, tuple)):
        return [x if type(x) is int else _snapshot(x) for x in option]
    return option.tolist() if hasattr(option, "tolist") else option


class StandIn(_SingleLevelFunction):
    """Gives an uninitialized tensor whose gradient is the source's."""

    @staticmethod
    def forward(ctx: Any, source: Tensor, shape: Sequence[int], strides: Sequence[int]) -> Tensor:
        ctx.set_materialize_grads(False)
        return torch.empty_strided(shape, strides, dtype=source.dtype, device=source.device)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor | None) -> tuple[Tensor | None, None, None]:
        return gradient, None, None


def link_to(x: Tensor) -> Tensor:
    """A tensor without elements, through which a second derivative can reach x although x is not kept."""
    link: Tensor = StandIn.apply(x, x.shape, (0,) * x.dim())
    link.data = link.new_empty(0)
    return link


def _stand_in(op: str, source: Tensor | None, layout: Layout, device: torch.device) -> Tensor:
    if not needs_history([source]):
        return layouts.empty(op, layout, device)
    stand_in: Tensor = _apply_at_this_level(StandIn, source, layout[0], layout[1])
    return stand_in


def _laid_out(op: str, x: Tensor, layout: Layout) -> Tensor:
    """A saved tensor with the strides that it was saved with, which a hook that offloads it need not keep."""
    found = layout_of(op, x)
    if found == layout:
        return x
    if found[::2] != layout[::2]:
        raise ValueError(
            f"{op}: a tensor was saved for the gradient as {layout[2]} {list(layout[0])}, but is now {found[2]} "
            f"{list(found[0])}"
        )
    copy = _stand_in(op, x, layout, x.device)
    layouts.copy_into(copy, x)
    return copy


class Argand(Function):
    """Saves just what the library's own gradient reads, and computes nothing twice."""

    @staticmethod
    def forward(ctx: Any, call: Call, forward: Forward, *operands: Any) -> tuple[Tensor, ...]:
        op, count, needs_gradient = NAMES[call.key], len(operands), ctx.needs_input_grad[2:]
        results, residuals, positions = forward(call, needs_gradient)
        kept: list[Tensor | None] = [None] * count
        ctx.parameters = {}
        for i, x in enumerate(operands):
            if i in positions:
                kept[i] = x
            elif needs_gradient[i] and type(x) is Parameter:  # The graph holds it anyway, and it may be overwritten.
                ctx.parameters[i] = x
            elif needs_gradient[i]:
                with torch.enable_grad():
                    # A compiler cannot trace the link, but it drops a copy that nothing reads.
                    kept[i] = link_to(x) if forward is kernels.forward else x.clone()
        ctx.positions = positions
        read_results = [results[i - count] for i in positions if i >= count]
        described = [layout_of(op, x) if isinstance(x, Tensor) else x for x in operands]
        ctx.call = Call(call.key, described, _snapshot(call.options), call.autocast)
        ctx.result_layouts = [layout_of(op, y) for y in read_results]
        ctx.save_for_backward(*kept, *read_results, *residuals)
        ctx.set_materialize_grads(False)
        return tuple(results)

    @staticmethod
    def backward(ctx: Any, *cotangents: Tensor | None) -> tuple[Tensor | None, ...]:
        return gradients_from(ctx, ctx.saved_tensors, cotangents)


def gradients_from(ctx: Any, tensors: tuple[Any, ...], cotangents: tuple[Any, ...]) -> tuple[Tensor | None, ...]:
    """The backward pass of `Argand`. A checkpoint hands out the saved `tensors` only once."""
    call, needs_gradient = ctx.call, ctx.needs_input_grad[2:]
    op, operands, saved = NAMES[call.key], list(call.operands), list(tensors[len(call.operands) :])
    given = next((x for x in cotangents if x is not None), None)
    if given is None:
        return (None,) * (2 + len(operands))
    is_direct = not (torch.is_grad_enabled() or is_observed(cotangents + tensors))
    for i, layout in enumerate(operands):
        if i in ctx.positions:
            operands[i] = _laid_out(op, tensors[i], layout)
        elif type(layout) is tuple and not is_direct:
            operands[i] = _stand_in(op, ctx.parameters.get(i, tensors[i]), layout, given.device)
    for i, layout in enumerate(ctx.result_layouts):
        saved[i] = _laid_out(op, saved[i].detach(), layout)
    gradient = Gradient(call.on(operands), saved, cotangents, needs_gradient, needs_gradient)
    return None, None, *(kernels.backward(gradient) if is_direct else _evaluated(gradient))


class ArgandRecomputed(_SingleLevelFunction):
    """Saves all the variables of a function or of one of its gradients, and is differentiated by the next order.

    `stage` is that gradient, where the function itself counts as one without cotangents. Its `wanted` says which of the
    possible outputs `compute` gives. Any further outputs are residuals.
    """

    @staticmethod
    def forward(ctx: Any, stage: Gradient, compute: Callable[[], Sequence[Any]], *tensors: Any) -> tuple[Any, ...]:
        outputs = tuple(compute())
        ctx.stage = stage.on([None if isinstance(x, Tensor) else x for x in stage.variables()])
        ctx.stage = ctx.stage._replace(
            saved=None if stage.saved is None else [],
            wanted=stage.wanted or [True] * sum(y.dtype != torch.uint8 for y in outputs),
        )
        ctx.save_for_backward(*tensors)
        ctx.save_for_forward(*tensors, *outputs)
        ctx.set_materialize_grads(False)
        return outputs

    @staticmethod
    def _following(
        stage: Gradient, tensors: Sequence[Any], cotangents: Sequence[Any], wanted: Sequence[bool]
    ) -> Gradient:
        """The order whose cotangents follow the stage's."""
        numbers = stage.variables()
        variables = [number if x is None else x for x, number in zip(tensors, numbers, strict=False)]
        saved = None if stage.saved is None else tensors[len(numbers) :]
        return stage.on([*variables, *cotangents])._replace(saved=saved, wanted=wanted)

    @staticmethod
    def backward(ctx: Any, *cotangents: Tensor | None) -> tuple[Tensor | None, ...]:
        stage, tensors = ctx.stage, ctx.saved_tensors
        wanted = _within_reach(stage, ctx.needs_input_grad[2:])
        gradient = ArgandRecomputed._following(stage, tensors, _spread(cotangents, stage.wanted), wanted)
        return None, None, *_evaluated(_also_needing(gradient, wanted)), *[None] * (len(tensors) - len(wanted))

    @staticmethod
    def jvp(ctx: Any, _stage: None, _compute: None, *tangents: Tensor | None) -> tuple[Tensor | None, ...]:
        """A gradient is linear in its cotangents, and its gradient with respect to them is the Jacobian's product."""
        stage, tensors, outputs = ctx.stage, ctx.saved_tensors[: len(tangents)], ctx.saved_tensors[len(tangents) :]
        has_tangent = _within_reach(stage, [tangent is not None for tangent in tangents])
        # PyTorch has switched forward mode off, also for the outer levels of torch.func.
        with forward_ad._set_fwd_grad_enabled(True):
            primals = [None if x is None else forward_ad.unpack_dual(x).primal for x in tensors]
            probes = _spread([torch.ones_like(y) if _is_inexact(y) else None for y in outputs], stage.wanted)
            given = [tangent if has else None for tangent, has in zip(tangents, has_tangent, strict=False)]
            wanted = [False] * len(given) + [probe is not None for probe in probes]
            gradient = ArgandRecomputed._following(stage, primals, [*probes, *given], wanted)
            found = _evaluated(_also_needing(gradient, has_tangent))[len(given) :]
        found = [tangent for tangent, is_output in zip(found, stage.wanted, strict=True) if is_output]
        return *found, *[None] * (len(outputs) - len(found))


def _is_inexact(x: Tensor) -> bool:
    return bool(x.is_floating_point() or x.is_complex())


def _within_reach(stage: Gradient, asked: Sequence[bool]) -> list[bool]:
    """Residuals serve only the operands that needed a gradient when they were saved."""
    reach = [stage.saved is None or needs for needs in stage.needs_gradient] + [True] * len(stage.cotangents)
    return [is_asked and is_reached for is_asked, is_reached in zip(asked, reach, strict=False)]


def _also_needing(gradient: Gradient, mask: Sequence[bool]) -> Gradient:
    return gradient._replace(needs_gradient=[a or b for a, b in zip(gradient.needs_gradient, mask, strict=False)])


def record(stage: Gradient, compute: Callable[[], Sequence[Any]]) -> Sequence[Tensor]:
    """Gives the outputs of `compute` their history."""
    reverse, forward = torch.is_grad_enabled(), forward_ad._is_fwd_grad_enabled()

    def in_callers_modes() -> Sequence[Any]:
        # A Function switches both modes off, but the outer levels of torch.func have yet to record the call.
        with torch.set_grad_enabled(reverse), forward_ad._set_fwd_grad_enabled(forward):
            return compute()

    tensors = [x if isinstance(x, Tensor) else None for x in (*stage.variables(), *(stage.saved or ()))]
    outputs: tuple[Tensor, ...] = _apply_at_this_level(ArgandRecomputed, stage, in_callers_modes, *tensors)
    return outputs


def as_stage(call: Call) -> Gradient:
    return Gradient(call, None, (), [False] * len(call.operands), ())


def run_directly(call: Call) -> Sequence[Tensor]:
    if not needs_history(call.operands):
        return kernels.run(call)
    if FUNCTIONS[call.key]["has_value_dependent_shape"]:  # No dry run could record its history again.
        return record(as_stage(call), lambda: kernels.run(call))
    results: tuple[Tensor, ...] = Argand.apply(call, kernels.forward, *call.operands)
    return results
