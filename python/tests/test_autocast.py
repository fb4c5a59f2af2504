"""argand.torch.autocast. The reference is the same code in 32 bits."""

import gc
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from torch import nn
from torch.nn import functional as F
from torch.testing import assert_close
from torch.utils.checkpoint import checkpoint

import argand.torch.functional as AF
from argand.torch import accelerate, autocast
from support import DEVICE, on_device, randn

pytestmark = [on_device, pytest.mark.filterwarnings("ignore:.*support is experimental")]
each_precision = pytest.mark.parametrize("precision", [torch.float16, torch.bfloat16], ids=["f16", "bf16"])
STORED = {torch.float16: torch.complex32, torch.bfloat16: torch.complex64}


def mixed(precision=torch.float16, **options):
    return autocast(DEVICE.type, precision, **options)


def noise(*shape, grad=False):
    return randn(*shape, dtype=torch.complex64, grad=grad)


def distance(ours, theirs):
    return float(
        (ours.detach().to(torch.complex128) - theirs.detach()).norm() / theirs.detach().to(torch.complex128).norm()
    )


def written(z, w):
    out = torch.zeros_like(z)
    out[:, :2] = z[:, 2:4] * w[0, :2]
    out[[3, 4]] = w[:2]
    out[5] = z[0, :1]
    out += z
    out[1:].mul_(w[0]).add_(z[0])
    return F.dropout(out, 0.0, inplace=True).tanh_()


def written_to_32_bits(z, w):
    out = torch.zeros(8, 8, dtype=torch.complex64)
    out[:4] = z[0]
    out[[5, 6]] = z[:2]
    return out.addcmul_(z, w)


def parts_written_to_32_bits(z, w):
    out, rows = torch.zeros(8, 8), torch.arange(8)
    out[rows] = z.real
    return out.index_add_(0, rows, z.imag).lerp(z.real, 0.5) + z.imag[0].dot(w.real[0])


# What people write by hand, on an activation z and a 32-bit parameter w; and the dtype that float16 gives it.
CALLS = {
    "split activation": (lambda z, w: torch.complex(F.gelu(z.real), F.silu(z.imag)), torch.complex32),
    "parts of two precisions": (lambda z, w: torch.complex(z.real * w.real, z.imag), torch.complex64),
    "parts times 1j": (lambda z, w: z.real + 1j * z.imag.tanh(), torch.complex32),
    "real view": (lambda z, w: torch.view_as_complex(torch.view_as_real(z).sigmoid()), torch.complex32),
    "modReLU": (lambda z, w: F.softplus(z.abs() + w.real) * z.sgn(), torch.complex64),
    "polar": (lambda z, w: torch.polar(z.real.sigmoid(), z.imag) * torch.exp(1j * z.angle().cos()), torch.complex64),
    "power": (lambda z, w: ((300 * z.real) ** 2 + (300 * z.imag).square()).mean(0), torch.float32),
    "parameter": (lambda z, w: w * z + w[0], torch.complex64),
    "residual": (lambda z, w: 1 - (z + z @ w - z[0]) / 2, torch.complex32),
    "conjugates": (lambda z, w: z.conj() * z.mH * z[:, :1], torch.complex32),
    "joins": (lambda z, w: torch.cat([z, torch.stack([z[0], z[1]])]).flip(0).roll(1, 1), torch.complex32),
    "join with a parameter": (lambda z, w: torch.cat((z, w), dim=1), torch.complex64),
    "views": (lambda z, w: F.pad(z.T.reshape(4, 16)[[0, 0, 2], ::2], (1, 1)).chunk(2, 1)[0], torch.complex32),
    "overlapping views": (lambda z, w: z[:1].expand(3, 8) + z[0].unfold(0, 6, 1).sum(1, True), torch.complex64),
    "Fourier": (lambda z, w: torch.fft.ifft2(torch.fft.fft2(z) * w) + torch.fft.rfft(z.real, 14), torch.complex64),
    "reductions": (lambda z, w: (z - z.mean(0)) / z.var(0).sqrt() + z.cumsum(1), torch.complex64),
    "solve": (lambda z, w: torch.linalg.solve(z + 20 * torch.eye(8, dtype=z.dtype), w), torch.complex64),
    "einsum": (lambda z, w: torch.einsum("ij,kj->ki", z, w.conj()), torch.complex32),
    "convolution": (lambda z, w: F.conv1d(z[None], weight=w[:4, :, None], bias=w[0, :4]), torch.complex32),
    "writes": (written, torch.complex32),
    "writes to 32 bits": (written_to_32_bits, torch.complex64),
    "parts written to 32 bits": (parts_written_to_32_bits, torch.float32),
    "Argand's": (lambda z, w: z + AF.modrelu(AF.linear(z, w), w.real[0].abs()) + AF.cardioid(z), torch.complex32),
}


@each_precision
@pytest.mark.parametrize("name", CALLS)
def test_a_call_runs_in_both_passes(name, precision):
    call, dtype = CALLS[name]
    leaves = x, w = noise(8, 8, grad=True), nn.Parameter(0.1 * noise(8, 8))
    wanted = call(x @ w, w)
    with mixed(precision):
        got = call(x @ w, w)
    assert got.dtype == (dtype if precision == torch.float16 else wanted.dtype)
    cotangent = torch.randn_like(wanted) / wanted.detach().abs().mean()
    ours = [got, *torch.autograd.grad(got.to(wanted.dtype), leaves, cotangent)]
    theirs = [wanted, *torch.autograd.grad(wanted, leaves, cotangent)]
    # Each rounding costs half an epsilon at most, and no call has more than a dozen.
    assert 0 < max(map(distance, ours, theirs)) < 6 * torch.finfo(precision).eps


@each_precision
def test_real_layers_give_what_they_do_under_pytorchs_autocast(precision):
    model, x = nn.Sequential(nn.Conv1d(2, 4, 3), nn.GELU(), nn.Linear(6, 5)), torch.randn(3, 2, 8)

    def outcome(scope):
        with scope:
            y = model(x)
        return [y, *torch.autograd.grad(y.float().square().sum(), list(model.parameters()))]

    for ours, theirs in zip(outcome(mixed(precision)), outcome(torch.autocast(DEVICE.type, precision)), strict=True):
        assert ours.dtype == theirs.dtype and distance(ours, theirs) < 2 * torch.finfo(precision).eps


@each_precision
def test_a_real_recurrent_layer_takes_the_parts(precision):
    lstm, x, w = nn.LSTM(8, 4), noise(3, 2, 8), 0.3 * noise(8, 8)
    with mixed(precision):
        got = lstm((x @ w).real)[0]
    assert distance(got, lstm((x @ w).real)[0]) < 4 * torch.finfo(precision).eps


def test_a_custom_backward_may_enter_the_context():
    class Exp(torch.autograd.Function):
        @staticmethod
        def forward(ctx, z):
            ctx.save_for_backward(z)
            return z.exp()

        @staticmethod
        @mixed()
        def backward(ctx, gradient):
            return gradient * ctx.saved_tensors[0].exp().conj()

    x, w = noise(4, 4), (0.3 * noise(4, 4)).requires_grad_()
    with mixed():
        y = Exp.apply(x @ w)
    ours, theirs = (torch.autograd.grad(z, w, x)[0] for z in (y, (x @ w).exp()))
    assert distance(ours, theirs) < 6 * torch.finfo(torch.float16).eps


def test_a_modulus_keeps_its_range():
    with mixed():
        z = torch.zeros(2, 2, dtype=torch.complex64) @ noise(2, 2)
        assert_close(z / (z.abs() + 1e-12), torch.zeros(2, 2, dtype=torch.complex64))


def test_an_out_argument_and_a_view_are_written_to():
    z, out = noise(4, 4).chalf(), torch.empty(0, dtype=torch.complex32)
    wanted = z.cfloat().exp().chalf().cfloat()
    with mixed():
        assert torch.exp(z, out=out) is out
        z.T[1:].exp_()
    assert_close(out.cfloat(), wanted)
    assert_close(z.cfloat()[:, 1:], wanted[:, 1:])


class Network(nn.Module):
    def __init__(self):
        super().__init__()
        self.convolutions = nn.ModuleList(nn.Conv1d(4, 4, 3, padding=1, dtype=torch.complex64) for _ in range(3))

    def forward(self, z):
        for conv in self.convolutions:
            y = conv(z)
            z = z + torch.complex(F.relu(y.real), F.relu(y.imag))
        return z


def saved_bytes(function):
    storages = set()
    with torch.autograd.graph.saved_tensors_hooks(lambda x: storages.add(x.untyped_storage()), lambda x: x):
        function()
    return sum(storage.nbytes() for storage in storages)


@each_precision
def test_activations_are_saved_in_16_bits(precision):
    model, x = accelerate(Network()), noise(4, 4, 256, grad=True)
    last = nn.Linear(256, 4, dtype=torch.complex64)

    def forward():
        z = last(model(x)).repeat(1, 1, 64)
        return z.sgn() * z.tanh() * z

    assert saved_bytes(mixed(precision)(forward)) < 0.6 * saved_bytes(forward)


@each_precision
def test_the_32_bit_copies_are_freed_and_so_is_the_graph(precision):
    gc.disable()
    try:
        with mixed(precision):
            z = noise(8, 8) @ noise(8, 8, grad=True)
            storage = weakref.ref(z.untyped_storage())
            y = z.abs().exp()
        del z
        assert (storage() is not None) == (precision == torch.float16)
        result = weakref.ref(y.untyped_storage())
        del y
        assert storage() is None and result() is None
    finally:
        gc.enable()


def test_a_write_to_a_saved_activation_is_noticed():
    with mixed():
        z = noise(4, 4) @ noise(4, 4, grad=True)
        loss = z.abs().sum()
        z *= 2
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


@each_precision
@pytest.mark.parametrize("reentrant", [False, True])
@pytest.mark.parametrize("backward_inside", [False, True])
def test_a_checkpoint_recomputes_in_the_same_precision(precision, reentrant, backward_inside):
    model, x = accelerate(Network()), noise(2, 4, 16, grad=True)

    def gradients(run):
        model.zero_grad()
        with mixed(precision):
            loss = run(lambda z: (model(z) @ z.mH).tanh(), x).abs().sum()
        with mixed(precision, enabled=backward_inside):
            loss.backward()
        return [parameter.grad for parameter in model.parameters()]

    wanted = gradients(lambda function, z: function(z))
    assert_close(
        gradients(lambda function, z: checkpoint(function, z, use_reentrant=reentrant)), wanted, rtol=0, atol=0
    )


def test_scopes_nest_and_belong_to_their_thread():
    z, scope = noise(4, 4).cpu(), autocast("cpu", torch.float16)

    def dtypes():
        return {(z @ z).dtype, AF.matmul(z, z).dtype}

    narrow, wide = {torch.complex32}, {torch.complex64}
    with torch.autocast("cpu", torch.float16):
        assert dtypes() == wide
    with scope, ThreadPoolExecutor(1) as thread:
        with scope:
            assert dtypes() == narrow
        assert thread.submit(dtypes).result() == wide
        assert thread.submit(scope(dtypes)).result() == narrow
        assert (z.real @ z.imag).dtype == torch.float16
        assert (z.cdouble() @ z.cdouble()).dtype == torch.complex128
        half = z @ z
        for off in (autocast("cpu", enabled=False), torch.autocast("cpu", enabled=False)):
            with off:
                assert dtypes() == {(half @ z).dtype} == wide
        assert dtypes() == narrow
    with pytest.raises(ZeroDivisionError), scope:
        raise ZeroDivisionError
    assert dtypes() == wide and not torch.is_autocast_enabled("cpu")


@each_precision
def test_second_derivatives_and_torch_func(precision):
    x, w = noise(3, 8), 0.1 * noise(8, 8)

    def loss(w, x=x):
        return (x @ w).tanh().abs().square().sum()

    def curvature(loss):
        leaf = w.clone().requires_grad_()
        (gradient,) = torch.autograd.grad(loss(leaf), leaf, create_graph=True)
        return torch.autograd.grad(gradient.abs().square().sum(), leaf)[0]

    def per_sample(loss):
        return torch.func.vmap(torch.func.grad(loss), (None, 0))(w, x)

    for transform in (curvature, per_sample):
        assert distance(transform(mixed(precision)(loss)), transform(loss)) < 20 * torch.finfo(precision).eps


def test_the_compiler_follows_the_scope():
    torch.compiler.reset()
    x, w = noise(4, 4), noise(4, 4, grad=True)

    def function(x):
        z = AF.linear(x, w)
        z = z + checkpoint(lambda z: torch.complex(z.real.relu(), z.imag.relu()) @ w, z, use_reentrant=False)
        z *= w[0]
        return z

    def with_scope_inside(x):
        with mixed():
            return function(x)

    def outcome(function):
        y = function(x)
        return [y, *torch.autograd.grad(y.cfloat(), w, x)]

    compiled, inside = (torch.compile(f, backend="aot_eager", fullgraph=True) for f in (function, with_scope_inside))
    for precision, candidate in [*((one, mixed(one)(compiled)) for one in STORED), (torch.float16, inside)]:
        (y, gradient), wanted = outcome(candidate), outcome(mixed(precision)(function))
        assert y.dtype == STORED[precision]
        assert_close(y.cfloat(), wanted[0].cfloat())
        assert distance(gradient, wanted[1]) < 2 * torch.finfo(precision).eps
    assert_close(outcome(compiled), outcome(function))


def test_a_graph_break_leaves_the_scope_intact():
    torch.compiler.reset()

    def function(z):
        with mixed():
            y = z @ z
            torch._dynamo.graph_break()
            y = y.tanh() @ z
        return y, z @ z

    z = 0.3 * noise(4, 4)
    assert_close(torch.compile(function, backend="aot_eager")(z), function(z))
    assert (z @ z).dtype == torch.complex64


def test_bad_arguments_are_refused():
    with pytest.raises(TypeError, match=r"autocast: dtype must be .* but is torch.complex32"):
        autocast("cpu", torch.complex32)
    with pytest.raises(ValueError, match=r"autocast: device_type must be 'cpu' or 'cuda', but is 'cuda:0'"):
        autocast("cuda:0")
