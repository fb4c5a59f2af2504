"""An adapter runs only once it has proved that it computes what the layer does."""

import copy
import random
import threading
from contextlib import nullcontext

import pytest
import torch
from torch import nn
from torch.testing import assert_close
from torch.utils.flop_counter import FlopCounterMode

from argand.torch import accelerate, report
from argand.torch.adapters import _registry, register
from argand.torch.nn import ConvTranspose1d
from toy_package import Gate, Pair, has_our_gradient, run_gate

pytestmark = pytest.mark.filterwarnings("error:accelerate", "ignore:.*nothing to gain")


@pytest.fixture(autouse=True)
def own_registry(monkeypatch):
    monkeypatch.setattr(_registry, "_ADAPTERS", dict(_registry._ADAPTERS))


def samples(layer):
    return [torch.randn(64, 3, 20, dtype=torch.cfloat)]


class Norm(nn.Module):
    """`change` names a departure from the formula that the adapter has."""

    def __init__(self, change=None):
        super().__init__()
        self.change = change
        self.weight, self.bias = nn.Parameter(torch.ones(3, 1)), nn.Parameter(torch.zeros(3, 1, dtype=torch.cfloat))
        self.register_buffer("variance", torch.ones(3, 1))
        self.register_buffer("offset", torch.zeros(3, 1))

    def forward(self, z):
        change, variance = self.change, self.variance
        if self.training:
            variance = z.var((0, 2), correction=int(change == "unbiased"))[:, None]
            stored = variance * (1280 / 1279 if change == "unbiased statistics" else 1)
            self.variance = self.variance.lerp(stored.detach(), 0.101 if change == "momentum" else 0.1)
        if change == "input":
            z.mul_(2)
            z = z / 2
        if change == "random numbers":
            torch.rand(1)
        eps = 2e-5 if change == "eps" or (change == "eps in evaluation" and not self.training) else 1e-5
        y = z / ((variance.detach() if change == "gradient" else variance) + eps).sqrt()
        y = (y + self.bias) * self.weight if change == "bias" else y * self.weight + self.bias
        y = y + self.offset if change == "offset" else y
        return y.cdouble() if change == "dtype" else y


def run_norm(layer, z):
    variance = layer.variance.clone()
    if layer.training:
        variance = (z - z.mean((0, 2), keepdim=True)).abs().square().mean((0, 2))[:, None]
        layer.variance.mul_(0.9).add_(variance.detach(), alpha=0.1)
    return torch.addcmul(layer.bias, z, layer.weight * (variance + 1e-5).rsqrt())


def verdict(layer):
    entry = report(layer).entries[0]
    return entry.swapped, entry.reason


def test_rounding_is_no_change():
    register(Norm, samples=samples)(run_norm)
    assert verdict(accelerate(Norm())) == (True, "has an adapter that passed the probe")


def test_nor_is_the_rounding_of_an_ill_conditioned_formula():
    class Difference(nn.Module):
        def forward(self, z):
            return 1.001 * z - z

    register(Difference, samples=samples)(lambda layer, z: 0.001 * z)
    assert verdict(accelerate(Difference()))[0]


@pytest.mark.parametrize(
    ("change", "place"),
    [
        ("unbiased", "output 0, in training"),
        ("unbiased statistics", "variance, in training"),
        ("momentum", "variance, in training"),
        ("eps", "output 0, in training"),
        ("eps in evaluation", "output 0, in evaluation"),
        ("bias", "output 0, in training"),
        ("offset", "output 0, in training"),
        ("dtype", "output 0, in training"),
        ("gradient", "the gradient of input 0, in training"),
        ("input", "what it leaves in input 0, in training"),
        ("random numbers", "the random numbers that it draws, in training"),
    ],
)
def test_a_changed_formula_is_left_alone(change, place):
    register(Norm, samples=samples)(run_norm)
    model = nn.Sequential(Norm(change), Norm())
    with pytest.warns(UserWarning, match=f"'0' .Norm. is not swapped, since it differs from its adapter in {place}"):
        accelerate(model)
    assert type(model[0]) is Norm
    assert verdict(model[0]) == (False, f"differs from its adapter in {place}")
    assert verdict(model[1])[0]


def test_a_threshold_is_tried_on_both_sides_of_zero(monkeypatch):
    monkeypatch.setattr(Gate, "forward", lambda self, z: (z.abs() + self.bias) * z.sgn())
    with pytest.warns(UserWarning, match="differs from its adapter"):
        assert type(accelerate(Gate())) is Gate


def test_a_formula_that_is_patched_later_is_used(monkeypatch):
    gate, z, forward = accelerate(Gate()), samples(None)[0], Gate.forward
    monkeypatch.setattr(Gate, "forward", lambda self, z: z)
    assert gate(z) is z and copy.deepcopy(gate)(z) is z
    assert verdict(gate) == (False, "has a forward that was patched after accelerate")
    monkeypatch.setattr(Gate, "forward", lambda self, z: forward(self, z))
    assert has_our_gradient(accelerate(gate)(z))


def test_an_adapter_for_a_subclass_of_our_layer_can_leave_a_call_to_it():
    class Upward(ConvTranspose1d):
        pass

    register(Upward, samples=samples)(lambda m, z: Upward.forward(m, z) if len(z) > 1 else NotImplemented)
    layer, z = Upward(3, 1, 1, dtype=torch.cfloat), samples(None)[0][:1]
    wanted = layer(z)
    assert verdict(accelerate(layer)) == (True, "has an adapter that passed the probe")
    assert_close(layer(z), wanted)


def test_an_adapter_serves_only_the_modes_that_it_has_proved():
    register(Norm, samples=samples)(lambda layer, z: NotImplemented)
    assert "nothing is proved" in verdict(accelerate(Norm()))[1]

    register(Norm, samples=samples)(
        lambda m, z: run_norm(m, z) if m.training else 0 * z if len(z) < 9 else NotImplemented
    )
    norm, z = accelerate(Norm()).eval(), torch.ones(2, 3, 2, dtype=torch.cfloat)
    assert verdict(norm)[1].endswith("in training")
    assert torch.equal(norm(z), Norm().eval()(z))


def test_small_calls_stay_with_the_layer():
    register(Gate, samples=samples, least_elements=7)(run_gate)
    gate = accelerate(Gate())
    assert [has_our_gradient(gate(torch.ones(1, n, dtype=torch.cfloat))) for n in (6, 7)] == [False, True]


def test_failures_end_in_the_report():
    norm = Norm()
    register(Norm, samples=samples, obstacle=lambda layer: "is too small")(run_norm)
    assert verdict(accelerate(norm)) == (False, "is too small")
    register(Norm, samples=samples)(lambda layer, z: 1 / 0)
    with pytest.warns(UserWarning, match="makes its adapter raise ZeroDivisionError"):
        accelerate(norm)
    norm.lock = threading.Lock()
    with pytest.warns(UserWarning, match="could not be probed .TypeError"):
        accelerate(norm)
    lazy = Pair(2)
    lazy.real = nn.LazyConv2d(2, 3)
    assert "not initialized" in verdict(accelerate(lazy))[1]


def test_the_probe_leaves_no_trace():
    register(Norm, samples=lambda layer: [random.random() * samples(layer)[0]])(run_norm)
    model, calls = nn.Sequential(Norm(), Pair(2)).eval(), []
    model[1].real.register_forward_hook(lambda *_: calls.append("child"))
    model[0].weight.register_hook(lambda _: calls.append("gradient"))
    tensors, generators = copy.deepcopy(model.state_dict()), (torch.get_rng_state(), random.getstate())
    with nn.modules.module.register_module_forward_hook(lambda *_: calls.append("global")):
        accelerate(model)
    assert verdict(model[0])[0] and type(model[1]) is not Pair
    assert not calls and not any(module.training for module in model.modules())
    assert all(x.grad is None for x in model.parameters())
    assert_close(model.state_dict(), tensors, rtol=0, atol=0)
    assert torch.equal(torch.get_rng_state(), generators[0]) and random.getstate() == generators[1]


def weight_normed(pair):
    nn.utils.parametrizations.weight_norm(pair.real)
    return pair


@pytest.mark.parametrize(
    ("context", "prepare"),
    [
        (torch.no_grad, lambda pair: pair.requires_grad_(False)),
        (torch.inference_mode, copy.deepcopy),
        (lambda: torch.autocast("cpu"), nn.Module.half),
        (lambda: FlopCounterMode(display=False), weight_normed),
        (lambda: torch.device("meta"), lambda pair: pair.to("meta")),
        (nullcontext, lambda pair: Pair(350)),
    ],
    ids=["frozen", "inference", "16 bits", "weight norm", "meta", "huge"],
)
def test_the_probe_works_for_any_layer_in_any_mode(context, prepare):
    pair = Pair(2)
    with context():
        pair = accelerate(prepare(pair))
    assert verdict(pair)[0]


def test_names_and_subclasses():
    class Wider(Pair):
        pass

    class Other(Pair):
        def forward(self, z):
            return z

    assert has_our_gradient(accelerate(Wider(2))(torch.ones(1, 2, 2, 2, dtype=torch.cfloat)))
    assert verdict(accelerate(Other(2))) == (False, "has real parameters")
    register(f"{__name__}.Norm", samples=samples)(run_norm)
    assert verdict(accelerate(Norm()))[0]


def test_register_checks_its_arguments():
    for classes, options, error, message in [
        ((), {}, TypeError, "at least one class"),
        ((Norm(),), {}, TypeError, "must derive from torch.nn.Module"),
        (("Norm",), {}, ValueError, "'package.Class', but one is 'Norm'"),
        ((Norm,), {"samples": []}, TypeError, "samples must be a function of the layer, but is of type list"),
        ((Norm,), {"least_elements": None}, TypeError, "least_elements must be an integer, but is None"),
        ((Norm,), {"obstacle": "no"}, TypeError, "obstacle must be a function"),
    ]:
        with pytest.raises(error, match=f"register: .*{message}"):
            register(*classes, **{"samples": samples} | options)
