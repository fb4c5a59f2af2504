"""Calls of each operator, as the differential tests' rows and a few layers make them."""

import contextlib
import os
from collections import defaultdict
from functools import cache

import torch
from torch.overrides import TorchFunctionMode

import argand.torch.functional as AF
from argand.torch import _bridge, _operators, nn
from argand.torch._operators.schema import Call, overload
from differential.drawing import MissingDtypeError
from differential.rows_linalg import hermitian_part
from differential.table import ROWS
from differential.test_differential import drawn
from support import DEVICE, randn

# How many calls of each operator the tests take. The slowest take only the first.
CASES = int(os.environ.get("ARGAND_OPERATOR_CASES", "2"))


class Recorder(TorchFunctionMode):
    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_function__(self, function, types, args=(), kwargs=None):
        if getattr(function, "namespace", None) == "argand":
            call = Call.from_arguments(function.name().removeprefix("argand::"), args)
            self.calls.append(call.on([_leaf(x) for x in call.operands]))
        return function(*args, **(kwargs or {}))


def _leaf(x):
    return x.detach().requires_grad_(x.requires_grad) if torch.is_tensor(x) else x


def _beyond_the_rows(dtype):
    """Calls what no row is sure to reach."""
    x = randn(2, 3, 4, dtype=dtype, grad=True)
    attention = nn.MultiheadAttention(4, 2, dropout=0.25, dtype=dtype)
    attention(x, x, x, is_causal=True)
    attention(x, 2 * x, 3 * x, need_weights=False)
    nn.BatchNorm1d(3, momentum=None, dtype=dtype)(x)
    nn.SpectralConv1d(2, 2, 2, dtype=dtype)
    AF.add(x, x.sin(), alpha=2), AF.sub(x, x.sin(), alpha=3)
    AF.mel_spectrogram(x.real.flatten(), n_fft=8, n_mels=2, fbanks=torch.rand(5, 2, dtype=torch.float64))
    for axes in (1, 2, 3):
        getattr(AF, f"max_pool{axes}d")(randn(2, *[4] * axes, dtype=dtype, grad=True), 2, return_indices=True)
    for name in ("max", "min", "argmax", "argmin"):
        getattr(AF, name)(x), getattr(AF, name)(x, 1)
    matrix = randn(4, 3, dtype=dtype, grad=True)
    _bridge.run(_operators.dense(), x, matrix.mT, None)
    _bridge.run(_operators.lstsq(), matrix, x.mT)


@cache
def calls_by_operator(plain):
    """With `plain`, the tensors suit finite differences. Otherwise they have all dtypes and layouts."""
    found = defaultdict(list)

    @contextlib.contextmanager
    def recording(name=None):
        with contextlib.suppress(MissingDtypeError, TypeError), Recorder() as recorder:
            yield
        # A row's helper calls, such as the products in a weighted loss, would crowd out those of their own rows.
        for call in recorder.calls:
            if name is None or call.key.startswith(name):
                found[call.key].append(call)

    for name, row in ROWS.items():
        # The step reaches both domains and all four precisions soon, and starts with a complex case.
        for index in range(5, 5 + 3 * 3 * CASES, 3):
            with contextlib.suppress(MissingDtypeError):
                _, call = drawn(row, index, plain=plain)
                with recording(name):
                    call.run(getattr(AF, name))
    for dtype in (torch.complex128, torch.float64):
        with DEVICE, recording():
            _beyond_the_rows(dtype)
    return found


def calls_of(key, plain=False):
    calls = calls_by_operator(plain)[key][:CASES]
    assert calls, f"no sample calls {key}"
    return calls


def is_inexact(x):
    return x.is_floating_point() or x.is_complex()


def results_of(call):
    results = overload(call.key)(*call.arguments())
    return (results,) if torch.is_tensor(results) else tuple(results)


def as_function(call):
    """The call as a function of the operands that require a gradient, with its inexact results; and those operands."""
    positions = [i for i, x in enumerate(call.operands) if torch.is_tensor(x) and x.requires_grad]
    # These read one triangle, so their gradients hold only along Hermitian directions.
    is_hermitian = call.key in ("eigh", "cholesky") or (call.key == "pinv" and call.options[-1])

    def function(*values):
        given = dict(zip(positions, map(hermitian_part, values) if is_hermitian else values, strict=True))
        results = results_of(call.on([given.get(i, x) for i, x in enumerate(call.operands)]))
        # A norm's updated statistics have no gradient.
        results = results[:1] if "norm" in call.key else results
        return tuple(filter(is_inexact, results))

    return function, tuple(call.operands[i] for i in positions)
