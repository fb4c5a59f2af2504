"""Bad calls raise Python's own exceptions, and leave the package usable."""

import pytest
import torch
from torch.testing import assert_close

import argand.torch.functional as AF

pytestmark = pytest.mark.filterwarnings("ignore:.*Complex.*experimental")


X = torch.ones(2, 3, 8, dtype=torch.complex64)
LEARNT = torch.tensor(2.0, requires_grad=True)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: AF.conv1d(X, X[:, :2]), ValueError, "conv1d: the input has 3 channels"),
        (lambda: AF.conv1d(X, X, padding="full"), ValueError, "conv1d: .*'valid', 'same', 'causal', but is 'full'"),
        (lambda: AF.conv1d(X, X, padding=[(1, 2, 3)]), ValueError, "conv1d: an asymmetric padding"),
        (lambda: AF.conv1d(X, X, stride=1.5), TypeError, "conv1d"),
        (lambda: AF.conv1d(X, X, padding=None), TypeError, "conv1d: padding must be a name, .* None"),
        (lambda: AF.conv1d(X, X, padding=[(1, 2.0)]), TypeError, r"conv1d: padding .*2\.0"),
        (lambda: AF.conv1d(X, X, stride="1"), TypeError, "conv1d: stride must be an integer or a sequence"),
        (lambda: AF.conv1d(X, X, stride=[1] * 13), ValueError, "conv1d: stride .*at most 12 entries, but has 13"),
        (lambda: AF.conv1d(X, X, padding=[1] * 13), ValueError, "conv1d: padding .*at most 12 entries, but has 13"),
        (lambda: AF.conv1d(X, X, stride=torch.tensor(1.5)), TypeError, "conv1d: stride must be an integer"),
        (lambda: AF.conv1d(X, X, 1.0), TypeError, "conv1d: bias must be a tensor, but is a number"),
        (lambda: AF.elu(X.real, LEARNT), TypeError, "elu: alpha must be a real number, .*requires_grad=True"),
        (lambda: AF.scaled_dot_product_attention(X, X, X, scale=LEARNT), TypeError, "attention: scale must be a real"),
        (lambda: AF.interpolate(X, scale_factor=LEARNT), TypeError, "interpolate: scale_factor must be a real"),
        (lambda: AF.mse_loss(X, X, reduction=None), TypeError, "mse_loss: reduction must be a string"),
        (lambda: AF.fft(X, norm="none"), ValueError, "fft: the norm must be one of .*, but is 'none'"),
        (
            lambda: AF.index_add(X, 0, torch.tensor([0, 1]), X, alpha=X[0, 0, 0]),
            TypeError,
            "index_add: alpha must be a",
        ),
        (lambda: AF.conv1d(X, None), ValueError, "conv1d: a tensor is undefined"),
        (lambda: AF.index_select(X, 0, torch.tensor([2])), ValueError, "index_select: .*2"),
        (lambda: AF.add(X, 2**70), ValueError, "add: .*64 bits"),
        (lambda: AF.exp(torch.ones([1] * 13)), ValueError, "exp: .*12 dimensions"),
        (lambda: AF.exp(torch.frombuffer(bytearray(9), dtype=torch.float32, offset=1)), ValueError, "exp: .*aligned"),
        (lambda: AF.dropout(X, 1.5, training=False), ValueError, r"dropout: .*\[0, 1\]"),
        (lambda: AF.fftn(X, dim=()), ValueError, "fftn: .*empty"),
        (lambda: AF.mel_spectrogram(X, n_fft=4, fbanks=torch.ones(9, 128)), ValueError, r"filter bank .*\[9, 128\]"),
        (lambda: AF.gru(X, None, [X], False, 1, 0, False, False, False), ValueError, "gru: .*need 2 parameters"),
        (lambda: AF.avg_pool2d(X, 2, divisor_override=0), ValueError, "avg_pool2d: divisor_override"),
        (lambda: AF.avg_pool2d(X.real.long(), 2, divisor_override=1), TypeError, "avg_pool2d: .*int64"),
        (lambda: AF.interpolate(X, mode="area"), ValueError, "interpolate: 'area' needs"),
        (lambda: AF.interpolate(X, None, (1, 2), "area"), ValueError, r"interpolate: scale_factor .*\(1, 2\)"),
        (lambda: AF.interpolate(X, None, -1.0, "area"), ValueError, "interpolate: .*positive"),
        (lambda: AF.interpolate(X, 4, recompute_scale_factor=True), ValueError, "interpolate: recompute"),
        (lambda: AF.mse_loss(X, X, weight=X.real[0]), ValueError, r"mse_loss: the weight .*\[3, 8\]"),
        (lambda: AF.l1_loss(X, X, weight=X), TypeError, "l1_loss: the weight .*complex64"),
        (lambda: AF.l1_loss(X, X, reduction="all", weight=X.real), ValueError, "l1_loss: .*'all'"),
        (lambda: AF.index_select(X, 0, torch.tensor([True, False])), TypeError, "index_select: .*mask is no index"),
        (lambda: AF.cross_entropy(X.real[0], X.real[0, :, 0] > 0), TypeError, "cross_entropy: .*mask is no index"),
        (lambda: AF.argmax(X, True), TypeError, "bool"),
        (lambda: AF.fft(X, True), TypeError, "bool"),
        (lambda: AF.softmax(X.real, True), TypeError, "bool"),
        (lambda: AF.sum(X, (0, True)), TypeError, "sum"),
        (lambda: AF.relu(X), TypeError, "relu: not defined for complex"),
        (lambda: AF.exp(2.0), TypeError, "exp: input must be a tensor"),
        (lambda: AF.exp(X.numpy()), TypeError, "exp: .*ndarray"),
        (lambda: AF.exp(torch.ones(2, dtype=torch.uint32)), TypeError, "exp: .*uint32"),
        (lambda: AF.conv1d(X.to("meta"), X[:, :2].to("meta")), ValueError, "conv1d: the input has 3 channels"),
        (lambda: AF.exp(X.to_sparse()), TypeError, "exp: .*sparse"),
        (lambda: torch.vmap(AF.inv)(X[0, :, :3]), ValueError, r"inv: .*\[3\]"),
        (lambda: AF.sum(X, dtype=torch.float32), TypeError, "sum: .*imaginary"),
        (lambda: AF.exp(torch.ones(1).expand(1 << 50)), MemoryError, "bytes"),
        (lambda: AF.div(X, X, rounding_mode="floor"), NotImplementedError, "div: .*rounding_mode"),
    ],
)
def test_errors(call, error, message):
    with pytest.raises(error, match=message):
        call()
    assert_close(AF.exp(X), X.exp())


@pytest.mark.parametrize(("function", "sign"), [(AF.add, 1), (AF.sub, -1)])
@pytest.mark.parametrize("value", [1.0, 2.0])
def test_a_tensor_for_alpha_gets_its_gradient_whatever_its_value(function, sign, value):
    x, alpha = torch.tensor([1.0, 2.0], requires_grad=True), torch.tensor(value, requires_grad=True)
    function(x, x, alpha=alpha).sum().backward()
    assert_close(alpha.grad, torch.tensor(3.0 * sign))


def test_a_tensor_without_a_gradient_stands_for_a_number():
    assert_close(AF.leaky_relu(-X.real, LEARNT.detach()), -2 * X.real)
