"""Functions and layers that PyTorch lacks, under its compiler, its exporter and its transforms."""

import copy

import pytest
import torch
import torch.nn.functional as F
from torch._dynamo.testing import CompileCounterWithBackend
from torch.autograd import forward_ad
from torch.export import Dim
from torch.fx.experimental.proxy_tensor import make_fx
from torch.testing import assert_close

import argand.torch.functional as AF
from argand.torch import nn
from support import assert_same_gradients, randn

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.fixture(autouse=True)
def fresh_compiler():
    torch.compiler.reset()


def network():
    options = {"dtype": torch.complex128}
    return torch.nn.Sequential(
        nn.Conv1d(2, 4, 3, stride=2, padding="causal", **options),
        nn.BatchNorm1d(4, **options),
        nn.ModReLU(4, dtype=torch.float64),
        nn.MaxPool1d(2),
        nn.SpectralConv1d(4, 3, 2, **options),
        nn.Cardioid(),
    )


def assert_trains_alike(ours, theirs, layers, x):
    """`layers` has the module behind `ours`."""
    found, wanted = ours(x), theirs(x)
    assert_close(found, wanted)
    cotangent = torch.randn_like(wanted)
    gradients = [
        torch.autograd.grad(y, [x, *m.parameters()], cotangent) for y, m in ((found, layers), (wanted, theirs))
    ]
    assert_close(*gradients)
    assert_close(layers.state_dict(), theirs.state_dict())


@pytest.mark.parametrize("backend", ["aot_eager", "inductor"])
def test_a_compiled_network_trains_and_a_third_size_compiles_nothing(backend):
    model, counter = network(), CompileCounterWithBackend(backend)
    eager, compiled = copy.deepcopy(model), torch.compile(model, backend=counter, fullgraph=True)
    for batch, length in [(3, 20), (5, 33), (7, 50)]:
        assert_trains_alike(compiled, eager, model, randn(batch, 2, length, grad=True))
    assert counter.frame_count == 2


LAYERS = {
    "LRU": lambda: nn.LRU(4, 3),
    "S4D": lambda: nn.S4D(4, 3),
    "TransformerEncoderLayer": lambda: nn.TransformerEncoderLayer(4, 2, 8, dtype=torch.cfloat).eval(),
    "divisor_override": lambda: nn.AvgPool2d(2, divisor_override=3),
}


@pytest.mark.parametrize("make", LAYERS.values(), ids=LAYERS)
def test_layers_with_much_python_break_no_graph(make):
    layer, x = make(), randn(2, 6, 4, dtype=torch.cfloat)
    assert_close(torch.compile(layer, backend="eager", fullgraph=True)(x), layer(x))


def test_compiled_code_with_fixed_sizes_saves_residuals_and_no_unread_operand():
    graphs = []

    def keep(graph, inputs):
        graphs.append(graph.code)
        return graph

    def function(x):
        return AF.fft(AF.layer_norm(x, 4))

    backend = torch._dynamo.backends.common.aot_autograd(fw_compiler=keep, bw_compiler=keep)
    x = randn(3, 4, grad=True)
    assert_same_gradients(torch.compile(function, backend=backend, fullgraph=True)(x), function(x), x)
    assert "layer_norm_forward" in graphs[0] and "clone" not in graphs[0]
    assert "layer_norm_backward" in graphs[1] and "_forward" not in graphs[1]


@pytest.mark.parametrize("dynamic", [False, True])
def test_compiled_code_may_overwrite_what_no_gradient_reads(dynamic):
    def function(x):
        y = 2 * x
        y += AF.fft(y)
        return AF.dropout(y, 0.5)

    x = randn(3, 4, grad=True)
    torch.manual_seed(1)
    found = torch.compile(function, backend="aot_eager", fullgraph=True, dynamic=dynamic)(x)
    torch.manual_seed(1)
    assert_same_gradients(found, function(x), x)


@pytest.mark.parametrize("strict", [False, True])
def test_an_exported_network_takes_other_sizes_and_trains(strict):
    model = network().eval()
    sizes = ({0: Dim("batch"), 2: Dim.DYNAMIC},)
    program = torch.export.export(model, (randn(3, 2, 20),), dynamic_shapes=sizes, strict=strict)
    assert "argand.modrelu" in program.graph_module.code
    x = randn(5, 2, 37, grad=True)
    for exported in (program, program.run_decompositions()):
        assert_same_gradients(exported.module()(x), model(x), x)


WINDOW = torch.hann_window(16, dtype=torch.float64)
WEIGHT = torch.ones(2, 2, 3, dtype=torch.complex128)
# Each takes [batch, 2, length].
FOLLOWING_THE_SIZES = {
    "stft": lambda x: AF.spectrogram(x, n_fft=16, hop_length=5, window=WINDOW),
    "istft": lambda x: AF.istft(AF.stft(x[:, 0].real, 16, window=WINDOW), 16, window=WINDOW, length=x.shape[-1]),
    "resample": lambda x: AF.resample(x, 441, 160),
    "transposed": lambda x: AF.conv_transpose1d(x, WEIGHT, stride=3, padding=1),
    "pool": lambda x: AF.max_pool1d(x, 4, 3, ceil_mode=True),
    "rfft": lambda x: AF.irfft(AF.rfft(x.real), x.shape[-1]),
    "sum": lambda x: AF.cat([x, x[..., 1:], x], -1),
    "product": lambda x: AF.repeat(x, 2, 1, x.shape[0]),
    "attention": lambda x: AF.scaled_dot_product_attention(x.mT, x.mT, x.mT, is_causal=True),
    "einsum": lambda x: AF.einsum("bcl,oci->bol", x, WEIGHT),
    "scan": lambda x: AF.linear_scan(x / 4, x, -1),
}


class Applying(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, *inputs):
        return self.function(*inputs)


@pytest.mark.parametrize("function", FOLLOWING_THE_SIZES.values(), ids=FOLLOWING_THE_SIZES)
def test_symbolic_sizes_hold_for_other_inputs(function):
    sizes = (({0: Dim.DYNAMIC, 2: Dim.DYNAMIC},),)
    program = torch.export.export(Applying(function), (randn(3, 2, 40),), dynamic_shapes=sizes)
    placeholder, (result,) = list(program.graph.find_nodes(op="placeholder"))[-1], program.graph.output_node().args[0]
    for batch, length in [(2, 41), (17, 123), (4, 500)]:
        x = randn(batch, 2, length)
        values = {placeholder.meta["val"].shape[dim].node.expr: x.shape[dim] for dim in (0, 2)}
        shape = [size if isinstance(size, int) else size.node.expr.subs(values) for size in result.meta["val"].shape]
        assert shape == list(function(x).shape)
        assert_close(program.module()(x), function(x))


def test_sizes_that_must_be_equal_vary_together_and_those_without_a_formula_are_guarded():
    batch = Dim("batch")
    loss = Applying(lambda x, y: AF.nmse_loss(x, y, "none"))
    program = torch.export.export(loss, (randn(3, 4), randn(3, 4)), dynamic_shapes=(({0: batch}, {0: batch}),))
    x, y = randn(6, 4), randn(6, 4)
    assert_close(program.module()(x, y), loss(x, y))
    values = torch.compile(lambda x: AF.svd(x, False)[1].clone(), backend="aot_eager", dynamic=True)
    for shape in [(5, 3), (2, 6), (7, 7)]:
        matrix = randn(*shape)
        assert_close(values(matrix), torch.linalg.svdvals(matrix))


def test_sizes_that_depend_on_values():
    def function(x):
        return AF.cardioid(AF.masked_select(x, x.real > 0))

    x = randn(9, grad=True)
    assert_same_gradients(torch.export.export(Applying(function), (randn(9),)).module()(x), function(x), x)


def test_make_fx_bakes_in_nothing_and_its_graph_can_be_differentiated():
    def gradient(x):
        return torch.autograd.grad(AF.softmax(x, 0)[0], x, create_graph=True)[0]

    graph, x = make_fx(gradient)(randn(4, dtype=torch.float64, grad=True)), randn(4, dtype=torch.float64, grad=True)
    assert_same_gradients(graph(x), gradient(x), x)


def test_symbolic_tracing_subclasses_and_the_profiler_see_the_operator():
    class Tagged(torch.Tensor):
        pass

    x = randn(4)
    assert_close(torch.fx.symbolic_trace(lambda z: AF.mul(AF.cardioid(z), 2))(x), 2 * AF.cardioid(x))
    assert type(AF.cardioid(x.as_subclass(Tagged))) is Tagged
    with torch.autograd.profiler.profile() as profile:
        AF.cardioid(x)
    assert "argand::cardioid" in {event.key for event in profile.key_averages()}


TRANSFORMS = {
    "per-sample gradients": lambda f: torch.vmap(torch.func.grad(f, 1), (0, None)),
    "mixed second derivative": lambda f: torch.func.grad(lambda x, w: torch.func.grad(f)(x, w).square().sum(), 1),
    "hessian": lambda f: torch.func.hessian(f, 1),
    "forward over forward": lambda f: torch.func.jacfwd(torch.func.jacfwd(f, 1), 0),
    "reverse over forward": lambda f: torch.func.jacrev(torch.func.jacfwd(f, 1), 0),
    "vectorized jacobian": lambda f: lambda *xs: torch.autograd.functional.jacobian(f, xs, vectorize=True),
    "vectorized hessian": lambda f: lambda *xs: torch.autograd.functional.hessian(f, xs, vectorize=True),
    "compiled": lambda f: torch.compile(torch.vmap(torch.func.grad(f), (0, None)), backend="aot_eager", fullgraph=True),
}


@pytest.mark.parametrize("transform", TRANSFORMS.values(), ids=TRANSFORMS)
def test_transforms_compose(transform):
    def ours(x, w):
        return AF.exp(AF.softmax(AF.sin(AF.conv1d(x, w)), -1)).square().sum()

    def theirs(x, w):
        return F.conv1d(x, w).sin().softmax(-1).exp().square().sum()

    x, w = randn(2, 1, 4, dtype=torch.float64), randn(2, 1, 2, dtype=torch.float64)
    assert_close(transform(ours)(x, w), transform(theirs)(x, w))


def test_a_gradient_of_dual_tensors_has_its_tangent():
    x, direction = randn(5, grad=True), randn(5)

    def tangent(tanh):
        with forward_ad.dual_level():
            dual = forward_ad.make_dual(x, direction)
            return forward_ad.unpack_dual(torch.autograd.grad(tanh(dual).abs().square().sum(), dual)[0]).tangent

    assert_close(tangent(AF.tanh), tangent(torch.tanh))


def test_vmap_of_a_factorization_with_an_empty_result():
    matrices = randn(2, 3, 3)
    assert_close(torch.vmap(lambda a: AF.qr(a, "r"))(matrices)[1], AF.qr(matrices, "r")[1])


def test_vmap_governs_the_randomness_of_dropout():
    ones = torch.ones(2, 200)
    assert torch.equal(*torch.vmap(AF.dropout, randomness="same")(ones))
    assert not torch.equal(*torch.vmap(AF.dropout, randomness="different")(ones))
    with pytest.raises(RuntimeError, match="random"):
        torch.vmap(AF.dropout)(ones)


def test_the_stride_of_a_dimension_of_size_1_decides_nothing():
    x = randn(4, 3, 1).transpose(0, 1)
    assert AF.sin(x.as_strided(x.shape, (1, 3, 0))).stride() == AF.sin(x).stride()


def test_a_result_begins_where_its_memory_does():
    assert AF.pad(AF.neg(randn(9, dtype=torch.float32)), (-1, 1)).data_ptr() % 16 == 0


def test_a_tensor_that_has_outlived_a_transform():
    kept, x = [], randn(3, dtype=torch.float64)
    torch.func.grad(lambda y: kept.append(2 * y) or y.sum())(x)
    assert_close(AF.exp(kept[0]), (2 * x).exp())
