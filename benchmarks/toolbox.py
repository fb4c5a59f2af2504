"""The measurements of linear algebra, scans and sequence layers."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import torch
from torch import Tensor

from method import Contender, fault_in, host_timer, tolerance_of
from problem import Bench
from records import Record
from rows import SCALED_DIMS, Row
from toolbox_peer import FUNCTIONS, operands_for
from workers import Loaded

FACTOR = 10
# The error of a singular vector is that of the matrix divided by a gap in the spectrum, and its gradient divides again.
SLACK = {"eigh": 250, "svd": 250}


def pytorch_call(row: Row, operands: Sequence[Tensor], cotangent: Tensor) -> Callable[[], list[Tensor]]:
    inputs = [operand.clone().requires_grad_(row.backward) for operand in operands]

    def call() -> list[Tensor]:
        y = FUNCTIONS[row.op](*inputs)
        return [y.detach(), *torch.autograd.grad(y, inputs, cotangent)] if row.backward else [y]

    return call


def in_double(x: Tensor) -> Tensor:
    return x.to(torch.complex128 if x.is_complex() else torch.float64)


def checked(row: Row, contender: Contender, expected: Sequence[Tensor]) -> Contender:
    if fault := fault_in(row, contender, expected, SLACK.get(row.op, 1) * tolerance_of(row)):
        raise SystemExit(f"{row.name}: {fault}")
    return contender


def drawn(row: Row) -> tuple[list[Tensor], Tensor, list[Tensor]]:
    """The operands, a cotangent, and what PyTorch makes of them in double precision."""
    torch.manual_seed(0)
    operands = operands_for(row)
    inputs = [in_double(operand).requires_grad_(row.backward) for operand in operands]
    y = FUNCTIONS[row.op](*inputs)
    cotangent = torch.randn(y.shape, dtype=operands[0].dtype)
    gradients = torch.autograd.grad(y, inputs, in_double(cotangent)) if row.backward else ()
    return operands, cotangent, [y.detach(), *gradients]


def beside_pytorch(row: Row, bench: Bench) -> Record:
    operands, cotangent, expected = drawn(row)
    call = pytorch_call(row, operands, cotangent)
    ours = bench.workers.load(row, operands, cotangent)[0].contender("Argand")
    times, _ = bench.race([checked(row, one, expected) for one in (ours, Contender("PyTorch", call, host_timer(call)))])
    return {"ours": times["Argand"], "pytorch": times["PyTorch"], "ratio": times["PyTorch"] / times["Argand"]}


def growth(row: Row, bench: Bench) -> Record:
    """The larger problems repeat the operands, so their results start with that of the smaller one."""
    operands, cotangent, (expected, *_) = drawn(row)
    loaded: dict[str, Loaded] = {}
    contenders = []
    sides: dict[str, int | None] = {"base": None, **SCALED_DIMS[row.op]}
    for side, dim in sides.items():
        # The weights have fewer dimensions than the data, and stay as they are.
        *inputs, grad = (
            torch.cat([x] * FACTOR, dim) if dim is not None and x.dim() == cotangent.dim() else x
            for x in (*operands, cotangent)
        )
        loaded[side] = bench.workers.load(replace(row, shapes=tuple(x.shape for x in inputs)), inputs, grad)[0]
        contender = loaded[side].contender(side)
        start = contender.results()[0].view(grad.shape)[tuple(map(slice, expected.shape))].clone()
        contenders.append(checked(row, replace(contender, results=[start].copy), [expected]))
    # The time of attention is quadratic in the length.
    times = {} if row.op == "attention" else bench.race(contenders)[0]
    peaks = {side: one.memory()["peak"] for side, one in loaded.items()}
    return {
        f"{side}_{name}": figures[side] / figures["base"] if side in figures else ""
        for side in ("length", "batch")
        for name, figures in (("time", times), ("memory", peaks))
    }
