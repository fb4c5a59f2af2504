"""Runs an operation: through its operator wherever PyTorch must see the call, and otherwise on the kernels at once."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import torch
from torch import Tensor
from torch.autograd import profiler
from torch.compiler import is_dynamo_compiling

from ._autocast import precision_for
from ._operators.autograd import run_directly
from ._operators.observers import is_observed
from ._operators.plain import run_if_plain
from ._operators.schema import GIVES_ONE_TENSOR, Call, Operation, arguments_for, overload

Operand: TypeAlias = Tensor | complex | None


def run(operation: Operation, *operands: Operand) -> Tensor:
    """The result of an operation that has one."""
    return (run_if_plain(operation, operands) or _run_in_general(operation, operands))[0]


def run_all(operation: Operation, *operands: Operand) -> Sequence[Tensor]:
    return run_if_plain(operation, operands) or _run_in_general(operation, operands)


def _without_numpy(values: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple([x.tolist() if type(x).__module__ == "numpy" else x for x in values])


def _run_in_general(operation: Operation, operands: tuple[Operand, ...]) -> Sequence[Tensor]:
    key, options = operation
    autocast = precision_for(operands)
    if (
        is_dynamo_compiling()
        or is_observed(operands)
        or torch._C._is_torch_function_mode_enabled()
        or profiler._is_profiler_enabled
    ):
        if not is_dynamo_compiling():  # A schema takes no NumPy values.
            operands, options = _without_numpy(operands), _without_numpy(options)
        results = overload(key)(*arguments_for(key, operands, options, autocast))
        return (results,) if GIVES_ONE_TENSOR[key] else results
    # The dispatcher would take longer than a small call itself.
    return run_directly(Call(key, operands, options, autocast))
