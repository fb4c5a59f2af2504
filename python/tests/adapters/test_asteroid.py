"""The adapters of asteroid, against the package itself."""

from functools import partial

import pytest
import torch
from torch import nn

from packages import package

from .comparing import adapted, assert_same_layer, assert_same_model, channels_last, with_zeros

complex_nn, models = package("asteroid.complex_nn"), package("asteroid.models")
norms, activations = package("asteroid.masknn.norms"), package("asteroid.masknn.activations")
recurrent, convolutional = package("asteroid.masknn.recurrent"), package("asteroid.masknn.convolutional")
banks = package("asteroid_filterbanks")
OnReIm, Wrapper = complex_nn.OnReIm, complex_nn.ComplexMultiplicationWrapper

COMPLEX_LAYERS = {
    "convolution": (partial(complex_nn.ComplexConv2d, 3, 2, (3, 2), (2, 1), 1), (2, 3, 5, 4)),
    "transposed": (partial(complex_nn.ComplexConvTranspose2d, 3, 2, (3, 2), (2, 1), 1, (1, 0)), (2, 3, 5, 4)),
    "linear": (partial(Wrapper, nn.Linear, 4, 3), (2, 3, 4)),
    "LSTM": (partial(Wrapper, recurrent.SingleRNN, "LSTM", 4, 3, bidirectional=True), (2, 3, 4)),
    "RNN": (partial(Wrapper, recurrent.SingleRNN, "RNN", 4, 3), (2, 3, 4)),
    "batch norm": (partial(OnReIm, norms.BatchNorm, 3, eps=0.1, momentum=0.3), (2, 3, 5, 4)),
    "bare batch norm": (partial(OnReIm, nn.BatchNorm1d, 3, affine=False, track_running_stats=False), (6, 3)),
    "PReLU for each channel": (partial(OnReIm, nn.PReLU, 3), (2, 3, 4)),
    "encoder block": (partial(convolutional.DCUNetComplexEncoderBlock, 3, 2, 3, 2, 1, "gLN", "prelu"), (2, 3, 5, 4)),
    "decoder block": (partial(convolutional.DCUNetComplexDecoderBlock, 3, 2, 3, 2, 1), (2, 3, 5, 4)),
}
for name in ("relu", "leaky_relu", "prelu", "gelu", "swish", "sigmoid", "tanh"):
    COMPLEX_LAYERS[name] = (activations.get_complex(name), (2, 3, 4))

REAL_LAYERS = {
    "gLN": (partial(norms.GlobLN, 3), (2, 3, 4, 2)),
    "fgLN": (partial(norms.FeatsGlobLN, 3), (2, 3, 5)),
    "cLN": (partial(norms.ChanLN, 3), (2, 3, 5)),
    "LSTM": (partial(recurrent.SingleRNN, "LSTM", 4, 3, n_layers=2, bidirectional=True), (2, 3, 4)),
    "GRU": (partial(recurrent.SingleRNN, "GRU", 4, 3), (2, 3, 4)),
    "block": (partial(convolutional.Conv1DBlock, 3, 4, 2, 3, 2, 2), (2, 3, 7)),
    "causal block": (partial(convolutional.Conv1DBlock, 3, 4, 0, 3, 2, 1, "cgLN", causal=True), (2, 3, 7)),
    "decoder": (lambda: banks.Decoder(banks.FreeFB(4, 6, stride=2), padding=3), (2, 4, 5)),
    "decoder of sources": (lambda: banks.Decoder(banks.STFTFB(4, 4, stride=5)), (2, 3, 6, 5)),
}


@pytest.mark.parametrize("name", COMPLEX_LAYERS)
def test_complex_layer(name):
    make, shape = COMPLEX_LAYERS[name]
    z = with_zeros(*shape)
    assert_same_layer(make(), channels_last(z) if "batch norm" in name else z)


@pytest.mark.parametrize("name", REAL_LAYERS)
def test_real_layer(name):
    make, shape = REAL_LAYERS[name]
    assert_same_layer(make(), with_zeros(*shape).real.contiguous())


def test_options_of_a_call():
    assert_same_layer(norms.GlobLN(3), torch.randn(2, 3, 5), EPS=0.5)
    assert_same_layer(banks.Decoder(banks.FreeFB(4, 6)), torch.randn(2, 4, 5), length=7)


def test_what_would_differ_is_declined():
    z = channels_last(with_zeros(2, 3, 4))
    unlike = OnReIm(nn.BatchNorm1d, 3)
    unlike.im_module.eps = 0.1
    for layer in (unlike, OnReIm(nn.BatchNorm1d, 3, momentum=None), OnReIm(nn.ReLU, inplace=True)):
        assert adapted(layer, z) is NotImplemented
    assert adapted(OnReIm(nn.BatchNorm1d, 3), z[:1, :, :1]) is NotImplemented
    dropping = recurrent.SingleRNN("LSTM", 4, 3, n_layers=2, dropout=0.5)
    assert adapted(dropping, z.real) is NotImplemented
    assert adapted(dropping.eval(), z.real) is not NotImplemented


def test_dccrnet(monkeypatch):
    # The package gives a NumPy integer as a size, which PyTorch's LSTM refuses.
    middle = recurrent.DCCRMaskNetRNN
    monkeypatch.setattr(recurrent, "DCCRMaskNetRNN", lambda size: middle(int(size), hid_size=4, n_layers=1))
    model = models.DCCRNet("mini", stft_n_filters=16, stft_kernel_size=16, stft_stride=8)
    assert_same_model(model, torch.randn(2, 80))


def test_conv_tasnet():
    sizes = {"n_blocks": 1, "n_repeats": 1, "bn_chan": 4, "hid_chan": 6, "skip_chan": 4, "n_filters": 8}
    assert_same_model(models.ConvTasNet(2, **sizes), torch.randn(2, 80))
