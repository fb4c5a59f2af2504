"""What `accelerate` swaps, and all that it must leave as it was."""

import copy
import pickle

import pytest
import torch
from torch import nn
from torch.nn.utils import parametrizations, parametrize

import argand.torch
from argand.torch import accelerate, report, restore
from argand.torch.adapters import accuracy_of
from argand.torch.nn import _linear
from support import on_device
from toy_package import Network, has_our_gradient

C128 = torch.complex128

pytestmark = pytest.mark.filterwarnings("error:accelerate")


@pytest.fixture
def products_of_any_size(monkeypatch):
    monkeypatch.setattr(_linear, "_LEAST_PRODUCTS", 0)


class Classifier(nn.Module):
    """As people write them: tied weights, a sum in place, dropout, `view`, and a real head."""

    def __init__(self, dtype):
        super().__init__()
        self.stem = nn.Conv2d(1, 16, 3, padding="same", padding_mode="reflect", dtype=dtype)
        self.body = nn.ModuleList(nn.Conv2d(16, 16, 3, padding=1, dtype=dtype) for _ in range(2))
        self.body[1].weight = self.body[0].weight
        self.down = nn.Sequential(nn.Conv2d(16, 4, 4, 4, groups=2, dtype=dtype), nn.Tanh(), nn.Dropout(0.1))
        self.up = nn.ConvTranspose2d(4, 2, 2, 2, dtype=dtype)
        self.mix = nn.Linear(2 * 8 * 8, 12, dtype=dtype)
        self.head = nn.Linear(12, 4, dtype=dtype.to_real())

    def forward(self, z):
        z = self.stem(z)
        for conv in self.body:
            update = conv(z * torch.sigmoid(z.abs()))
            update += z
            z = update
        z = self.up(self.down(0.1 * z))
        return self.head(self.mix(z.view(len(z), -1)).abs())


def is_ours(module):
    return type(module).__module__.startswith("argand")


def has_complex_dropout():
    """That depends on PyTorch's release and on the device."""
    try:
        nn.functional.dropout(torch.ones(2, dtype=C128))
    except RuntimeError:
        return False
    return True


def loss_curve(swap_at):
    torch.manual_seed(0)
    model, z, labels = Classifier(C128), torch.randn(8, 1, 16, 16, dtype=C128), torch.randint(4, (8,))
    model.down[2].train(has_complex_dropout())
    optimizer, losses = torch.optim.Adam(model.parameters(), 2e-3), []
    for step in range(20):
        if step == swap_at:
            assert is_ours(accelerate(model).stem)
        optimizer.zero_grad()
        losses.append(nn.functional.cross_entropy(model(z), labels))
        losses[-1].backward()
        optimizer.step()
    return torch.stack(losses).detach()


@on_device
def test_training_follows_the_same_loss_curve_whenever_the_swap_comes():
    wanted = loss_curve(None)
    assert wanted[-1] < wanted[0] / 2
    for swap_at in (0, 5):
        # Half the digits, since training magnifies differences in rounding.
        torch.testing.assert_close(loss_curve(swap_at), wanted, rtol=2.0**-26, atol=0)


def test_swaps_complex_layers_and_keeps_every_object():
    model = Classifier(C128).eval()
    model.stem.bias.requires_grad_(False)
    before, keys, calls = [*model.modules(), *model.parameters()], list(model.state_dict()), []
    model.stem.register_forward_hook(lambda _module, _inputs, output: calls.append(has_our_gradient(output)))
    model.mix.register_full_backward_hook(lambda *_: calls.append("backward"))

    assert accelerate(accelerate(model)) is model
    swapped = [name for name, module in model.named_modules() if is_ours(module)]
    assert swapped == ["stem", "body.0", "body.1", "down.0", "down.1", "up", "mix"]
    assert isinstance(model.stem, nn.Conv2d)
    assert all(a is b for a, b in zip(before, [*model.modules(), *model.parameters()], strict=True))
    assert list(model.state_dict()) == keys
    assert not any(module.training for module in model.modules())
    model(torch.randn(2, 1, 16, 16, dtype=C128)).sum().backward()
    assert calls == [True, "backward"]
    assert model.stem.bias.grad is None


def test_an_accelerated_model_can_be_copied_and_pickled():
    model, z = accelerate(Classifier(C128).eval()), torch.randn(2, 1, 16, 16, dtype=C128)
    for replica in (copy.deepcopy(model), pickle.loads(pickle.dumps(model))):
        assert is_ours(replica.stem)
        assert torch.equal(replica(z), model(z))


@on_device
def test_a_bare_layer():
    conv, z = nn.Conv1d(2, 3, 3, dtype=C128), torch.randn(2, 9, dtype=C128)
    wanted = conv(z)
    assert type(accelerate(conv)) is argand.torch.nn.Conv1d
    torch.testing.assert_close(conv(z), wanted)
    assert accelerate(nn.MaxPool1d(4))(torch.tensor([[3, 4j, -5, 1 + 1j]])).item() == -5


@on_device
def test_layers_that_pytorch_cannot_run_on_complex_values_start_to():
    options = {"dtype": C128}
    layers = [nn.Conv1d(2, 4, 3, **options), nn.BatchNorm1d(4, **options), nn.MaxPool1d(2), nn.InstanceNorm1d(4)]
    layers += [nn.Upsample(6), nn.GroupNorm(2, 4, **options), nn.AdaptiveAvgPool1d(3), nn.LayerNorm(3, **options)]
    model, attention = accelerate(nn.Sequential(*layers)), accelerate(nn.MultiheadAttention(3, 1, **options))
    z = model(torch.randn(5, 2, 20, dtype=C128))
    attention(z, z, z)[0].abs().sum().backward()
    assert all(parameter.grad.isfinite().all() for parameter in (*model.parameters(), *attention.parameters()))
    assert (model[1].weight.shape, model[1].running_var.dtype) == ((4,), torch.float64)


def test_real_values_stay_with_pytorch():
    real = nn.Sequential(nn.Conv2d(1, 1, 1), nn.MaxPool2d(2))
    with pytest.warns(UserWarning, match="this Sequential has no complex layer"):
        assert not any(map(is_ours, accelerate(real)))

    tail = nn.Sequential(nn.InstanceNorm2d(1), nn.AvgPool2d(2, divisor_override=3), nn.Upsample(5, mode="bicubic"))
    x = torch.randn(1, 1, 8, 8, requires_grad=True)
    wanted = tail(x)
    accelerate(nn.ModuleList([nn.Linear(1, 1, dtype=C128), tail]))
    assert all(map(is_ours, tail))
    assert torch.equal(tail(x), wanted)
    assert torch.autograd.grad(tail(x).square().sum(), x, create_graph=True)[0].requires_grad


def test_layers_with_another_formula_in_pytorch_stay():
    layers = nn.ModuleList([nn.GRU(2, 2, dtype=C128), nn.LSTM(2, 2, dtype=C128), nn.RMSNorm(2, dtype=C128)])
    accelerate(nn.ModuleList([nn.Linear(1, 1, dtype=C128), layers]))
    assert not any(map(is_ours, layers))


@pytest.mark.usefixtures("products_of_any_size")
def test_parametrizations_survive_and_can_be_removed():
    linear, z = parametrizations.orthogonal(nn.Linear(3, 3, dtype=C128)), torch.randn(2, 3, dtype=C128)
    replica = copy.deepcopy(linear)
    accelerate(linear)
    assert has_our_gradient(linear(z))
    assert not has_our_gradient(replica(z))
    gradients = [torch.autograd.grad(layer(z).real.sum(), list(layer.parameters())) for layer in (linear, replica)]
    torch.testing.assert_close(*gradients)
    assert type(parametrize.remove_parametrizations(linear, "weight")) is argand.torch.nn.Linear
    torch.testing.assert_close(linear(z), replica(z))


def test_a_lazy_layer_becomes_ours_once_it_knows_its_size():
    conv, z = accelerate(nn.LazyConv1d(3, 3, dtype=C128)), torch.randn(1, 2, 9, dtype=C128)
    first = conv(z)
    assert type(conv) is argand.torch.nn.Conv1d
    assert has_our_gradient(first)
    assert "forward" not in vars(conv)
    torch.testing.assert_close(conv(z), first)


@pytest.mark.parametrize("name", ["BatchNorm1d", "InstanceNorm1d"])
def test_a_lazy_norm_runs_on_complex_values_from_its_first_call(name):
    options, z = {"affine": True, "track_running_stats": True, "dtype": C128}, torch.randn(4, 3, 9, dtype=C128)
    lazy, plain = accelerate(getattr(nn, f"Lazy{name}")(**options)), accelerate(getattr(nn, name)(3, **options))
    for _ in range(2):
        torch.testing.assert_close(lazy(z), plain(z))
    torch.testing.assert_close(lazy.state_dict(), plain.state_dict())


@pytest.mark.usefixtures("products_of_any_size")
def test_a_copy_of_a_lazy_layer_leaves_the_original_lazy():
    lazy = accelerate(nn.LazyLinear(3, dtype=C128))
    replica = copy.deepcopy(lazy)
    assert has_our_gradient(replica(torch.randn(2, dtype=C128)))
    assert lazy.has_uninitialized_params()


def test_what_would_change_stays_with_a_warning():
    class Doubled(nn.LayerNorm):
        def forward(self, input):
            return 2 * input

    patched = nn.Linear(2, 2, dtype=C128)
    patched.forward = lambda x: x
    model = nn.ModuleDict({"a": Doubled(1, dtype=C128), "b": patched, "c": nn.Embedding(2, 2, sparse=True, dtype=C128)})
    with pytest.warns(UserWarning, match="accelerate") as caught:
        accelerate(model)
    assert [str(warning.message) for warning in caught] == [
        "accelerate: 'a' (Doubled) is not swapped, since it is a subclass of LayerNorm; "
        "derive it from argand.torch.nn.LayerNorm instead",
        "accelerate: 'b' (Linear) is not swapped, since it has a forward of its own",
        "accelerate: 'c' (Embedding) is not swapped, since it uses sparse, which Argand lacks",
        "accelerate: this ModuleDict has no complex layer to swap and no call to route, so it has nothing to gain; "
        "argand.torch.report(model) gives the reasons",
    ]
    assert [type(module) for module in model.values()] == [Doubled, nn.Linear, nn.Embedding]


def test_a_layer_with_another_step_in_its_call_stays(monkeypatch):
    class Gated(nn.TransformerEncoderLayer):
        def _ff_block(self, x):
            return x

    mixing, tiled = nn.TransformerEncoderLayer(2, 1, 2, dtype=C128), nn.Conv1d(1, 1, 1, dtype=C128)
    mixing.self_attn, tiled._conv_forward = nn.Identity(), lambda x, *_: x
    monkeypatch.setattr(nn.Bilinear, "forward", lambda self, x, y: x)
    for layer, reason in [
        (Gated(2, 1, 2, dtype=C128), "is a subclass of TransformerEncoderLayer"),
        (mixing, "has an attention of its own"),
        (tiled, "has a _conv_forward of its own"),
        (nn.Bilinear(1, 1, 1, dtype=C128), "has a patched forward"),
    ]:
        with pytest.warns(UserWarning, match=f"'0' .* is not swapped, since it {reason}"):
            accelerate(nn.ModuleList([layer, nn.Linear(1, 1, dtype=C128)]))
        assert not isinstance(layer, argand.torch.nn.TransformerEncoderLayer) and not is_ours(layer)


def test_accuracy_reaches_the_kernels():
    """Beside a huge value, small ones lose their digits only if the check is switched off."""
    torch.manual_seed(0)
    conv, z = nn.Conv1d(8, 8, 33, dtype=torch.complex64), torch.randn(4, 8, 2048, dtype=torch.complex64)
    with torch.no_grad():
        wanted = conv(z)[..., 1:]
        z[..., 0] = 1e9
        for accuracy in (None, "elementwise", "normwise", "checked"):
            y = accelerate(conv, accuracy=accuracy)(z)[..., 1:]
            assert torch.allclose(y, wanted, atol=1e-5) == (accuracy != "normwise"), accuracy


def test_accuracy_reaches_the_adapters():
    pair = accelerate(Network(), accuracy="elementwise").tail[0]
    assert accuracy_of(pair) == accuracy_of(pair.real) == "elementwise"
    assert accuracy_of(restore(pair)) is None


def test_refusals():
    with pytest.raises(TypeError, match=r"accelerate: .* not function"):
        accelerate(lambda x: x)
    with pytest.raises(ValueError, match=r"accelerate: .* 'exact'"):
        accelerate(nn.Identity(), accuracy="exact")
    for function in (report, restore):
        with pytest.raises(TypeError, match=rf"{function.__name__}: .* not list"):
            function([])


def test_a_subclass_that_keeps_the_forward_runs_as_ours():
    class Pointwise(nn.Conv1d):
        def __init__(self, channels):
            super().__init__(channels, channels, 1, dtype=C128)

    class Whitened(nn.BatchNorm1d):
        whiten = "this means something else here"

    conv, z = Pointwise(2), torch.randn(3, 2, 4, dtype=C128)
    wanted = conv(z)
    assert has_our_gradient(accelerate(conv)(z))
    assert isinstance(conv, Pointwise) and type(conv).__name__ == "Pointwise"
    torch.testing.assert_close(conv(z), wanted)
    with pytest.warns(UserWarning, match="is a subclass of BatchNorm1d"):
        accelerate(nn.Sequential(conv, Whitened(2, dtype=C128)))


@pytest.mark.parametrize("first", [nn.Identity, lambda: nn.Linear(2, 2), lambda: nn.GRU(2, 2, dtype=C128)])
def test_an_activation_does_not_hide_that_there_is_nothing_to_gain(first):
    model = nn.Sequential(first(), nn.Tanh())
    before = [(type(module), dict(vars(module))) for module in model.modules()]
    with pytest.warns(UserWarning, match="nothing to gain"):
        accelerate(model)
    assert [(type(module), dict(vars(module))) for module in model.modules()] == before
    assert not any(entry.swapped for entry in report(model))


def test_pooling_does_not_hide_it_either():
    with pytest.warns(UserWarning, match="nothing to gain"):
        accelerate(nn.Sequential(nn.GRU(2, 2, dtype=C128), nn.MaxPool1d(2)))


@pytest.mark.filterwarnings("ignore:enable_nested_tensor")
def test_restore_undoes_everything():
    encoder = nn.TransformerEncoder(nn.TransformerEncoderLayer(2, 1, 2, batch_first=True, dtype=C128), 1)
    encoder.use_nested_tensor = True
    norms = nn.BatchNorm1d(2, dtype=C128), nn.LazyBatchNorm1d(dtype=C128)
    ours = argand.torch.nn.Linear(2, 2, dtype=C128, accuracy="normwise")
    orthogonal = parametrizations.orthogonal(nn.Linear(2, 2, dtype=C128))
    model = nn.ModuleList([Network(), encoder, *norms, ours, orthogonal, nn.LazyLinear(2, dtype=C128)])

    def state():
        settings = [{k: v for k, v in vars(module).items() if k != "_buffers"} for module in model.modules()]
        classes = [parametrize.type_before_parametrizations(module) for module in model.modules()]
        return repr(model), classes, settings, [buffer.dtype for buffer in model.buffers()]

    before = state()
    accelerate(accelerate(model, accuracy="elementwise"), accuracy="checked")
    assert (ours.accuracy, norms[0].running_var.dtype, encoder.use_nested_tensor) == ("checked", torch.float64, False)
    assert restore(model) is model
    assert state() == before
    assert not has_our_gradient(orthogonal(torch.ones(2, dtype=C128)))


def test_restore_after_a_lazy_layer_has_run():
    norm = accelerate(nn.LazyBatchNorm1d(dtype=C128))
    norm(torch.randn(4, 2, dtype=C128))
    assert vars(restore(norm)).keys() == vars(nn.BatchNorm1d(2)).keys()
    assert (type(norm), norm.running_var.dtype) == (nn.BatchNorm1d, C128)


def test_the_report_says_what_was_swapped_and_why():
    model = nn.ModuleDict({"net": Network(), "head": nn.Linear(2, 2), "gru": nn.GRU(2, 2, dtype=C128)})
    assert not any(entry.swapped for entry in report(model))
    entries = {entry.name: (entry.class_name, entry.swapped, entry.reason) for entry in report(accelerate(model))}
    assert entries["net.conv"] == ("Conv2d", True, "runs as argand.torch.nn.Conv2d")
    assert entries["net.tail.0"] == ("Pair", True, "has an adapter that passed the probe")
    assert entries["net.tail.0.real"] == ("Conv2d", False, "is part of a layer that has an adapter")
    assert entries["head"] == ("Linear", False, "has real parameters")
    assert entries["gru"] == ("GRU", False, "has another formula or other random numbers in Argand")
    lines = str(report(model)).splitlines()
    assert lines[0].split() == ["Layers", "Class", "Swapped", "Reason"]
    assert any(line.startswith("net.tail.0.real and 1 more  Conv2d") for line in lines)

    model.net.tail[0].real.register_forward_hook(lambda *_: None)
    (entry,) = (entry for entry in report(model) if entry.name == "net.tail.0")
    assert not entry.swapped and "hook" in entry.reason


def test_the_report_names_the_routed_calls():
    class Spectrum(nn.Module):
        def forward(self, x):
            return torch.fft.rfft(x)

    found = report(accelerate(nn.Sequential(Spectrum())))
    assert "rfft" in found.calls["0"]
    assert [(entry.name, entry.swapped) for entry in found] == [("0", True)]


def test_a_small_product_that_is_recorded_stays_with_pytorch_unless_the_layer_was_built_as_ours():
    swapped, built = accelerate(nn.Linear(128, 128, dtype=C128)), argand.torch.nn.Linear(128, 128, dtype=C128)
    small, large = torch.randn(4, 128, dtype=C128), torch.randn(128, 128, dtype=C128)
    assert [has_our_gradient(y) for y in (swapped(small), swapped(large), built(small))] == [False, True, True]


@pytest.mark.parametrize("kind", [nn.Tanh, nn.Sigmoid])
def test_the_input_of_an_activation_may_still_be_overwritten(kind):
    plain = nn.Sequential(nn.Linear(2, 2, dtype=C128), kind())
    x, gradients = torch.randn(1 << 12, dtype=C128, requires_grad=True), []
    for model in (plain, accelerate(copy.deepcopy(plain))):
        h = x / 4
        y = model[1](h)
        h += y
        gradients.append(torch.autograd.grad(h.abs().sum(), x))
    assert has_our_gradient(y)
    torch.testing.assert_close(*gradients)


def test_a_bank_of_long_filters_with_long_strides_stays_with_pytorch():
    plain = nn.Sequential(nn.Conv1d(1, 128, 256, 128, dtype=C128), nn.ConvTranspose1d(128, 1, 256, 128, dtype=C128))
    model, x = accelerate(copy.deepcopy(plain)), torch.randn(2, 1, 512, dtype=C128)
    assert torch.equal(model(x), plain(x))
    assert not has_our_gradient(model(x))
