"""The adapters of neuraloperator, against the package itself."""

from functools import partial
from unittest.mock import patch

import pytest
from torch import nn
from torch.testing import assert_close

from argand.torch import accelerate, functional
from packages import package

from .comparing import adapted, assert_same_layer, assert_same_model, with_zeros

FNO = package("neuralop.models").FNO
SpectralConv = package("neuralop.layers.spectral_convolution").SpectralConv
ChannelMLP = package("neuralop.layers.channel_mlp").ChannelMLP
ComplexValued = package("neuralop.layers.complex").ComplexValued
FNOBlocks = package("neuralop.layers.fno_block").FNOBlocks
skips = package("neuralop.layers.skip_connections")


def fields(*grid, is_complex=False):
    z = with_zeros(2, 3, *grid)
    return z if is_complex else z.real.contiguous()


@pytest.mark.parametrize("complex_data", [False, True])
@pytest.mark.parametrize(
    ("modes", "grid", "output_shape"),
    [
        ((4,), (9,), None),
        ((12,), (6,), None),
        ((5,), (8,), (3,)),
        ((4, 4), (8, 7), None),
        ((5, 6), (7, 8), None),
        ((9, 9), (4, 4), None),
        ((8, 7), (5, 1), None),
        ((4, 6), (6, 6), (9, 10)),
        ((5, 8), (7, 8), (5, 4)),
        ((3, 4, 2), (4, 6, 5), None),
        ((2, 2, 2, 2), (4, 3, 2, 4), None),
    ],
    ids=str,
)
def test_spectral_conv(modes, grid, output_shape, complex_data, monkeypatch):
    # Tensors as small as these would get PyTorch's transforms, which the probe tries.
    monkeypatch.setattr("argand.torch.adapters._neuraloperator.modes.LEAST_FOR_CHEAP", 0)
    layer = SpectralConv(3, 2, modes, complex_data=complex_data)
    assert_same_layer(layer, fields(*grid, is_complex=complex_data), output_shape=output_shape)


@pytest.mark.parametrize(
    "options",
    [
        {"separable": True},
        {"bias": False, "fft_norm": "ortho", "resolution_scaling_factor": [1.5, 0.5]},
        {"max_n_modes": (7, 6)},
        {"factorization": "tucker", "implementation": "factorized"},
        {"factorization": "tucker", "implementation": "factorized", "separable": True},
        {"factorization": "cp", "implementation": "factorized"},
        {"factorization": "tt", "implementation": "factorized"},
        {"factorization": "cp", "implementation": "reconstructed"},
    ],
    ids=lambda options: "-".join(map(str, options.values())),
)
def test_spectral_conv_options_and_fewer_modes(options):
    layer = SpectralConv(3, 3, (6, 6), **options)
    assert_same_layer(layer, fields(8, 8))
    assert_same_layer(layer, fields(4, 4)[:1])
    layer.n_modes = (3, 2)
    assert_same_layer(layer, fields(8, 8))


def test_what_would_differ_is_declined():
    layer, x = SpectralConv(3, 3, (4, 4)), fields(8, 8)
    for other in (x.double(), x.cfloat(), x[:, :2], x[0], x[:0]):
        assert adapted(layer, other) is NotImplemented
    layer.n_modes = (6, 6)
    assert adapted(layer, x) is NotImplemented
    assert adapted(SpectralConv(3, 3, (4, 4), fno_block_precision="mixed"), x) is NotImplemented


POINTWISE = {
    "MLP": partial(ChannelMLP, 3, 2, 5, n_layers=3),
    "MLP with dropout": partial(ChannelMLP, 3, non_linearity=nn.PReLU(3), dropout=0.3),
    "skip": partial(skips.Flattened1dConv, 3, 2, 1),
    "skip with bias": partial(skips.Flattened1dConv, 3, 2, 1, bias=True),
}


@pytest.mark.parametrize("name", POINTWISE)
def test_pointwise_layer(name):
    assert_same_layer(POINTWISE[name](), fields(4, 5))
    assert_same_layer(POINTWISE[name](), fields(1))


def test_a_pair_gets_the_accuracy_that_was_asked_for():
    plain, z = ComplexValued(skips.Flattened1dConv(3, 2, 1)), fields(4, 5, is_complex=True)
    wanted, fast = plain(z), accelerate(plain, accuracy="elementwise")
    with patch.object(functional, "conv1d", wraps=functional.conv1d) as conv1d:
        assert_close(fast(z), wanted)
    assert conv1d.call_args.kwargs["accuracy"] == "elementwise"


def test_wide_pointwise_layers():
    x = with_zeros(2, 32, 16, 32).real.contiguous()
    assert_same_layer(ChannelMLP(32, 33), x)
    assert_same_layer(skips.Flattened1dConv(32, 33, 1), x)


@pytest.mark.parametrize(
    "make", [*POINTWISE.values(), partial(skips.SoftGating, 3, bias=True), partial(nn.Conv2d, 3, 2, 3)]
)
def test_complex_valued(make):
    assert_same_layer(ComplexValued(make()), fields(4, 5, is_complex=True))


@pytest.mark.parametrize(
    "options",
    [
        {"norm": "batch_norm", "stabilizer": "tanh"},
        {"norm": "group_norm", "preactivation": True, "fno_skip": None, "channel_mlp_skip": "linear"},
        {"use_channel_mlp": False, "resolution_scaling_factor": [1.5, 0.5]},
        {"complex_data": True, "stabilizer": "tanh", "channel_mlp_skip": None},
    ],
    ids=lambda options: "-".join(options),
)
@pytest.mark.parametrize("index", [0, 1])
def test_blocks(options, index):
    x = fields(6, 6, is_complex="complex_data" in options)
    assert_same_layer(FNOBlocks(3, 3, (4, 4), n_layers=2, **options), x, index=index)


def test_a_padded_complex_model_with_factorized_weights():
    model = FNO((4, 4), 3, 1, 4, n_layers=1, complex_data=True, domain_padding=0.2, factorization="tucker")
    assert_same_model(model, fields(6, 7, is_complex=True))
