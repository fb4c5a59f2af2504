"""Each route gives what PyTorch does: values, gradients, dtype, memory order, errors, and leave to write in place."""

import warnings

import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close

from argand.torch._acceleration.mode import Routing
from argand.torch._acceleration.routes import ROUTES

INF, NAN = float("inf"), float("nan")
WINDOW = torch.hann_window(64)


def c(*shape):
    return torch.randn(*shape, dtype=torch.cfloat)


def r(*shape):
    return torch.randn(*shape)


def last(x):
    return x.contiguous(memory_format=torch.channels_last)


def with_value(x, value):
    x.view(-1)[::7] = value
    return x


def image():
    return c(4, 4, 64, 64)


def large_image():
    return c(8, 4, 64, 64)


def matrices():
    return c(4, 256, 4, 4) + 12 * torch.eye(4)


def spectra():
    return c(2, 33, 70)


UNARY = ("exp", "log", "log10", "log1p", "sqrt", "sin", "cos", "tanh", "sigmoid", "abs", "angle", "sgn")
FFTS = [kind + axes for kind in ("fft", "ifft", "rfft", "irfft") for axes in ("", "2", "n")]


def fft_case(name):
    shape = (34, 34, 34 if name[-1] in "2n" else 68)
    if name.startswith("irfft"):
        return getattr(torch.fft, name), lambda: [c(*shape[:2], shape[2] // 2 + 1)]
    return getattr(torch.fft, name), lambda: [(r if name.startswith("rfft") else c)(*shape)]


# Each case is a function and the maker of its operands.
TAKEN = {
    **{name: (getattr(torch, name), lambda: [0.3 * image()]) for name in UNARY},
    **{name: fft_case(name) for name in FFTS},
    "conv1d": (lambda *x: F.conv1d(*x, padding="same", dilation=2), lambda: [c(2, 3, 9), c(4, 3, 3), c(4)]),
    "conv1d unbatched": (lambda x, w: F.conv1d(input=x, weight=w, stride=[2]), lambda: [c(3, 9), c(4, 3, 3)]),
    "conv2d": (lambda x, w: F.conv2d(x, w, None, (2, 1), 1, 1, 2), lambda: [c(2, 4, 7, 6), c(6, 2, 3, 2)]),
    "conv2d channels-last": (F.conv2d, lambda: [last(c(2, 4, 7, 6)), c(6, 4, 3, 2)]),
    "conv2d padded unevenly": (lambda *x: F.conv2d(*x, padding="same"), lambda: [c(2, 4, 7, 6), c(6, 4, 3, 2)]),
    "conv1d of conjugates": (lambda x, w: F.conv1d(x.conj(), w.conj()), lambda: [c(2, 3, 9), c(4, 3, 3)]),
    "transposed conjugates": (lambda x, w: F.conv_transpose1d(x.conj(), w.conj()), lambda: [c(2, 3, 5), c(3, 4, 3)]),
    "conv3d": (F.conv3d, lambda: [c(1, 2, 4, 4, 4), c(3, 2, 2, 2, 2)]),
    "conv_transpose1d": (lambda *x: F.conv_transpose1d(*x, 2, 1, 1), lambda: [c(2, 3, 5), c(3, 4, 3), c(4)]),
    "conv_transpose2d": (lambda *x: F.conv_transpose2d(*x, groups=2), lambda: [c(2, 4, 3, 3), c(4, 3, 2, 2)]),
    "conv_transpose3d": (F.conv_transpose3d, lambda: [c(1, 2, 3, 3, 3), c(2, 3, 2, 2, 2)]),
    "linear": (F.linear, lambda: [c(128, 4, 128).transpose(0, 1), c(128, 128), c(128)]),
    "@": (lambda a, b: a @ b.mH, lambda: [c(4, 256, 4, 4), c(256, 4, 4)]),
    "mm": (lambda a, b: a.mm(mat2=b), lambda: [c(128, 512).T, c(128, 128)]),
    "bmm": (torch.bmm, lambda: [c(1024, 4, 4), c(1024, 4, 4)]),
    "einsum": (lambda x, w: torch.einsum("bixy,ioxy->boxy", x[..., :8], w), lambda: [c(4, 16, 8, 9), c(16, 16, 8, 8)]),
    "einsum of a list": (lambda *x: torch.einsum("io..., bi... -> bo...", x), lambda: [c(32, 32, 64), c(1, 32, 64)]),
    "einsum that broadcasts": (lambda *x: torch.einsum("bcf,bctf->bft", *x), lambda: [c(1, 4, 256), c(4, 4, 16, 256)]),
    "rfft2 channels-last": (lambda x: torch.fft.rfft2(x, norm="ortho"), lambda: [last(r(4, 8, 34, 34))]),
    "rfft padded": (lambda x: torch.fft.rfft(x, n=128, dim=1), lambda: [r(16, 64, 64)]),
    "irfft2 inner": (lambda x: torch.fft.irfft2(x, s=(34, 17), dim=(1, 2)), lambda: [c(4, 34, 9, 16)]),
    "ifft2 inner": (lambda x: torch.fft.ifft2(x, dim=(0, 2), norm="forward"), lambda: [c(34, 32, 34)]),
    "irfftn cropped": (lambda x: torch.fft.irfftn(x, s=(34, 32)), lambda: [c(32, 40, 20)]),
    "fft of real values": (torch.fft.fft, lambda: [r(40000)]),
    "stft": (lambda x: torch.stft(x, 64, window=WINDOW, return_complex=True), lambda: [r(2, 4096)]),
    "stft of one": (lambda x: x.stft(80, 20, 64, WINDOW, False, "constant", True, False, True), lambda: [r(9000)]),
    "istft": (lambda x: torch.istft(x, 64, window=WINDOW), lambda: [spectra()]),
    "istft of one": (lambda x: x.istft(64, 8, 64, WINDOW, normalized=True, length=999), lambda: [c(128, 33).T]),
    "inv": (torch.linalg.inv, lambda: [matrices()]),
    "inverse": (lambda x: x.mT.inverse(), lambda: [matrices()]),
    "solve": (torch.linalg.solve, lambda: [matrices(), c(4, 256, 4, 3)]),
    "solve for vectors": (torch.linalg.solve, lambda: [matrices(), c(4, 256, 4)]),
    "abs()": (abs, lambda: [last(with_value(image(), 0))]),
    "angle of a view": (lambda x: x.conj().mT[::2].angle(), lambda: [with_value(image(), complex(-0.0, -0.0))]),
    "sgn expanded": (lambda x: x.mT.expand(4, 4, 64, 64).sgn(), lambda: [with_value(c(4, 64, 64), 0)]),
    "abs in double precision": (torch.abs, lambda: [image().cdouble()]),
    "/": (lambda a, b: a / b, lambda: [last(large_image()), large_image() + 6]),
    "/ by reals": (lambda a, b: a / b, lambda: [last(large_image()), r(8, 1, 64, 64) + 6]),
    "**": (lambda x: x**0.3, lambda: [c(128, 64) + 5]),
    "pow": (lambda x, p: x.pow(p), lambda: [c(64, 1), torch.rand(64, 128)]),
    "polar": (torch.polar, lambda: [with_value(torch.rand(64, 4096), 0), r(64, 4096)]),
}
LEFT = {
    "small": (torch.exp, lambda: [c(8)]),
    "real": (lambda x: torch.tanh(x @ x) / x, lambda: [r(256, 256)]),
    "a real convolution": (lambda *x: F.conv1d(*x, stride=16), lambda: [r(2, 1, 256), r(4, 1, 32)]),
    "a filter bank": (lambda *x: F.conv1d(*x, stride=128), lambda: [c(1, 1, 512), c(128, 1, 256)]),
    "its transpose": (lambda *x: F.conv_transpose1d(*x, stride=128), lambda: [c(1, 128, 3), c(128, 1, 256)]),
    "a constant divisor": (lambda x: x / (x.detach().real + 9), lambda: [large_image()]),
    "a square": (lambda x: x**2, lambda: [image()]),
    "a large prime": (torch.fft.fft, lambda: [c(256, 257)]),
    "two precisions": (torch.div, lambda: [large_image(), r(8, 4, 64, 64).double() + 6]),
    "NumPy's keyword": (lambda x: torch.abs(x=x), lambda: [image()]),
    "an infinity": (torch.exp, lambda: [with_value(image(), complex(INF, INF))]),
    "NaN": (torch.tanh, lambda: [with_value(image(), complex(0, NAN))]),
    "a pole": (lambda a, b: torch.where(b != 0, a / b, 0), lambda: [large_image(), with_value(large_image(), 0)]),
    "the logarithm of 0": (torch.log, lambda: [with_value(image(), 0)]),
    "the root of 0": (lambda x: x.sqrt() * 0, lambda: [with_value(image(), 0)]),
    "a power of 0": (lambda x: x**0.3 * 0, lambda: [with_value(image(), 0)]),
    "a negative modulus": (torch.polar, lambda: [r(64, 4096), r(64, 4096)]),
    "a bias that broadcasts": (F.linear, lambda: [c(512, 128), c(128, 128), c(1, 128)]),
}
INVALID = {
    "real weights": lambda: F.conv1d(c(2, 3, 9), r(4, 3, 3)),
    "channels": lambda: F.conv1d(c(2, 3, 9), c(4, 2, 3)),
    "a long kernel": lambda: F.conv1d(c(2, 3, 2), c(4, 3, 3)),
    "causal": lambda: F.conv1d(c(2, 3, 9), c(4, 3, 3), padding="causal"),
    "same with a stride": lambda: F.conv1d(c(2, 3, 9), c(4, 3, 3), stride=2, padding="same"),
    "negative padding": lambda: F.conv1d(c(2, 3, 9), c(4, 3, 3), padding=-1),
    "output padding": lambda: F.conv_transpose1d(c(2, 3, 9), c(3, 3, 3), output_padding=1),
    "depths": lambda: c(512, 128) @ c(129, 128),
    "two precisions": lambda: c(512, 128) @ c(128, 128).cdouble(),
    "bmm that broadcasts": lambda: torch.bmm(c(1024, 4, 4), c(1, 4, 4)),
    "an unknown label": lambda: torch.einsum("bix,iox->boxz", c(4, 16, 64), c(16, 16, 64)),
    "norm": lambda: torch.fft.fft2(c(34, 34, 34), norm="unit"),
    "a dimension twice": lambda: torch.fft.fft2(c(34, 34, 34), dim=(1, 1)),
    "rfft of complex values": lambda: torch.fft.rfft2(c(34, 34, 34)),
    "a short window": lambda: torch.stft(r(8192).requires_grad_(), 128, window=WINDOW, return_complex=True),
    "no return_complex": lambda: torch.stft(r(8192).requires_grad_(), 64, window=WINDOW),
    "gaps between windows": lambda: torch.istft(spectra(), 64, 64, window=WINDOW),
    "one frame": lambda: torch.istft(c(200, 33, 1), 64, window=WINDOW),
    "singular": lambda: torch.linalg.inv(0 * matrices()),
    "rounding": lambda: torch.div(image(), image(), rounding_mode="floor"),
    "shapes": lambda: large_image() / c(2**17).requires_grad_(),
}


def routed(function, *operands, accuracy=None):
    """The result, and whether a route gave it."""
    with Routing(accuracy, is_traced=False) as mode:
        return function(*operands), mode.has_gained


def assert_near(found, wanted):
    scale = max(wanted.detach().abs().nan_to_num(0, 0).max().item(), 1)
    assert_close(found, wanted, rtol=0, atol=2e-5 * scale, equal_nan=True)


def strides(x):
    return [stride for size, stride in zip(x.shape, x.stride(), strict=True) if size > 1]


def compare(function, operands, *, is_taken):
    operands = [x.requires_grad_() for x in operands]
    wanted, (found, has_gained) = function(*operands), routed(function, *operands)
    assert has_gained == is_taken
    assert_near(found, wanted)
    assert found.is_contiguous() if wanted.is_contiguous() else strides(found) == strides(wanted)
    assert wanted._is_view() or not found._is_view()
    cotangent = torch.randn_like(wanted)
    for pair in zip(*(torch.autograd.grad(y, operands, cotangent) for y in (found, wanted)), strict=True):
        assert_near(*pair)


@pytest.mark.parametrize("name", TAKEN)
def test_a_route_gives_what_pytorch_does(name):
    function, make = TAKEN[name]
    compare(function, make(), is_taken=True)


def test_every_route_has_a_case():
    assert {route.name for route in ROUTES.values()} - set(TAKEN) == {"matmul", "div"}  # which go by their operators


@pytest.mark.parametrize("name", LEFT)
def test_pytorch_keeps_a_call_that_would_differ_or_be_slower(name):
    function, make = LEFT[name]
    compare(function, make(), is_taken=False)


@pytest.mark.parametrize("name", INVALID)
def test_an_invalid_call_raises_pytorchs_error(name):
    with pytest.raises(Exception) as wanted:
        INVALID[name]()
    with pytest.raises(wanted.type) as found:
        routed(INVALID[name])
    assert str(found.value) == str(wanted.value)


@pytest.mark.parametrize("name", TAKEN)
def test_a_tensor_may_be_overwritten_wherever_pytorch_allows_it(name):
    function, make = TAKEN[name]
    leaves = [x.requires_grad_() for x in make()]

    def survives(call, victim):
        operands = [x.clone() for x in leaves]
        result = call(*operands)
        [*operands, result][victim].mul_(2)
        try:
            result.backward(torch.ones_like(result))
        except RuntimeError as error:
            assert "inplace operation" in str(error)
            return False
        return True

    for victim in range(len(leaves) + 1):
        assert survives(lambda *x: routed(function, *x)[0], victim) or not survives(function, victim), victim


@pytest.mark.parametrize("name", ["abs()", "angle of a view", "sgn expanded", "polar", "/", "exp", "einsum", "istft"])
def test_second_derivatives_are_pytorchs(name):
    function, make = TAKEN[name]
    operands = [x.requires_grad_() for x in make()]
    operands[0].data[(operands[0].abs() < 0.1)] = 0  # Near 0, rounding would be magnified.
    found, wanted = routed(function, *operands)[0], function(*operands)
    cotangent, direction = torch.randn_like(wanted).requires_grad_(), torch.randn_like(operands[0])
    results = []
    for y in (found, wanted):
        (gradient,) = torch.autograd.grad(y, operands[0], cotangent, create_graph=True)
        results.append(torch.autograd.grad(gradient, [*operands, cotangent], direction, materialize_grads=True))
    for pair in zip(*results, strict=True):
        assert_near(pair[0][pair[1].isfinite()], pair[1][pair[1].isfinite()])


def test_an_optimizer_may_step_before_the_gradient_of_an_exponential():
    parameter = torch.nn.Parameter(0.3 * image())
    result, has_gained = routed(torch.exp, parameter)
    with torch.no_grad():
        parameter.add_(1)
    result.backward(torch.ones_like(result))
    assert has_gained
    assert_near(parameter.grad, result.conj())


def test_out_is_written():
    x, out = image(), image()
    result, has_gained = routed(lambda: torch.exp(x, out=out))
    assert result is out and not has_gained
    assert torch.equal(out, x.exp())


def test_the_phases_of_real_bins_do_not_jump():
    x = with_value(r(2, 4096), 0).requires_grad_()
    x.data[1] = 0
    stft = TAKEN["stft"][0]
    assert_close(routed(stft, x)[0][:, [0, -1]].angle(), stft(x)[:, [0, -1]].angle())


@pytest.mark.parametrize("name", ["rfft2", "stft", "istft", "conv2d", "linear", "einsum", "abs", "polar"])
def test_autocast_changes_what_it_does_in_pytorch(name):
    function, make = TAKEN[name]
    operands = [x.requires_grad_() for x in make()]
    with torch.autocast("cpu"):
        assert_near(routed(function, *operands)[0], function(*operands))


@pytest.mark.parametrize("function", [torch.fft.fft2, torch.exp, torch.angle, lambda x: x @ x])
def test_complex32_works_on_the_cpu(function):
    with warnings.catch_warnings(action="ignore"):  # PyTorch calls the dtype experimental.
        x = c(4, 4).chalf()
    found, wanted = routed(function, x)[0], function(x.cfloat())
    assert found.element_size() == wanted.element_size() // 2
    assert_close(found.to(wanted.dtype), wanted, rtol=2e-3, atol=2e-3)


def test_elementwise_accuracy_rules_out_the_3m_method():
    function, make = TAKEN["mm"]
    assert not routed(function, *make(), accuracy="elementwise")[1]
