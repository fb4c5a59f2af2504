"""The rules of PyTorch's autograd, whatever the operation."""

import gc
import sys
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
import torch.nn.functional as F
from torch.multiprocessing.reductions import StorageWeakRef
from torch.testing import assert_close
from torch.utils.checkpoint import checkpoint

import argand.torch.functional as AF
from argand import _core
from support import VIEWS, assert_same_gradients, on_device, randn

pytestmark = pytest.mark.filterwarnings("ignore:.*Complex.*experimental")


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_nothing_is_recorded_without_grad_mode(mode):
    x = randn(4, grad=True)
    with mode():
        y = AF.exp(x)
    assert not y.requires_grad
    assert_close(y, x.exp())


def _sgd_step(w):
    w.grad = torch.ones_like(w)
    torch.optim.SGD([w], lr=0.5).step()


@pytest.mark.parametrize(
    "write",
    [_sgd_step, lambda w: w.data.mul_(2), lambda w: w.detach().numpy().fill(1j)],
    ids=["optimizer", "data", "numpy"],
)
def test_a_convolution_sees_new_weights(write):
    # Large enough for Fourier tiles, whose transformed weights the library likes to keep.
    x, w = randn(4, 16, 1024), randn(16, 16, 65, grad=True)
    with torch.no_grad():
        for _ in range(4):
            AF.conv1d(x, w)
        write(w)
        assert_close(AF.conv1d(x, w), F.conv1d(x, w))


def test_overwriting_what_the_gradient_needs_is_noticed():
    x, w = randn(3, 9), randn(4, 3, 3, grad=True)
    y = AF.conv1d(x, w)
    x.mul_(2)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        y.abs().sum().backward()
    y = AF.softmax(w.real, 0).mul_(2)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        y.sum().backward()


@on_device
def test_overwriting_anything_else_is_allowed():
    x, w = randn(2, 3, 9), randn(4, 3, 3, grad=True)
    ours, theirs = AF.conv1d(x, w).mul_(2), F.conv1d(x, w) * 2
    assert_same_gradients(ours, theirs, w)
    inner = w * 1
    ours = AF.fft(inner)
    inner.zero_()
    assert_same_gradients(ours, torch.fft.fft(w), w)


def test_a_saved_tensor_that_changed_shape_is_refused():
    x, w = randn(2, 3, grad=True), torch.nn.Parameter(randn(4, 3))
    y = AF.linear(x, w)
    w.data = randn(1, 3)
    with pytest.raises(ValueError, match=r"linear: .*saved .*\[4, 3\].*now .*\[1, 3\]"):
        y.abs().sum().backward()


@on_device
def test_inplace_options():
    x = randn(9, dtype=torch.float64, grad=True)
    inner = x * 1
    assert AF.silu(inner, inplace=True) is inner
    assert_same_gradients(inner, F.silu(x), x)


@on_device
def test_retain_graph():
    x = randn(4, 6, dtype=torch.float64, grad=True)
    loss = AF.layer_norm(x, (6,)).pow(3).sum()
    (first,) = torch.autograd.grad(loss, x, retain_graph=True)
    assert torch.equal(torch.autograd.grad(loss, x)[0], first)
    y = AF.exp(x)
    y.backward(first)
    with pytest.raises(RuntimeError, match="second time"):
        y.backward(first)


def test_backward_frees_what_was_saved():
    x = randn(2, 4, 64, 64, grad=True)
    before = _core.bytes_in_use()
    inner = x * 1
    memory = StorageWeakRef(inner.untyped_storage())
    loss = AF.max_pool2d(AF.cardioid(inner), 2).real.sum()
    del inner
    assert not memory.expired()
    assert _core.bytes_in_use() > before
    loss.backward()
    x.grad = None
    assert memory.expired()
    assert _core.bytes_in_use() == before
    assert loss.grad_fn is not None


def test_a_graph_keeps_nothing_else_and_goes_without_the_collector():
    x = randn(64, dtype=torch.float64, grad=True)
    before = _core.bytes_in_use()
    inner = x * 1
    memory = StorageWeakRef(inner.untyped_storage())
    gc.disable()
    try:
        y = AF.softmax(AF.neg(inner), 0)
        del inner
        assert memory.expired()
        result = weakref.ref(y)
        del y
        assert result() is None
        assert _core.bytes_in_use() == before
    finally:
        gc.enable()


def _block(x, w):
    frames = AF.stft(AF.dropout(x, 0.25), 16, window=torch.hann_window(16, dtype=torch.float64))
    return AF.max_pool1d(AF.group_norm(AF.conv1d(frames, w), 2), 2)[0, 0] * AF.spectrogram(x, n_fft=16).sum()


@pytest.mark.parametrize("reentrant", [False, True])
def test_checkpointing(reentrant):
    x, w = randn(2, 64, dtype=torch.float64, grad=True), randn(4, 9, 3, grad=True)
    torch.manual_seed(1)
    wanted = torch.autograd.grad(_block(x, w).abs().sum(), (x, w))
    torch.manual_seed(1)
    before = _core.bytes_in_use()
    y = checkpoint(_block, x, w, use_reentrant=reentrant)
    assert _core.bytes_in_use() == before
    y.abs().sum().backward()
    assert_close((x.grad, w.grad), wanted, rtol=0, atol=0)


@pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)
@on_device
def test_hooks_may_move_and_rearrange_what_is_saved(view):
    def rearranged(x):
        dims = tuple(reversed(range(x.dim())))
        return x.detach().permute(dims).clone(memory_format=torch.contiguous_format).permute(dims)

    x, w = randn(2, 64, dtype=torch.float64, grad=True), randn(4, 9, 3, grad=True)
    torch.manual_seed(1)
    plain = _block(x, view(w))
    torch.manual_seed(1)
    with torch.autograd.graph.saved_tensors_hooks(rearranged, lambda packed: packed):
        hooked = _block(x, view(w))
    assert_same_gradients(hooked, plain, (x, w))


@pytest.mark.parametrize("used", [(0,), (1,), (2,), (0, 1, 2)])
@on_device
def test_several_results(used):
    layer = torch.nn.LSTM(3, 4, dtype=torch.float64)
    x, params = randn(5, 2, 3, dtype=torch.float64, grad=True), list(layer.parameters())
    output, (h, c) = layer(x)
    results = AF.lstm(x, None, params, True, 1, 0.0, False, False, False)
    ours, theirs = (sum(group[i].square().sum() for i in used) for group in (results, (output, h, c)))
    assert_same_gradients(ours, theirs, (x, *params))


@on_device
def test_indices_beside_values():
    x = randn(3, 5, dtype=torch.float64, grad=True)
    ours, theirs = AF.max(x, 1), torch.max(x, 1)
    assert torch.equal(ours.indices, theirs.indices)
    assert not ours.indices.requires_grad
    assert_same_gradients(ours.values, theirs.values, x)
    assert not AF.argmax(x).requires_grad


@on_device
def test_one_tensor_as_two_operands():
    x = randn(3, 3, grad=True)
    assert_same_gradients(AF.matmul(x, x), x @ x, x)


@pytest.mark.parametrize("lazy", [False, True])
@on_device
def test_running_statistics_are_written(lazy):
    x = randn(8, 3, grad=True)
    mean, var = torch.zeros(3, dtype=x.dtype), torch.ones(3, dtype=torch.float64)
    mean = mean.conj() if lazy else mean
    AF.batch_norm(x, mean, var, training=True, whiten=False)
    assert_close(mean, 0.1 * x.mean(0))
    assert_close(var, 0.9 + 0.1 * x.var(0))
    assert mean._version > 0


@on_device
def test_derivatives_to_the_fourth_order():
    x = randn(5, dtype=torch.float64, grad=True)
    ours, theirs = AF.softmax(AF.sin(x), 0)[0], torch.softmax(x.sin(), 0)[0]
    for _ in range(4):
        ours, theirs = (torch.autograd.grad(y, x, create_graph=True)[0].cos().sum() for y in (ours, theirs))
        assert_close(ours, theirs)


@pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)
@on_device
def test_a_second_derivative_reaches_an_operand_that_was_not_saved_or_was_moved(view):
    def penalty(functions, x):
        inner = x * 1
        y = functions.softmax(view(inner).real, 0) * functions.sigmoid(view(x))
        inner.zero_()
        return torch.autograd.grad(y.abs().square().sum(), x, create_graph=True)[0].abs().square().sum()

    x = randn(2, 3, 9, grad=True)
    with torch.autograd.graph.saved_tensors_hooks(lambda y: y.detach().contiguous().clone(), lambda packed: packed):
        ours = penalty(AF, x)
    assert_same_gradients(ours, penalty(torch, x), x)


@pytest.mark.parametrize("shape", [(32, 3, 2), (2, 70, 4)], ids=["plain products", "tiles"])
@on_device
def test_the_gradient_of_attention_has_its_dropout_mask(shape):
    def attend(x):
        torch.manual_seed(1)
        return AF.scaled_dot_product_attention(x, x, x, dropout_p=0.25, is_causal=True)

    assert torch.autograd.gradcheck(attend, randn(*shape, grad=True), fast_mode=True, nondet_tol=1e-10)


@pytest.mark.skipif(sys.version_info[:2] == (3, 13), reason="Python 3.13 nests destructors too deep for a small stack")
def test_a_long_graph_is_freed_without_recursion():
    def work():
        y = randn(1, dtype=torch.float64, grad=True)
        for _ in range(2000):
            y = AF.neg(y)
        return y.requires_grad

    usual = threading.stack_size(1 << 18)
    try:
        with ThreadPoolExecutor(1) as pool:
            assert pool.submit(work).result()
    finally:
        threading.stack_size(usual)


@pytest.mark.filterwarnings("ignore")
def test_a_trace_calls_the_operation():
    trace = pytest.importorskip("torch.jit._trace").trace
    traced = trace(lambda x: AF.exp(x) + 1, torch.zeros(3))
    assert_close(traced(torch.ones(3)), torch.ones(3).exp() + 1)
