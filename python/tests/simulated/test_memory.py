"""All GPU memory comes from the caller's allocator, and goes back as soon as it can."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import torch
from torch.testing import assert_close

from argand import _core
from argand.torch import _cuda
from support import randn

from .memory import MEMORY
from .stream import Stream, tensor_in


def convolution():
    return _core.conv1d(1, "causal")


def test_a_call_keeps_only_its_result_and_the_caller_frees_that(stream):
    before, requests = set(MEMORY.live), MEMORY.requests
    capsule, block = stream.run(convolution(), randn(2, 3, 20), randn(4, 3, 5), None)
    assert MEMORY.requests > requests + 1, "the workspace is the caller's too"
    assert MEMORY.live - before == {block.data_ptr()} == {tensor_in(capsule).data}
    del capsule, block
    assert MEMORY.live == before


def test_the_residuals_are_all_that_a_gradient_holds(stream):
    before, x, needs = set(MEMORY.live), randn(50), [True, False]
    dropout, settings = _core.dropout(0.5, True), stream.settings()
    outputs, saved, _ = dropout.forward([stream.upload(x), 1], settings, None, needs)
    operands, cotangents = [((50,), (1,), "cf64"), 1], [stream.upload(x)]
    gradient, _ = dropout.backward(operands, [*map(stream.lend, saved)], cotangents, settings, None, needs, needs)
    assert_close(stream.download(gradient), stream.download(outputs[0]))
    del outputs, saved, gradient
    assert MEMORY.live == before


def test_a_loop_reuses_its_workspace_without_asking(stream):
    weights = [randn(12, 4, dtype=torch.float32), randn(12, 4, dtype=torch.float32), None, None]

    def requests_for(steps):
        before = MEMORY.requests
        stream.run(_core.gru(), randn(steps, 2, 4, dtype=torch.complex64), None, *weights, None)
        return MEMORY.requests - before

    # In a short sequence, the steps would also find the workspace of the input's product to be of their size.
    assert requests_for(100) == requests_for(30)


@pytest.mark.parametrize("raised", [_cuda.OutOfMemoryError("CUDA out of memory"), KeyboardInterrupt()])
def test_what_the_allocator_raises_is_passed_on_and_nothing_is_left_behind(stream, raised):
    x, weight = randn(2, 3, 20), randn(4, 3, 5)
    expected = torch.nn.functional.conv1d(torch.nn.functional.pad(x, (4, 0)), weight)
    before = set(MEMORY.live)
    for granted in range(3):
        tickets = iter(range(granted))

        def allocate(*request, tickets=tickets):
            if next(tickets, None) is None:
                raise raised
            return MEMORY.allocate(*request)

        with pytest.raises(type(raised)) as caught:
            stream.run(convolution(), x, weight, None, allocate=allocate)
        assert caught.value is raised
        assert MEMORY.live == before
    assert_close(stream.download(stream.run(convolution(), x, weight, None)), expected)


def test_threads_on_two_gpus_allocate_and_free_each_others_results():
    x = randn(40)

    def work(index):
        stream = Stream(index % 2)
        return stream, [stream.run(_core.mul(), x, index) for _ in range(30)]

    before = set(MEMORY.live)
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(work, range(4)))
        for index, (stream, products) in enumerate(results):
            assert_close(stream.download(products[-1]), x * index)
        list(pool.map(list.clear, [products for _, products in results]))
    for device in (0, 1):
        _core.synchronize(f"cuda:{device}", Stream(device).settings())
    assert MEMORY.live == before


EXIT = """
import threading, time
import simulated.runtime
import torch
from argand import _core
from simulated.memory import MEMORY
from simulated.stream import Stream

stream, started = Stream(), threading.Event()
kept = stream.run(_core.neg(), torch.ones(4))

def allocate(*request):
    started.set()
    while True:
        time.sleep(0.001)

operands = [stream.upload(torch.ones(4))]
threading.Thread(target=_core.neg().run, args=(operands, stream.settings(allocate=allocate), None), daemon=True).start()
started.wait()
"""


def test_the_interpreter_exits_with_a_result_alive_and_a_daemon_thread_in_the_allocator():
    assert subprocess.run([sys.executable, "-c", EXIT], cwd=Path(__file__).parents[1], check=False).returncode == 0
