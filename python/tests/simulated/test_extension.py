"""The extension's part of a call on a GPU: streams, devices, lifetimes and errors."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from torch.multiprocessing.reductions import StorageWeakRef
from torch.testing import assert_close
from torch.utils.dlpack import to_dlpack

from argand import _core
from argand.torch import _cuda
from argand.torch._operators import kernels
from support import randn

from .memory import MEMORY
from .runtime import cuda, queued_calls, synchronizations
from .stream import Stream


@pytest.mark.parametrize("device", [0, 1])
def test_values_and_gradients_are_queued_on_the_callers_stream_without_waiting(device):
    stream = Stream(device)
    a, b = randn(5, 7, grad=True), randn(5, 7, grad=True)
    cotangent = randn(5, 7)
    operands, cotangents = [stream.upload(a), stream.upload(b)], [stream.upload(cotangent)]
    again = [stream.upload(a), stream.upload(b)]
    waits, calls = synchronizations(), queued_calls()
    outputs, residuals, _ = _core.div().forward(operands, stream.settings(), None, [True, True])
    gradients = _core.div().backward(again, residuals, cotangents, stream.settings(), None, [True, True], [True, True])
    assert synchronizations() == waits
    assert queued_calls() >= calls + 2
    assert_close(stream.download(outputs[0]), a / b)
    assert_close([stream.download(x) for x in gradients], list(torch.autograd.grad(a / b, (a, b), cotangent)))


def test_a_call_on_another_stream_follows_the_earlier_work(stream):
    x, other = randn(100), Stream()
    negated = stream.run(_core.neg(), x)
    assert_close(other.download(other.run(_core.exp(), negated)), torch.exp(-x))


def test_a_stream_may_be_destroyed_after_its_call(stream):
    x, passing = randn(100), Stream()
    negated = passing.run(_core.neg(), x)
    cuda("cudaStreamDestroy", passing.handle)
    assert_close(stream.download(stream.run(_core.exp(), negated)), torch.exp(-x))


def test_the_default_stream(stream):
    stream.handle = 0
    x = randn(9)
    assert_close(stream.download(stream.run(_core.mul(), x, 2j)), 2j * x)


def test_threads_keep_to_their_own_streams():
    def count_up(start):
        stream = Stream()
        total = torch.full((50,), float(start))
        for _ in range(40):
            total = stream.run(_core.add(), total, 1)
        return stream.download(total).unique().tolist()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(count_up, range(4))) == [[40], [41], [42], [43]]


def test_the_bridge_passes_on_pytorchs_current_stream(stream, monkeypatch):
    class OnGpu(torch.Tensor):
        is_cuda = True

    monkeypatch.setattr(torch.cuda, "current_stream", lambda _: type("Current", (), {"cuda_stream": stream.handle}))
    monkeypatch.setattr(_cuda, "allocate", MEMORY.allocate)
    x = randn(3)
    settings = kernels._settings("neg", [2.0, x.as_subclass(OnGpu)])
    assert_close(stream.download(_core.neg().run([stream.upload(x)], settings, None)[0]), -x)


def test_deterministic_sums_repeat_and_atomic_ones_do_not(stream):
    terms, index = randn(2000, dtype=torch.float32), torch.zeros(2000, dtype=torch.int64)

    def distinct_sums(deterministic):
        operands = (torch.zeros(1), index, terms)
        results = [stream.run(_core.scatter_add(0), *operands, deterministic=deterministic) for _ in range(8)]
        return len({stream.download(result).item() for result in results})

    assert distinct_sums(False) > 1
    assert distinct_sums(True) == 1


def test_an_operand_is_let_go_and_a_result_outlives_the_cache(stream):
    x = randn(1000)
    expected, storage = -x, StorageWeakRef(x.untyped_storage())
    result = stream.run(_core.neg(), x)
    del x
    assert storage.expired()
    _core.empty_cache("cuda:0", stream.settings())
    stream.run(_core.exp(), expected)
    assert_close(stream.download(result), expected)


def test_an_index_out_of_range_is_raised_by_its_own_call(stream):
    x = randn(4)
    with pytest.raises(ValueError, match=r"index_select.*9"):
        stream.run(_core.index_select(0), x, torch.tensor([1, 9]))
    assert_close(stream.download(stream.run(_core.index_select(0), x, torch.tensor([3]))), x[3:])


def test_operands_must_share_a_device(stream):
    x = randn(4)
    for elsewhere, name in ((to_dlpack(x), "cpu"), (Stream(1).upload(x), "cuda:1")):
        with pytest.raises(ValueError, match=f"add.*cuda:0.*{name}"):
            stream.run(_core.add(), x, elsewhere)


def test_a_batch_norms_integer_count_is_no_reason_to_wait(stream):
    state = torch.zeros(4), torch.ones(4), torch.tensor(0)
    operands = [stream.upload(x) for x in (torch.randn(5, 4), *state)]
    waits = synchronizations()
    stream.run(_core.batch_norm_tracked(True, None), *operands)
    assert synchronizations() == waits
