"""Calls on ordinary tensors on the CPU that nothing but autograd follows. The extension does most of the work."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.autograd import Function
from torch.compiler import is_dynamo_compiling

from ... import _core
from . import kernels
from .autograd import Argand, gradients_from, link_to
from .observers import USUAL_KEYS
from .schema import Call, Operation

_calls: Any = _core.PlainCalls(torch, USUAL_KEYS)


class ArgandPlain(Function):
    """Saves what `Argand` does, and leaves to it whatever the extension declines."""

    @staticmethod
    def forward(ctx: Any, key: str, options: tuple[Any, ...], *operands: Any) -> tuple[Tensor, ...]:
        outcome = _calls.forward(key, options, operands)
        if outcome is None:
            ctx.record = None
            return Argand.forward(ctx, Call(key, operands, options, None), kernels.forward, *operands)
        results, ctx.record, saved, unlinked = outcome
        for i in unlinked:
            with torch.enable_grad():
                saved[i] = link_to(operands[i])
        ctx.save_for_backward(*saved)
        ctx.set_materialize_grads(False)
        return tuple(results)

    @staticmethod
    def backward(ctx: Any, *cotangents: Tensor | None) -> tuple[Tensor | None, ...]:
        record, tensors = ctx.record, ctx.saved_tensors
        if record is not None:
            gradients: tuple[Tensor | None, ...] | None = _calls.backward(record, tensors, cotangents)
            if gradients is not None:
                return gradients
            key, options, operands, ctx.positions, ctx.result_layouts, ctx.parameters = record.describe()
            ctx.call = Call(key, operands, options, None)
        return gradients_from(ctx, tensors, cotangents)


def run_if_plain(operation: Operation, operands: tuple[Any, ...], row_major: bool = False) -> Sequence[Tensor] | None:
    """`row_major` asks for a result in that order, but a recorded call may give any."""
    if is_dynamo_compiling():
        return None
    key, options = operation
    found = _calls.run(key, options, operands, row_major)
    results: Sequence[Tensor] | None = ArgandPlain.apply(key, options, *operands) if found is True else found
    return results
