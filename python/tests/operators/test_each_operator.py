"""What PyTorch asks of an operator, for every one of them."""

import pytest
import torch
from torch._subclasses import FakeTensorMode
from torch.testing import assert_close

from argand.torch._operators import kernels, shapes
from argand.torch._operators.schema import FUNCTIONS, Gradient, overload

from .samples import as_function, calls_of, is_inexact, results_of

pytestmark = [pytest.mark.filterwarnings("ignore::UserWarning"), pytest.mark.parametrize("key", FUNCTIONS)]

WITHOUT_COMPILING = ("test_schema", "test_autograd_registration", "test_faketensor")


def mapped(call, function):
    return call.on([function(x) if torch.is_tensor(x) else x for x in call.operands])


def test_opcheck(key):
    call = calls_of(key, plain=True)[0]
    # Uninitialized values cannot be compared.
    options = {"test_utils": WITHOUT_COMPILING} if key.endswith("_empty") else {}
    torch.library.opcheck(overload(key), call.arguments(), **options)
    if not any(parameter["is_operand"] for parameter in FUNCTIONS[key]["parameters"]):
        return
    needs = [torch.is_tensor(x) and x.requires_grad for x in call.operands]
    results, residuals, read = kernels.forward(call, needs)
    saved = [results[i - len(needs)] for i in read if i >= len(needs)] + residuals
    if FUNCTIONS[key]["has_value_dependent_shape"]:
        saved = None
    else:
        torch.library.opcheck(overload(f"{key}_forward"), [*call.arguments(), needs], test_utils=WITHOUT_COMPILING)
    gradient = Gradient(call, saved, [torch.ones_like(y) for y in results], needs, needs)
    torch.library.opcheck(overload(f"{key}_backward"), gradient.arguments(), test_utils=WITHOUT_COMPILING)


def test_inferred_layouts_are_the_real_ones_and_need_no_gpu(key):
    for call in calls_of(key):
        if shapes.depends_on_values(call):
            continue
        with torch.no_grad():
            wanted = [(y.shape, y.stride(), y.dtype) for y in results_of(call)]
            found = results_of(mapped(call, _meta))
            assert [(y.shape, y.stride(), y.dtype) for y in found] == wanted
            with FakeTensorMode():
                on_gpu = results_of(mapped(call, lambda x: torch.empty(x.shape, dtype=x.dtype, device="cuda")))
            assert [(y.shape, y.dtype) for y in on_gpu] == [(shape, dtype) for shape, _, dtype in wanted]


def _meta(x):
    strides = torch.empty_like(x).stride() if x.is_conj() or x.is_neg() else x.stride()
    return torch.empty_strided(x.shape, strides, dtype=x.dtype, device="meta")


def test_second_and_forward_derivatives(key):
    for call in calls_of(key, plain=True):
        function, inputs = as_function(call)
        if inputs and function(*inputs):
            # A GPU's atomic additions come in any order.
            options = {"fast_mode": True, "nondet_tol": 1e-10 if inputs[0].is_cuda else 0}
            assert torch.autograd.gradgradcheck(function, inputs, **options)
            forward_only = {"check_forward_ad": True, "check_backward_ad": False, "check_undefined_grad": False}
            assert torch.autograd.gradcheck(function, inputs, **forward_only, **options)


@pytest.mark.parametrize("maps_all", [False, True], ids=["first along its last dimension", "all"])
def test_vmap_gives_what_a_loop_does_also_for_gradients(key, maps_all):
    for call in calls_of(key, plain=True):
        function, inputs = as_function(call)
        if inputs and function(*inputs):
            function = _with_gradients(function, len(inputs) if maps_all else 1)
        else:
            function, inputs = _of_the_first_tensor(call)
        if not inputs or shapes.depends_on_values(call):
            continue
        dims = (0,) * len(inputs) if maps_all else (-1, *[None] * (len(inputs) - 1))
        first = [x.detach() for x in inputs]
        second = [x * 1.25 if dim is not None and is_inexact(x) else x for x, dim in zip(first, dims, strict=True)]
        batches = [
            x if dim is None else torch.stack([x, y], dim) for x, y, dim in zip(first, second, dims, strict=True)
        ]
        wanted = tuple(map(torch.stack, zip(function(*first), function(*second), strict=True)))
        assert_close(torch.vmap(function, dims)(*batches), wanted, equal_nan=True)


def _with_gradients(function, count):
    def both(*values):
        results, pull_back = torch.func.vjp(lambda *first: function(*first, *values[count:]), *values[:count])
        return *results, *pull_back(results)

    return both


def _of_the_first_tensor(call):
    call = mapped(call, torch.detach)
    first = next((i for i, x in enumerate(call.operands) if torch.is_tensor(x)), None)

    def function(x):
        return results_of(call.on([x if i == first else other for i, other in enumerate(call.operands)]))

    return function, () if first is None else (call.operands[first],)
