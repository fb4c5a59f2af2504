"""The calls in a model's own `forward` reach the routes, and the model loses nothing by it."""

import copy
import math
import pickle
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.fft import fft2 as renamed
from torch.overrides import _get_current_function_mode_stack as modes
from torch.testing import assert_close
from torch.utils.checkpoint import checkpoint

from argand.torch import accelerate, restore
from argand.torch._acceleration.interception import summary
from argand.torch._acceleration.mode import Routing
from argand.torch._acceleration.routed import linked_and_routed_methods
from argand.torch._acceleration.swapping import swapped_by


def field(size=34):
    return torch.randn(4, 8, size, size, requires_grad=True)


def to_spectrum(x):
    return torch.fft.rfft2(x, norm="ortho")


class Spectral(nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = nn.Parameter(torch.randn(8, 8, 1, 1, 2) / 8)

    def mix(self, x):
        return torch.fft.irfft2(F.conv2d(to_spectrum(x), torch.view_as_complex(self.weight)), norm="ortho")

    def forward(self, x):
        return self.mix(x) + x


class Wrapper(nn.Module):
    """Calls `function(self, x)`."""

    def __init__(self, function, child=None):
        super().__init__()
        self.function, self.child = function, child

    def forward(self, x):
        return self.function(self, x)


class Checkpointed(Spectral):
    def __init__(self, what, reentrant):
        super().__init__()
        self.what, self.reentrant, self.child = what, reentrant, Spectral()

    def forward(self, x):
        functions = {"module": self.child, "method": self.mix, "lambda": lambda x: to_spectrum(self.child(x)).abs()}
        return to_spectrum(checkpoint(functions[self.what], x, use_reentrant=self.reentrant)).real


@pytest.fixture
def taken(monkeypatch):
    """The names of the routes that have taken calls."""
    names, run = [], Routing._run

    def spy(self, route, *arguments):
        result = run(self, route, *arguments)
        if result is not NotImplemented:
            names.append(route.name)
        return result

    monkeypatch.setattr(Routing, "_run", spy)
    return names


def pair(model):
    fast = accelerate(copy.deepcopy(model))
    assert summary(fast)
    return fast, model


def outcome(model, x, call=None):
    x = x.detach().requires_grad_()
    model.zero_grad()
    y = (call or model)(x)
    y.abs().square().sum().backward()
    return y, x.grad, [parameter.grad for parameter in model.parameters()]


def assert_alike(found, wanted):
    assert_close(found, wanted, rtol=1e-4, atol=1e-2)
    assert_close(found[0], wanted[0], rtol=1e-4, atol=1e-4)


def test_calls_in_methods_and_helpers_are_routed_until_restored(taken):
    (fast, plain), x = pair(nn.Sequential(Spectral(), nn.ReLU())), field()
    assert_alike(outcome(fast, x), outcome(plain, x))
    assert taken == ["rfft2", "conv2d", "irfft2"]
    assert summary(fast) == {"0": ("conv2d", "irfft2", "rfft2")}
    restore(fast)
    assert type(fast[0]) is Spectral and vars(fast[0]).keys() == vars(plain[0]).keys()
    assert summary(fast) == {}


class Operator:
    def adjoint(self, x):
        return renamed(x)


OPERATOR = Operator()


class Custom(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return torch.fft.fft2(x)

    @staticmethod
    def backward(ctx, gradient):
        return torch.fft.ifft2(gradient, norm="forward").real


@pytest.mark.parametrize(
    "function",
    [
        lambda self, x: renamed(x),
        lambda self, x: OPERATOR.adjoint(x),
        lambda self, x: Custom.apply(x).mul_(2),
        partial(lambda transform, self, x: transform(x), torch.fft.fft2),
        torch.enable_grad()(lambda self, x: renamed(x)),
    ],
)
def test_calls_are_found_behind_other_names(function, taken):
    (fast, plain), x = pair(Wrapper(function)), field()
    assert_alike(outcome(fast, x)[:1], outcome(plain, x)[:1])
    assert taken == ["fft2"]


def test_a_real_model_is_left_as_it_is():
    model = Wrapper(lambda self, x: torch.tanh(F.linear(x, self.child.weight) @ x.T / 2) ** 2, nn.Linear(4, 4))
    with pytest.warns(UserWarning, match="nothing to gain"):
        accelerate(model)
    assert type(model) is Wrapper


def test_namesakes_of_pytorchs_functions_do_not_count():
    model = Wrapper(lambda self, x: self.linear(x) * math.sqrt(2))
    model.linear = nn.Linear(4, 4, dtype=torch.cfloat)
    assert not summary(accelerate(model))


def test_the_mode_is_off_where_nothing_gains():
    seen = []

    def note(self, x):
        seen.append(len(modes()))
        return x

    model = Wrapper(lambda self, x: note(self, to_spectrum(self.child(x))), nn.Sequential(Wrapper(note)))
    accelerate(model)
    for size in (4, 4, 34, 34, 4):
        model(field(size))
    assert seen[::2] == [0] * 5
    assert seen[1::2] == [1, 0, 1, 1, 0]


def test_children_are_not_wrapped_while_nothing_gains():
    model = accelerate(Wrapper(lambda self, x: to_spectrum(self.child(x)), Wrapper(lambda self, x: x)))
    model(field(4))
    assert type(model.child).forward is Wrapper.forward
    restore(model)
    assert type(model.child) is Wrapper and vars(model).keys() == vars(Wrapper(None, model.child)).keys()


@pytest.mark.parametrize("pack", [lambda x: x, lambda x: {"batch": [x]}, lambda x: x.byte()])
def test_inputs_are_judged_by_size_however_they_come(pack, taken):
    seen = []

    def forward(self, x):
        seen.append(len(modes()))
        return to_spectrum((x["batch"][0] if isinstance(x, dict) else x).float())

    model = accelerate(Wrapper(forward))
    for size in (4, 4, 34, 4, 34):
        model(pack(field(size)))
    assert seen == [1, 0, 1, 0, 1] and taken == ["rfft2"] * 2


def test_a_small_input_of_another_dtype_is_judged_anew():
    model, z = accelerate(Wrapper(lambda self, x: torch.fft.fft(x))), torch.randn(4, dtype=torch.cfloat)
    assert_close(model(z), model(z.chalf()).cfloat(), rtol=1e-2, atol=1e-2)


def test_a_graph_module_keeps_its_class():
    model = torch.fx.symbolic_trace(Spectral())
    kind = type(model)
    with pytest.warns(UserWarning, match="nothing to gain"):
        accelerate(model)
    assert type(model) is kind


def test_a_transformer_keeps_its_fused_path():
    encoder = nn.TransformerEncoder(nn.TransformerEncoderLayer(4, 2, 8, batch_first=True), 1)
    padding = torch.tensor([[False, False, True]])
    fast, plain = pair(Wrapper(lambda self, x: torch.fft.fft(self.child(x, None, padding)), encoder).eval())
    x = torch.randn(1, 3, 4)
    with torch.no_grad():
        assert torch.equal(fast(x), plain(x))


@pytest.mark.parametrize("reentrant", [False, True])
@pytest.mark.parametrize("what", ["module", "method", "lambda"])
def test_checkpoints_recompute_what_they_ran(what, reentrant, taken):
    fast, plain = pair(Checkpointed(what, reentrant))
    for x in (field(), field(4), field()):
        taken.clear()
        assert_alike(outcome(fast, x), outcome(plain, x))
    assert taken.count("conv2d") == 2
    assert_alike(outcome(fast, x, partial(checkpoint, fast, use_reentrant=reentrant)), outcome(plain, x))


@pytest.mark.parametrize("error", [ValueError, KeyboardInterrupt])
def test_an_exception_leaves_no_mode_behind(error):
    def fail(self, x):
        raise error

    for child in (Wrapper(fail), Wrapper(lambda self, x: fail(self, to_spectrum(x)))):
        model = Wrapper(lambda self, x: to_spectrum(self.child(x)), child)
        accelerate(model)
        with pytest.raises(error):
            model(field())
        assert not modes()


def test_copies_and_threads_are_routed(taken):
    (fast, plain), x = pair(Spectral()), field()
    fast(x)
    models = [fast, fast, copy.deepcopy(fast), pickle.loads(pickle.dumps(fast))]
    with ThreadPoolExecutor(4) as pool:
        assert_close(list(pool.map(lambda model: model(x), models)), [plain(x)] * 4)
    assert taken.count("rfft2") == 5


def test_device_contexts_nest_with_the_mode(taken):
    def forward(self, x):
        with torch.device("meta"):
            assert torch.zeros(1).is_meta
            return self.child(x) + to_spectrum(x).real.mean()

    (fast, plain), x = pair(Wrapper(forward, Spectral())), field()
    with torch.device("cpu"):
        assert_close(fast(x), plain(x))
        assert len(modes()) == 1
    assert taken.count("rfft2") == 2 and not modes()


TRANSFORMS = {
    "vmap": lambda model, x: torch.vmap(model)(x[None]),
    "jvp": lambda model, x: torch.func.jvp(model, (x,), (x,)),
    "fx": lambda model, x: torch.fx.symbolic_trace(model).code,
    "export": lambda model, x: torch.export.export(model, (x,)).graph_module.code,
    "strict export": lambda model, x: torch.export.export(model, (x,), strict=True).module()(x),
}


@pytest.mark.parametrize("name", TRANSFORMS)
def test_transforms_get_pytorchs_own_functions(name, taken):
    (fast, plain), x = pair(Spectral()), field().detach()
    found, wanted = (TRANSFORMS[name](model, x) for model in (fast, plain))
    if isinstance(wanted, str):
        assert found == wanted
    else:
        assert_close(found, wanted, rtol=0, atol=0)
    assert not taken
    fast(x)
    assert taken


class Variadic(Spectral):
    def forward(self, x, *, scale=2, **unused):
        return scale * self.mix(x)


def test_a_forward_with_variable_arguments_is_routed_and_traceable(taken):
    (fast, plain), x = pair(Wrapper(lambda self, x: self.child(x, scale=3, other=0), Variadic())), field()
    assert_close(fast(x), plain(x), rtol=1e-4, atol=1e-4)
    assert taken
    assert torch.fx.symbolic_trace(fast.child).code == torch.fx.symbolic_trace(plain.child).code
    assert_close(torch.export.export(fast.child, (x,), {"scale": 3}).module()(x, scale=3), plain(x))
    for model, reference in ((fast, plain), (fast.child, plain.child)):
        assert_close(compiled(model, fullgraph=True)[0](x), reference(x), rtol=1e-4, atol=1e-4)


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second = (nn.Conv2d(8, 8, 1, dtype=torch.cfloat) for _ in range(2))

    def forward(self, x):
        return self.second(self.first(torch.fft.fft2(x, norm="ortho"))).view(-1)


def test_a_routed_module_still_chains_its_layers(taken):
    (fast, plain), x = pair(Block()), field()
    assert swapped_by(fast) is linked_and_routed_methods
    assert_alike(outcome(fast, x), outcome(plain, x))
    assert taken == ["fft2"]


def compiled(function, **options):
    """The compiled function, and the list of its graphs' code."""
    graphs = []

    def backend(graph, inputs):
        graphs.append(graph.print_readable(print_output=False))
        return graph

    torch.compiler.reset()
    return torch.compile(function, backend=backend, **options), graphs


class Everything(Spectral):
    def forward(self, x):
        z = to_spectrum(self.mix(x))
        z = torch.einsum("bixy,ioxy->boxy", z, z[:1].expand(8, -1, -1, -1)) / 8
        return z**2 / (z.abs() + 1)


def test_a_compiled_model_is_routed_in_one_graph():
    (fast, plain), x = pair(Everything()), field()
    call, graphs = compiled(fast, fullgraph=True)
    for _ in range(2):
        assert_alike(outcome(fast, x, call), outcome(plain, x))
    assert len(graphs) == 1
    assert all(f"argand.{name}" in graphs[0] for name in ("rfft2", "conv2d", "einsum"))


def test_dynamic_shapes_are_not_specialized():
    fast, plain = pair(Spectral())
    call, graphs = compiled(fast, fullgraph=True, dynamic=True)
    for x in (field(34), field(6), field(38)):
        assert_close(call(x), plain(x))
    assert len(graphs) == 1


def test_a_compiled_checkpoint_may_hold_a_routed_module():
    (fast, plain), x = pair(Spectral()), field()
    call, _ = compiled(lambda x: checkpoint(fast, x, use_reentrant=False), fullgraph=True)
    assert_close(call(x), plain(x))


def test_a_graph_break_keeps_the_routes():
    def forward(self, x):
        return to_spectrum(x * len(x.tolist()))

    (fast, plain), x = pair(Wrapper(forward)), field()
    call, graphs = compiled(fast)
    assert_close(call(x), plain(x))
    assert "argand.rfft2" in graphs[-1] and not modes()
