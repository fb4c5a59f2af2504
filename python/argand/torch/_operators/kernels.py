"""Runs calls on the extension, in PyTorch's state. The tensors are plain ones, with memory."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from ... import _core
from .. import _cuda
from .._exchange import adopt, lend, lend_saved
from .schema import NAMES, Call, Gradient


def _settings(op: str, operands: Sequence[Any]) -> _core.Settings:
    for x in operands:
        if isinstance(x, Tensor) and x.is_cuda:
            return _cuda.settings_on(x.device, _cuda.allows_tf32(op, operands))
    return _core.Settings(torch.get_num_threads())


def run(call: Call) -> list[Tensor]:
    key, operands, options, autocast = call
    op = NAMES[key]
    results = getattr(_core, key)(*options).run([lend(op, x) for x in operands], _settings(op, operands), autocast)
    return [adopt(op, result) for result in results]


def forward(call: Call, needs_gradient: Sequence[bool]) -> tuple[list[Tensor], list[Tensor], list[int]]:
    """The results, the residuals, and the positions of the operands and results that the gradient reads."""
    key, operands, options, autocast = call
    op = NAMES[key]
    results, residuals, positions = getattr(_core, key)(*options).forward(
        [lend(op, x) for x in operands], _settings(op, operands), autocast, needs_gradient
    )
    return [adopt(op, result) for result in results], [adopt(op, residual) for residual in residuals], positions


def backward(gradient: Gradient) -> list[Tensor | None]:
    """None stands for zero. An operand that the gradient does not read may be just its layout."""
    (key, operands, options, autocast), saved, cotangents, needs_gradient, wanted = gradient
    op = NAMES[key]
    results = getattr(_core, key)(*options).backward(
        [x if type(x) is tuple else lend(op, x) for x in operands],
        None if saved is None else [lend_saved(op, x) for x in saved],
        [lend(op, x) for x in cotangents],
        _settings(op, [*cotangents, *operands]),
        autocast,
        needs_gradient,
        wanted,
    )
    return [None if result is None else adopt(op, result) for result in results]
