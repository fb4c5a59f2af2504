"""The Python package beside C++: what it adds to large convolutions, and to tiny calls."""

from collections.abc import Callable
from functools import partial
from types import ModuleType

import torch
from torch import Tensor, nn

import argand.torch
import before_and_after
import mixed_precision
import torch_peer
from method import Contender, host_timer
from problem import Bench, Problem
from records import Record
from rows import Row

# Longer than usual: waking the threads for a sample can take milliseconds, which would show beside a target of 10%.
CALL_SAMPLE_SECONDS = 0.15


def python_contender(problem: Problem, channels_last: bool) -> Contender:
    """In the worker's layouts: the weight stays row-major."""
    row, (x, *parameters) = problem.row, problem.operands
    inputs = [torch_peer.arranged(x, channels_last), *(parameter.clone() for parameter in parameters)]
    for operand in inputs:
        operand.requires_grad_(row.backward)
    cotangent = torch_peer.arranged(problem.cotangent, channels_last)

    def call() -> list[Tensor]:
        y = torch_peer.convolution(argand.torch.functional, row, inputs)
        return [y, *torch.autograd.grad(y, inputs, cotangent)] if row.backward else [y]

    return problem.checked(Contender("Python", lambda: [result.detach() for result in call()], host_timer(call)))


def beside_cpp(row: Row, bench: Bench) -> Record:
    problem = Problem(row, bench)
    contenders = problem.argand("C++") + [python_contender(problem, layout) for layout in row.layouts]
    times, _ = bench.race(contenders, CALL_SAMPLE_SECONDS)
    return {"cpp": times["C++"], "python": times["Python"], "over_cpp": times["Python"] / times["C++"]}


def tiny_call(row: Row, x: Tensor, *parameters: Tensor) -> Callable[[], Tensor]:
    """The call that the worker makes for this row, through a function or a layer."""
    functions: ModuleType = argand.torch.functional
    if row.name.endswith("layer"):
        outputs, inputs = row.shapes[1][:2]
        layer = (
            argand.torch.nn.Conv1d(inputs, outputs, row.kernel, padding=row.padding, dtype=x.dtype)
            if row.op == "conv"
            else argand.torch.accelerate(nn.Linear(inputs, outputs, dtype=x.dtype))
        )
        layer.load_state_dict(dict(zip(("weight", "bias"), parameters, strict=True)))
        return partial(layer.requires_grad_(False), x)
    if row.op == "conv":
        return partial(functions.conv1d, x, *parameters, padding=row.padding)
    if row.op == "modrelu":
        return partial(functions.modrelu, x, parameters[0].real)
    if row.op == "maxpool":
        return partial(functions.max_pool2d, x, row.kernel, row.stride)
    return partial(functions.linear if row.op == "dense" else functions.fft, x, *parameters)


def call_cost(row: Row, bench: Bench) -> Record:
    """In microseconds. Neither side records the call for a gradient, except in the last column."""
    problem = Problem(row, bench)
    x, *parameters = problem.operands

    def python(side: str, x: Tensor) -> Contender:
        call = tiny_call(row, x, *parameters)
        return Contender(side, lambda: [call().detach()], host_timer(call))

    cpp = problem.load(layouts=(False,))[0].contender("C++")
    contenders = [cpp, python("Python", x), python("recorded", x.clone().requires_grad_())]
    times, _ = bench.race([problem.checked(contender) for contender in contenders])
    base, plain, recorded = (1e3 * times[contender.side] for contender in contenders)
    return {"cpp_us": base, "python_us": plain, "added_us": plain - base, "recorded_us": recorded}


MEASUREMENTS = {
    "python-forward": beside_cpp,
    "python-backward": beside_cpp,
    "call-cost": call_cost,
    "accelerate": before_and_after.eager,
    "accelerate-compiled": before_and_after.compiled,
    "autocast": mixed_precision.beside_32_bits,
    "nothing-to-gain": before_and_after.nothing_to_gain,
}
