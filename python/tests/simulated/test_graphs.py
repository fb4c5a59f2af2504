"""Calls inside a capture that the caller has begun, as torch.cuda.graph does."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close
from torch.utils.dlpack import to_dlpack

from argand import _core
from support import randn

from .graph import Graph
from .runtime import COPY_BY_ADDRESS, cuda, synchronizations
from .stream import CUDA, tensor_in


class Static:
    """A dense tensor at a fixed place on the device."""

    def __init__(self, stream, values):
        self.stream, self.like = stream, torch.empty_like(values)
        self.address = tensor_in(capsule := stream.upload(values)).data
        del capsule

    def lend(self):
        capsule = to_dlpack(self.like)
        tensor_in(capsule).data, tensor_in(capsule).device_type = self.address, CUDA
        return capsule

    def write(self, values):
        cuda("cudaMemcpyAsync", self.address, values.data_ptr(), values.nbytes, COPY_BY_ADDRESS, self.stream.handle)


def current_value(stream, result, dtype):
    layout = tensor_in(result[0])
    numbers = stream.read(layout.data, layout.extent()).view(dtype)
    return numbers.as_strided(layout.shape[: layout.ndim], layout.strides[: layout.ndim])


@pytest.mark.parametrize("dtype", [torch.float32, torch.complex64])
def test_a_forward_and_a_backward_graph_follow_their_inputs_between_eager_calls(stream, dtype):
    """The backward pass is captured from another thread, as autograd's is."""

    def drawn():
        return randn(2, 3, 20, dtype=dtype), randn(4, 3, 5, dtype=dtype), randn(2, 4, 16, dtype=dtype)

    x, weight, cotangent = statics = [Static(stream, values) for values in drawn()]
    operation, needs = _core.conv1d(), [True, True, False]
    with Graph(stream) as forward:
        (y,), residuals, _ = operation.forward([x.lend(), weight.lend(), None], stream.settings(), None, needs)
    with ThreadPoolExecutor(1) as engine, Graph(stream) as backward:
        arguments = [x.lend(), weight.lend(), None], residuals, [cotangent.lend()], stream.settings(), None
        gradients = engine.submit(operation.backward, *arguments, needs, needs).result()[:2]
    for _ in range(3):
        values = drawn()
        for static, new in zip(statics, values, strict=True):
            static.write(new)
        forward.replay()
        eager = stream.run(operation, 2 * values[0], values[1], None)
        backward.replay()
        inputs = [tensor.requires_grad_() for tensor in values[:2]]
        expected = F.conv1d(*inputs)
        assert_close(current_value(stream, y, dtype), expected)
        assert_close(stream.download(eager), 2 * expected)
        wanted = torch.autograd.grad(expected, inputs, values[2])
        assert_close(tuple(current_value(stream, gradient, dtype) for gradient in gradients), wanted)
    forward.destroy()
    backward.destroy()


def test_dropout_reads_its_seed_at_each_replay(stream):
    ones = torch.ones(300)
    x, seed = Static(stream, ones), Static(stream, torch.tensor(0))
    waits = synchronizations()
    stream.run(_core.dropout(0.5, True), x.lend(), seed.lend())
    assert synchronizations() == waits
    with Graph(stream) as graph:
        y = stream.run(_core.dropout(0.5, True), x.lend(), seed.lend())
    masks = []
    for value in (1, 2):
        seed.write(torch.tensor(value))
        graph.replay()
        masks.append(current_value(stream, y, torch.float32))
        assert torch.equal(masks[-1], stream.download(stream.run(_core.dropout(0.5, True), ones, value)))
    assert not torch.equal(*masks)
    graph.destroy()


def test_an_index_out_of_range_in_a_replay_is_raised_by_synchronize(stream):
    values = randn(4)
    x, index = Static(stream, values), Static(stream, torch.tensor([1, 2]))
    with Graph(stream) as graph:
        y = stream.run(_core.index_select(0), x.lend(), index.lend())
    graph.replay()
    _core.synchronize("cuda:0", stream.settings())
    assert_close(current_value(stream, y, values.dtype), values[1:3])
    index.write(torch.tensor([1, 9]))
    graph.replay()
    with pytest.raises(ValueError, match=r"index_select.*9"):
        _core.synchronize("cuda:0", stream.settings())
    graph.destroy()
