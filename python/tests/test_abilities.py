"""Whatever a model could do before `accelerate`, it does after, with the same values."""

import copy
import inspect
import io
import os
import pickle
import subprocess
import sys
from math import sqrt

import pytest
import torch
from torch import nn
from torch.autograd import forward_ad
from torch.fx.experimental.proxy_tensor import make_fx
from torch.nn.utils import parametrizations, prune
from torch.overrides import TorchFunctionMode
from torch.testing import assert_close
from torch.utils.checkpoint import checkpoint
from torch.utils.flop_counter import FlopCounterMode

from argand.torch import accelerate
from toy_package import Network, Pair, has_our_gradient

pytestmark = pytest.mark.filterwarnings("error:accelerate", "ignore:.*torch.jit.*deprecated")
ABILITIES = []


def ability(function):
    """It takes a model and an input, and returns what must be the same with and without `accelerate`."""
    ABILITIES.append(function)
    return function


def batch(size=3):
    return torch.randn(size, 2, 4, 4, dtype=torch.cfloat)


def gradients(model, y):
    return y, torch.autograd.grad(y.square().sum(), list(model.parameters()))


def operators(module):
    return [str(node.target) for node in module.graph.nodes if node.op.startswith("call")]


@ability
def export(model, z, strict=False):
    program = torch.export.export(model, (z,), dynamic_shapes={"z": {0: torch.export.Dim("batch")}}, strict=strict)
    return program.module()(batch(5)), operators(program)


@ability
def strict_export(model, z):
    return export(model, z, strict=True)


@ability
def symbolic_trace(model, z):
    graphs = torch.fx.symbolic_trace(model), torch.fx.symbolic_trace(model.conv), torch.fx.symbolic_trace(model.gate)
    return [(graph(z), graph.code) for graph in graphs]


@ability
def trace_with_make_fx(model, z):
    graphs = make_fx(model)(z), make_fx(model, pre_dispatch=True)(z)
    return [(graph(2 * z), operators(graph)) for graph in graphs]


def require_torchscript():
    if not hasattr(torch.jit, "script"):
        pytest.skip("this PyTorch has no TorchScript")


@ability
def jit_trace(model, z):
    require_torchscript()
    traced = torch.jit.trace(model, z)
    return traced(batch(5)), [node.kind() for node in traced.inlined_graph.nodes()]


@ability
def jit_script(model, z):
    require_torchscript()
    model = pickle.loads(pickle.dumps(model))
    modules = list(model.modules())
    scripted = [torch.jit.script(part) for part in (model, model.tail, model.conv)]
    assert list(model.modules()) == modules
    return scripted[0](z), scripted[2](z)


@ability
def count_flops(model, z):
    with FlopCounterMode(display=False) as counter:
        model(z).sum().backward()
    assert counter.get_total_flops() > 0
    return {name: sorted(counts.values()) for name, counts in counter.get_flop_counts().items()}


@ability
def function_mode(model, z):
    class Doubling(TorchFunctionMode):
        def __torch_function__(self, func, types, args=(), kwargs=None):
            return func(*args, **kwargs or {}) * 2 if func is torch.conv2d else func(*args, **kwargs or {})

    with Doubling():
        return model(z)


@ability
def torch_func(model, z):
    def loss(parameters, sample):
        return torch.func.functional_call(model, parameters, sample[None]).square().sum()

    per_sample = torch.vmap(torch.func.grad(loss), (None, 0))(dict(model.named_parameters()), z)
    return per_sample, torch.vmap(model)(z[:, None]), torch.func.jvp(model, (z,), (batch(),))


@ability
def forward_mode(model, z):
    with forward_ad.dual_level():
        return tuple(forward_ad.unpack_dual(model(forward_ad.make_dual(z, batch()))))


@ability
def vectorised_jacobian(model, z):
    return torch.autograd.functional.jacobian(lambda x: model(z * x), torch.ones(4), vectorize=True)


@ability
def double_backward(model, z):
    (slope,) = torch.autograd.grad(model(z.requires_grad_()).square().sum(), z, create_graph=True)
    return gradients(model, slope.abs())


@ability
def meta_tensors(model, z):
    y = model.to("meta")(z.to("meta"))
    return y.shape, y.stride(), str(y.dtype), y.is_meta


@ability
def sparse_input(model, z):
    model.linear.bias = None
    return model.linear(z.flatten(1).to_sparse())


class Tagged(torch.Tensor):
    pass


@ability
def subclass_of_input(model, z):
    y = model(z.as_subclass(Tagged))
    return type(y).__name__, y


@ability
def subclass_of_parameter(model, z):
    model.gate.bias = nn.Parameter(model.gate.bias.detach().as_subclass(Tagged))
    y = model(z)
    return type(y).__name__, y


@ability
def many_dimensions(model, z):
    return model.linear(z.view(3, *[1] * 12, 32))


@ability
def autocast(model, z):
    model.tail[0].forward = lambda z: z
    with torch.autocast("cpu", dtype=torch.bfloat16):
        return model(z), model.gate(z.real)


@ability
def hooks(model, z):
    seen = []
    model.conv.register_forward_hook(lambda _, inputs, y: seen.append(y.view(-1)))
    model.tail[1].register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0].view(-1)))
    model.tail[0].real.register_forward_hook(lambda _, inputs, y: 2 * y)
    model.gate.register_full_backward_hook(lambda _, inputs, outputs: seen.append(inputs))
    return gradients(model, model(z)), seen


@ability
def global_hooks(model, z):
    seen = []
    with nn.modules.module.register_module_forward_hook(lambda m, _, y: seen.append((type(m).__name__, y.stride()))):
        model(z)
    return seen


@ability
def replaced_child(model, z):
    model.tail[0].real = nn.Conv2d(4, 4, 3, padding=2, dilation=2)
    return gradients(model, model(z))


@ability
def parametrizations_and_pruning(model, z):
    parametrizations.orthogonal(model.linear)
    parametrizations.spectral_norm(model.tail[0].real)
    prune.l1_unstructured(model.gate, "bias", 1)
    return gradients(model, copy.deepcopy(model.tail)(model.gate(model.conv(z))).abs().sum() + model(z))


@ability
def functional_call(model, z):
    halved = {name: x / 2 for name, x in model.named_parameters()}
    return gradients(model, torch.func.functional_call(model, halved, z))


@ability
def activation_checkpointing(model, z):
    checkpoint(model, z.requires_grad_(), use_reentrant=True).sum().backward()
    return z.grad, gradients(model, checkpoint(model, z, use_reentrant=False))


@ability
def lbfgs(model, z):
    optimizer = torch.optim.LBFGS(model.parameters(), 0.1, max_iter=2)

    def closure():
        optimizer.zero_grad()
        (loss := model(z).square().sum()).backward()
        return loss

    optimizer.step(closure)
    return model.state_dict()


@ability
def distributed_data_parallel(model, z):
    torch.distributed.init_process_group("gloo", store=torch.distributed.HashStore(), rank=0, world_size=1)
    try:
        # The Gloo of PyTorch 2.8 cannot broadcast complex parameters.
        nn.parallel.DistributedDataParallel(model, init_sync=torch.__version__ >= "2.9")(z).sum().backward()
    finally:
        torch.distributed.destroy_process_group()
    return [x.grad for x in model.parameters()]


@ability
def forked_loader(model, z):
    model(z)

    def features(samples):
        return model(torch.stack(samples)).detach()

    loader = torch.utils.data.DataLoader(z, 2, num_workers=1, collate_fn=features, multiprocessing_context="fork")
    return list(loader)


@ability
def introspection(model, z):
    names = [(type(x).__name__, list(inspect.signature(x.forward).parameters)) for x in model.modules()]
    return repr(model), names, list(model.state_dict()), model(z=z), model.gate(z=z)


@ability
def slices_of_a_sequential(model, z):
    parts = model.tail[:2], model.tail[2:] + nn.Sequential(nn.Flatten())
    return parts[1](parts[0](model.conv(z))), repr(parts)


@ability
def overwriting_an_input(model, z):
    """The pair's own gradient needs its input, but the gate's needs only a copy."""
    z = model.conv(z)
    z += model.gate(z)
    return torch.autograd.grad(z.abs().sum(), model.conv.weight)


def assert_same(found, wanted):
    found, wanted = (torch.utils._pytree.tree_leaves(x) for x in (found, wanted))
    for a, b in zip(found, wanted, strict=True):
        if isinstance(b, torch.Tensor):
            assert_close(a, b, rtol=1e-4, atol=1e-5 * b.abs().max().item())
        else:
            assert a == b


@pytest.mark.parametrize("use", ABILITIES, ids=lambda use: use.__name__)
def test_an_ability_is_kept(use):
    plain, z = Network(), batch()
    fast = accelerate(copy.deepcopy(plain))
    assert has_our_gradient(fast.tail[0](plain.conv(z)))
    results = []
    for model in (fast, plain):
        torch.manual_seed(1)
        results.append(use(model, z.clone()))
    assert_same(*results)


def test_fx_traces_a_function_that_was_imported_from_math():
    class Scaled(Network):
        def forward(self, z):
            return self.gate(self.conv(z)) / sqrt(z.size(1))

    for plain in (Scaled(), nn.Sequential(Scaled())):
        fast, z = accelerate(copy.deepcopy(plain)), batch()
        assert torch.fx.symbolic_trace(fast).code == torch.fx.symbolic_trace(plain).code
        assert_same(torch.compile(fast, backend="eager", fullgraph=True)(z), plain(z))
    torch.compiler.reset()


def test_export_to_onnx():
    """ONNX has few complex operations, so this model has only real layers."""
    pytest.importorskip("onnxscript")

    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            self.pair = Pair(2)

        def forward(self, x):
            return torch.view_as_real(self.pair(torch.complex(x, 2 * x)))

    plain, x = Model().eval(), torch.randn(1, 2, 4, 4)
    programs = (
        torch.onnx.export(m, (x,), dynamo=True, verbose=False) for m in (accelerate(copy.deepcopy(plain)), plain)
    )
    found, wanted = ([node.op_type for node in program.model.graph] for program in programs)
    assert found == wanted and found.count("Conv") == 4


@pytest.mark.parametrize("dynamic", [False, True])
def test_torch_compile_gets_one_graph_of_our_operators(dynamic):
    plain, graphs = Network(), []

    def backend(graph, _):
        graphs.append(operators(graph))
        return graph

    fast = accelerate(copy.deepcopy(plain))
    compiled = torch.compile(fast, backend=backend, fullgraph=True, dynamic=dynamic)
    for z in (batch(3), batch(5 if dynamic else 3)):
        assert_same(gradients(fast, compiled(z)), gradients(plain, plain(z)))
    (found,) = graphs
    assert sum(name.startswith("argand.") for name in found) == 6
    torch.compiler.reset()


def test_graph_breaks_leave_the_modules_around_them_compiled():
    class Broken(nn.Module):
        def forward(self, z):
            torch._dynamo.graph_break()
            return z.flip(0)

    graphs, z = [], batch()
    plain = nn.Sequential(nn.Conv2d(2, 2, 1, dtype=torch.cfloat), nn.Tanh(), nn.Identity(), Broken(), Pair(2))
    compiled = torch.compile(accelerate(copy.deepcopy(plain)), backend=lambda graph, _: graphs.append(graph) or graph)
    with torch._dynamo.config.patch(recompile_limit=2, fail_on_recompile_limit_hit=True):
        assert_same(compiled(z), plain(z))
    assert any("flip" in operators(graph) for graph in graphs)
    torch.compiler.reset()


def test_copies_are_accelerated_and_independent():
    model, z, file = accelerate(Network()), batch(), io.BytesIO()
    torch.save(model, file)
    file.seek(0)
    for replica in (copy.deepcopy(model), pickle.loads(pickle.dumps(model, 0)), torch.load(file, weights_only=False)):
        assert list(map(type, replica.modules())) == list(map(type, model.modules()))
        assert torch.equal(replica(z), model(z))
        assert has_our_gradient(replica.tail[0](z.repeat(1, 2, 1, 1)))


def test_another_process_probes_a_saved_model_again(tmp_path):
    model, z = accelerate(Network()), batch()
    torch.save((model, z, model(z).detach()), tmp_path / "model.pt")
    program = f"""
import torch, toy_package
from argand.torch import report
swapped = lambda model: {{entry.name: entry.swapped for entry in report(model)}}
model, z, wanted = torch.load({str(tmp_path / "model.pt")!r}, weights_only=False)
torch.testing.assert_close(model(z), wanted)
assert swapped(model)["gate"] and swapped(model)["tail.0"]

toy_package.Gate.forward = lambda self, z: z * self.bias
model, z, _ = torch.load({str(tmp_path / "model.pt")!r}, weights_only=False)
assert torch.equal(model.gate(z), z * model.gate.bias)
assert not swapped(model)["gate"] and swapped(model)["tail.0"]
"""
    subprocess.run(
        [sys.executable, "-c", program], env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}, check=True
    )


def test_the_replicas_of_data_parallel_keep_their_adapters():
    """`torch.nn.parallel.replicate` needs GPUs, so this takes its steps by hand."""
    pair, z = accelerate(Pair(2)), batch()
    replica = pair._replicate_for_data_parallel()
    for name, child in pair.named_children():
        setattr(replica, name, twin := child._replicate_for_data_parallel())
        twin.weight, twin.bias = 2 * child.weight, None
    assert has_our_gradient(replica(z))
    assert_close(replica(z), 2 * pair(z))


def test_a_shared_module_is_swapped_once():
    pair, z = Pair(2), batch()
    model = nn.Sequential(pair, nn.Tanh(), pair)
    wanted = gradients(model, model(z).abs())
    assert_same(gradients(model, accelerate(accelerate(model))(z).abs()), wanted)
    assert type(pair).__mro__.count(Pair) == 1 and type(pair).__bases__[1] is Pair


@pytest.mark.parametrize("layer", [nn.AdaptiveAvgPool2d(1), nn.Sigmoid(), nn.Upsample(1, mode="area")], ids=str)
def test_a_layer_without_parameters_goes_back_where_pytorch_takes_complex_values(layer, monkeypatch):
    monkeypatch.setattr("argand.torch.nn._activation._LEAST_ELEMENTS", 0)
    z = batch()
    wanted = operators(make_fx(layer)(z))
    accelerate(nn.ModuleList([Pair(1), layer]))
    assert has_our_gradient(layer(z.clone().requires_grad_()))
    assert operators(make_fx(layer)(z)) == wanted


def test_the_operators_take_what_pytorch_cannot():
    model, z = accelerate(nn.Sequential(nn.BatchNorm2d(2, dtype=torch.cfloat), nn.MaxPool2d(2))).eval(), batch()
    assert_close(torch.export.export(model, (z,)).module()(2 * z), model(2 * z))
    assert_close(torch.vmap(model)(z[:, None])[:, 0], model(z))
