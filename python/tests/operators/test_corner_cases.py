"""Calls for which an operator's history, sizes or mapping are easily wrong."""

import pytest
import torch
import torch.nn.functional as F
from torch._dynamo.testing import CompileCounterWithBackend
from torch.testing import assert_close
from torch.utils.flop_counter import FlopCounterMode

import argand.torch.functional as AF
from argand.torch import nn
from support import randn

pytestmark = pytest.mark.filterwarnings("ignore")


def test_the_gradient_follows_the_options_as_they_were_at_the_call():
    x, cotangent, shifts = randn(6, grad=True), randn(6), [1]
    y = AF.roll(x, shifts, [0])
    shifts[0] = 3
    assert_close(torch.autograd.grad(y, x, cotangent)[0], cotangent.roll(-1))


@pytest.mark.parametrize("create_graph", [False, True])
def test_an_operand_without_effect_gets_no_gradient(create_graph):
    attention, x = nn.MultiheadAttention(4, 2, dtype=torch.complex128), randn(2, 3, 4, grad=True)
    loss = attention(x, x, x)[1].square().sum()
    found = torch.autograd.grad(loss, [x, attention.out_proj.weight], create_graph=create_graph, allow_unused=True)
    assert [gradient is None for gradient in found] == [False, True]


@pytest.mark.skipif(not hasattr(torch, "bcomplex32"), reason="PyTorch has no complex bfloat16")
def test_the_dispatcher_takes_a_lazy_conjugate_of_complex_bfloat16():
    x = randn(4, dtype=torch.cfloat).to(torch.bcomplex32).conj()
    with FlopCounterMode(display=False):
        found = AF.angle(x)
    assert_close(found, AF.angle(x))


def compiled(function):
    torch.compiler.reset()
    counter = CompileCounterWithBackend("aot_eager")
    return torch.compile(function, backend=counter, fullgraph=True, dynamic=True), counter


def test_a_symbolic_size_follows_the_rounding_of_a_scale_factor():
    function, counter = compiled(lambda x: AF.interpolate(x, scale_factor=0.7).shape[-1])
    assert [function(randn(2, 3, length)) for length in (20, 90, 100)] == [14, 62, 70]
    assert counter.frame_count == 1


def test_a_size_that_rounds_a_sum_of_two_symbols_is_right():
    weight = randn(2, 3, 3)
    function, _ = compiled(lambda x, y: AF.conv1d(x, weight, stride=4, padding=len(y)).shape[-1])
    assert [function(randn(2, 3, length), randn(padding)) for length, padding in [(40, 6), (21, 7)]] == [13, 9]


def test_compiled_code_notices_another_memory_order():
    function, _ = compiled(lambda x: AF.sin(x).reshape(-1))
    matrix = randn(20, 30)
    for x in (matrix[:8:2, :15:3], matrix.T[:8:2, :15:3]):
        assert_close(function(x), x.sin().reshape(-1))


def test_vmap_of_a_mask_alone():
    x, masks = randn(2, 3, 4), randn(5, 3, 3, dtype=torch.float64)

    def attend(mask):
        return AF.scaled_dot_product_attention(x, x, x, mask)

    assert_close(torch.vmap(attend)(masks), torch.stack([attend(mask) for mask in masks]))


def test_vmap_of_cat_with_an_empty_vector():
    x, empty = randn(3, 2, 2), randn(0)
    assert_close(torch.vmap(lambda each: AF.cat([empty, each]))(x), x)


def test_vmap_of_an_empty_batch():
    assert torch.vmap(AF.outer)(randn(0, 3), randn(0, 2)).shape == (0, 3, 2)
    assert torch.func.jacrev(AF.sin)(randn(0, dtype=torch.float64)).shape == (0, 0)


def test_vmap_of_an_inplace_option_has_a_gradient():
    x = randn(3, 4, dtype=torch.float64, grad=True)
    y = torch.vmap(lambda row: AF.silu(2 * row, inplace=True))(x)
    assert_close(torch.autograd.grad(y.sum(), x), torch.autograd.grad(F.silu(2 * x).sum(), x))


def test_numpy_values_pass_the_dispatcher():
    numpy, x = pytest.importorskip("numpy"), randn(2, 3)
    with torch.device("cpu"):
        assert_close(AF.sum(AF.mul(x, numpy.float32(2)), numpy.array([0, 1])), 2 * x.sum())
