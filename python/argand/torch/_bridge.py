"""Runs an operation: through its operator wherever PyTorch must see the call, and otherwise on the kernels at once."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import torch
from torch import Tensor
from torch.autograd import profiler
from torch.compiler import is_dynamo_compiling

from ._autocast import precision_for
from ._operators.autograd import record_directly, run_directly
from ._operators.kernels import forward_plainly, plain_calls
from ._operators.observers import is_observed
from ._operators.schema import GIVES_ONE_TENSOR, Call, Operation, arguments_for, overload

Operand: TypeAlias = Tensor | complex | None

_run_plainly: Any = plain_calls.run


def run(operation: Operation, *operands: Operand) -> Tensor:
    """The result of an operation that has one."""
    return (run_if_plain(operation, operands) or _run_in_general(operation, operands))[0]


def run_all(operation: Operation, *operands: Operand) -> Sequence[Tensor]:
    return run_if_plain(operation, operands) or _run_in_general(operation, operands)


def run_if_plain(
    operation: Operation, operands: tuple[Operand, ...], row_major: bool = False
) -> Sequence[Tensor] | None:
    """Serves ordinary tensors on the CPU, outside autocast, if nothing but autograd follows the call.

    `row_major` asks for a result in that order, but a recorded call may give any.
    """
    if is_dynamo_compiling():
        return None
    key, options = operation
    results: Any = _run_plainly(key, options, operands, row_major)
    return record_directly(Call(key, operands, options, None), forward_plainly) if results is True else results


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
