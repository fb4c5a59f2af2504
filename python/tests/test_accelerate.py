"""What `accelerate` swaps, and all that it must leave as it was."""

import copy
import pickle

import pytest
import torch
from torch import nn
from torch.nn.utils import parametrizations, parametrize

import argand.torch
from argand.torch import accelerate
from support import on_device

C128 = torch.complex128

pytestmark = pytest.mark.filterwarnings("error:accelerate")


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


def has_our_gradient(y):
    """The copy into PyTorch's memory order may come after it."""
    nodes = y.grad_fn, y.grad_fn.next_functions[0][0]
    return any(getattr(node, "_forward_cls", type).__module__.startswith("argand") for node in nodes)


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


def test_a_copy_of_a_lazy_layer_leaves_the_original_lazy():
    lazy = accelerate(nn.LazyLinear(3, dtype=C128))
    replica = copy.deepcopy(lazy)
    assert has_our_gradient(replica(torch.randn(2, dtype=C128)))
    assert lazy.has_uninitialized_params()


def test_what_would_change_stays_with_a_warning():
    class Doubled(nn.Conv1d):
        def forward(self, input):
            return 2 * super().forward(input)

    patched = nn.Linear(2, 2, dtype=C128)
    patched.forward = lambda x: x
    model = nn.ModuleDict(
        {"a": Doubled(1, 1, 1, dtype=C128), "b": patched, "c": nn.Embedding(2, 2, sparse=True, dtype=C128)}
    )
    with pytest.warns(UserWarning, match="accelerate") as caught:
        accelerate(model)
    assert [str(warning.message) for warning in caught] == [
        "accelerate: 'a' (Doubled) is not swapped, since it is a subclass of Conv1d; "
        "derive it from argand.torch.nn.Conv1d instead",
        "accelerate: 'b' (Linear) is not swapped, since it has a forward of its own",
        "accelerate: 'c' (Embedding) is not swapped, since it uses sparse, which Argand lacks",
        "accelerate: this ModuleDict has no complex layer of torch.nn to swap; where it calls "
        "torch.nn.functional on complex tensors, call argand.torch.functional instead",
    ]
    assert [type(module) for module in model.values()] == [Doubled, nn.Linear, nn.Embedding]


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


def test_refusals():
    with pytest.raises(TypeError, match=r"accelerate: .* not function"):
        accelerate(lambda x: x)
    with pytest.raises(ValueError, match=r"accelerate: .* 'exact'"):
        accelerate(nn.Identity(), accuracy="exact")
