"""Every function beside PyTorch, on seeded random calls. ARGAND_CASES sets how many there are of each."""

import contextlib
import os

import pytest
import torch

from argand.torch import functional
from support import DEVICE

from . import (  # noqa: F401
    rows_arrange,
    rows_elementary,
    rows_elementwise,
    rows_indexing,
    rows_linalg,
    rows_matrices,
    rows_networks,
    rows_signal,
    rows_spatial,
    rows_spectral,
)
from .comparison import disagreements
from .drawing import Draw, MissingDtypeError
from .table import ROWS, in_pytorch

CASES = int(os.environ.get("ARGAND_CASES", "32"))
GRADCHECK_CASES = 4

# PyTorch warns of its own choices: an uneven "same", an STFT without a window, complex32.
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def drawn(row, index, **options):
    draw = Draw(row.name, index, row.domains[index % len(row.domains)], **options)
    return draw, row.sample(draw)


def described(call):
    def describe(tensor):
        views = " conj" * tensor.is_conj() + " neg" * tensor.is_neg()
        return f"{tensor.dtype}{list(tensor.shape)} strides {tensor.stride()}{views}"

    return call.mapped(describe)


def test_every_function_has_a_row():
    assert sorted(ROWS) == sorted(functional.__all__)


def test_two_thousand_cases_meet_a_function_of_pytorch():
    assert CASES * sum(in_pytorch(name) is not None for name in ROWS) >= 2000


def test_every_tensor_is_drawn_on_the_device():
    """A tensor that stayed on the CPU would go unnoticed until the table runs on a GPU."""
    for row in ROWS.values():
        for index in range(8):
            with contextlib.suppress(MissingDtypeError):
                _, call = drawn(row, index, device=torch.device("meta"))
                assert all(tensor.is_meta for tensor in call.tensors()), row.name
                assert call.tensors() or call.kwargs["device"].type == "meta", row.name


def faults_in(row, index):
    draw, call = drawn(row, index)
    try:
        found = disagreements(getattr(functional, row.name), row, draw, call)
    except Exception as error:
        if isinstance(error, TypeError) and "the result is complex bfloat16, which PyTorch" in str(error):
            raise MissingDtypeError from error
        error.add_note(f"in case {index}, {described(call)}")
        raise
    return [f"case {index}, {described(call)}: {fault}" for fault in found]


def assert_matches_pytorch(row, cases):
    faults, compared = [], 0
    for index in range(cases):
        with contextlib.suppress(MissingDtypeError):
            faults += faults_in(row, index)
            compared += 1
    assert not faults, "\n".join(faults)
    assert compared >= cases // 2


@pytest.mark.parametrize("name", ROWS)
def test_values_and_gradients_match_pytorch(name):
    assert_matches_pytorch(ROWS[name], CASES)


@pytest.mark.parametrize("name", [name for name, row in ROWS.items() if row.formula])
def test_gradcheck_passes_where_pytorch_has_no_answer(name):
    for index in range(GRADCHECK_CASES):
        draw, call = drawn(ROWS[name], index, plain=True)

        def function(*operands, call=call, originals=draw.operands):
            if ROWS[name].hermitian:
                operands = [rows_linalg.hermitian_part(operand) for operand in operands]
            replacements = {id(original): operand for original, operand in zip(originals, operands, strict=True)}
            given = call.mapped(
                lambda tensor: replacements[id(tensor)] if id(tensor) in replacements else tensor.clone()
            )
            return tuple(given.run(getattr(functional, name)))

        if draw.operands:
            # A GPU's atomic additions come in any order, so two runs of a gradient differ in their last digits.
            jitter = 0 if DEVICE.type == "cpu" else 1e-10
            assert torch.autograd.gradcheck(function, tuple(draw.operands), fast_mode=True, nondet_tol=jitter)


@pytest.mark.parametrize("precision", range(0, 8, 2))
@pytest.mark.parametrize("fault", ["value", "gradient"])
def test_the_comparison_sees_a_fault_in_the_last_digits(precision, fault):
    """Four roundings of a 16-bit dtype, or a thousand of a wider one."""

    def faulty(x):
        y = functional.sin(x)
        limits = torch.finfo(y.dtype)
        excess = y * (limits.eps * (4 if limits.bits == 16 else 1000))
        return y + (excess.detach() if fault == "value" else excess - excess.detach())

    draw = Draw("sin", precision, is_complex=False)
    call = ROWS["sin"].sample(draw).mapped(lambda _: draw.real((50,)).requires_grad_())
    assert not disagreements(functional.sin, ROWS["sin"], draw, call)
    found = disagreements(faulty, ROWS["sin"], draw, call)
    assert [text.split()[0] for text in found] == ["result" if fault == "value" else "gradient"]
