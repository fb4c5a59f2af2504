"""Runs the extension's operations under PyTorch's autograd, and in its state: threads, autocast and the GPU's."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import torch
from torch import Tensor
from torch.autograd import forward_ad

from .._core import Operation, Settings
from . import _cuda
from ._exchange import adopt, lend

Operand: TypeAlias = Tensor | complex | None

_AUTOCAST_DTYPES = {torch.float16: "f16", torch.bfloat16: "bf16"}
# Of torch.jit.trace, which PyTorch is removing.
_tracing_state = getattr(torch._C, "_get_tracing_state", lambda: None)


def run(operation: Operation, *operands: Operand) -> Tensor:
    """The result of an operation that has one."""
    return (run_all(operation, *operands) if torch.compiler.is_compiling() else _run_eagerly(operation, operands))[0]


def run_all(operation: Operation, *operands: Operand) -> Sequence[Tensor]:
    # Not as a decorator, which would load the compiler for everyone.
    runner = torch.compiler.disable(_run_eagerly) if torch.compiler.is_compiling() else _run_eagerly
    return runner(operation, operands)


def _run_eagerly(operation: Operation, operands: Sequence[Operand]) -> Sequence[Tensor]:
    if _is_observed(operands):
        outputs: tuple[Tensor, ...] = Argand.apply(operation, *operands)
        return outputs
    name = operation.name
    results = operation.run([lend(name, x) for x in operands], _settings(name, operands), _autocast(operands))
    return [adopt(name, result) for result in results]


def _is_observed(operands: Sequence[Operand]) -> bool:
    """Whether PyTorch must see the call, or else would take its result for a constant."""
    if torch.is_grad_enabled():
        for x in operands:
            if isinstance(x, Tensor) and x.requires_grad:
                return True
    return forward_ad._current_level >= 0 or _tracing_state() is not None


def _settings(op: str, operands: Sequence[Operand]) -> Settings:
    for x in operands:
        if isinstance(x, Tensor) and x.is_cuda:
            return _cuda.settings_on(x.device, _cuda.allows_tf32(op, operands))
    return Settings(torch.get_num_threads())


def _autocast(operands: Sequence[Operand]) -> str | None:
    """Complex operands keep their precision, as they do in PyTorch's own operations."""
    device = "cuda" if operands and getattr(operands[0], "is_cuda", False) else "cpu"
    if not torch.is_autocast_enabled(device) or any(isinstance(x, Tensor) and x.is_complex() for x in operands):
        return None
    return _AUTOCAST_DTYPES.get(torch.get_autocast_dtype(device))


class Argand(torch.autograd.Function):
    """Any operation. The library's tape has the gradient's code, and PyTorch keeps the tensors that it needs."""

    @staticmethod
    def forward(ctx: Any, operation: Operation, *operands: Operand) -> tuple[Tensor, ...]:
        name = operation.name
        results, ctx.tape, saved = operation.record(
            [lend(name, x) for x in operands], _settings(name, operands), _autocast(operands), ctx.needs_input_grad[1:]
        )
        outputs = tuple([adopt(name, result) for result in results])
        known = operands + outputs
        ctx.save_for_backward(*[known[x] if isinstance(x, int) else adopt(name, x) for x in saved])
        ctx.set_materialize_grads(False)
        return outputs

    @staticmethod
    def backward(ctx: Any, *cotangents: Tensor | None) -> tuple[Tensor | None, ...]:
        name = ctx.tape.name
        # Refused at once: a gradient without history would silently count as a constant.
        if torch.is_grad_enabled():
            raise NotImplementedError(
                f"{name}: Argand has no second derivatives, so its gradient cannot be taken with create_graph=True; "
                "use PyTorch's own operation in this part of the model"
            )
        saved = ctx.saved_tensors
        results = ctx.tape.backward(
            [lend(name, x) for x in saved], [lend(name, x) for x in cotangents], _settings(name, cotangents + saved)
        )
        return None, *[None if result is None else adopt(name, result) for result in results]

    @staticmethod
    def jvp(ctx: Any, *tangents: Tensor | None) -> Any:
        raise NotImplementedError(f"{ctx.tape.name}: Argand has no forward-mode derivatives; use backward()")
