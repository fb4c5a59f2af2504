"""The adapters of torchcvnn, against the package."""

from unittest.mock import patch

import pytest
import torch
from torch import nn

from argand.torch import functional
from packages import package

from .comparing import accelerated, adapted, assert_same_layer, assert_same_model, assert_traces, with_zeros

cvnn = package("torchcvnn.nn")
Split = package("torchcvnn.nn.modules.activation").IndependentRealImag

IMAGES = (3, 4, 7, 6)


def _modrelu(bias):
    layer = cvnn.modReLU()
    layer.b.data.fill_(bias)
    return layer


_ACTIVATIONS = ["CReLU", "CPReLU", "CELU", "CCELU", "CGELU", "CSigmoid", "CTanh"]
_ACTIVATIONS += ["zReLU", "zLeakyReLU", "Mod", "modReLU", "Cardioid"]
LAYERS = {name: (getattr(cvnn, name), IMAGES) for name in _ACTIVATIONS} | {
    "modReLU that cuts": (lambda: _modrelu(-0.7), (9,)),
    "CPReLU of a vector": (cvnn.CPReLU, (9,)),
    "split LeakyReLU": (lambda: Split(lambda: nn.LeakyReLU(0.3)), IMAGES),
    "split SiLU": (lambda: Split(nn.SiLU), IMAGES),
    "split GELU by tanh": (lambda: Split(lambda: nn.GELU("tanh")), IMAGES),
    "BatchNorm1d": (lambda: cvnn.BatchNorm1d(4, eps=0.1, momentum=0.3), (5, 4)),
    "BatchNorm2d": (lambda: cvnn.BatchNorm2d(4), IMAGES),
    "BatchNorm2d without buffers": (lambda: cvnn.BatchNorm2d(4, track_running_stats=False), IMAGES),
    "LayerNorm": (lambda: cvnn.LayerNorm((7, 6), eps=0.1), IMAGES),
    "LayerNorm of half rows": (lambda: cvnn.LayerNorm(3), IMAGES),
    "RMSNorm": (lambda: cvnn.RMSNorm(6, eps=0.1), (5, 6)),
    "Dropout": (lambda: cvnn.Dropout(0.0), IMAGES),
    "Dropout2d": (lambda: cvnn.Dropout2d(0.4), IMAGES),
    "MaxPool2d": (lambda: cvnn.MaxPool2d(2), IMAGES),
    "MaxPool2d with options": (lambda: cvnn.MaxPool2d((3, 2), 2, 1, (1, 2), True, True), IMAGES[1:]),
    "AvgPool2d": (lambda: cvnn.AvgPool2d(2, 2), IMAGES),
    "AvgPool2d with options": (lambda: cvnn.AvgPool2d(3, 2, 1, True, False), IMAGES[1:]),
    "AvgPool2d with a divisor": (lambda: cvnn.AvgPool2d(3, 2, 1, True, divisor_override=5), IMAGES),
    "AdaptiveAvgPool2d": (lambda: cvnn.AdaptiveAvgPool2d((3, None)), IMAGES),
    "Upsample": (lambda: cvnn.Upsample(scale_factor=2), IMAGES),
    "Upsample to a size": (lambda: cvnn.Upsample(size=(10, 5)), IMAGES),
    "Upsample bilinear": (lambda: cvnn.Upsample(scale_factor=1.5, mode="bilinear", align_corners=True), IMAGES),
    "Upsample bicubic": (lambda: cvnn.Upsample(size=9, mode="bicubic"), IMAGES),
    "ConvTranspose2d": (lambda: cvnn.ConvTranspose2d(4, 2, 3, 2, 1, 1), IMAGES),
}


@pytest.mark.parametrize("name", LAYERS)
def test_a_layer_equals_the_packages(name):
    make, shape = LAYERS[name]
    assert_same_layer(make(), with_zeros(*shape))


@pytest.mark.parametrize("name", ["modReLU", "Cardioid"])
def test_an_activation_of_the_phase_without_zeros(name):
    assert_same_layer(getattr(cvnn, name)(), torch.randn(IMAGES, dtype=torch.complex128))


@pytest.mark.parametrize("zero", [[], [0j]])
def test_what_modrelu_cuts_off_keeps_its_phase(zero):
    layer, z = _modrelu(-2.0), torch.tensor([1 + 1j, -1 + 1j, -1 - 1j, 1 - 1j, *zero])
    assert torch.equal(adapted(layer, z).angle(), layer(z).angle())


def test_autocast_does_not_round_the_real_products_of_attention():
    layer, z = cvnn.MultiheadAttention(8, 2, norm_layer=nn.Identity), with_zeros(4, 3, 8)
    with torch.autocast("cpu"):
        torch.testing.assert_close(adapted(layer, z, z, z), layer(z, z, z))


@pytest.mark.parametrize("reduction", ["mean", "sum", "none"])
def test_the_loss_equals_the_packages(reduction):
    assert_same_layer(cvnn.ComplexMSELoss(reduction=reduction), with_zeros(4, 5), with_zeros(4, 5))


@pytest.mark.parametrize(
    ("settings", "options"),
    [
        ({}, {}),
        ({"bias": False}, {"need_weights": False}),
        ({"dropout": 0.3, "norm_layer": cvnn.RMSNorm}, {"average_attn_weights": False}),
        ({"batch_first": True}, {}),
    ],
)
def test_attention_equals_the_packages(settings, options):
    shapes = [(3, length, 8) if settings.get("batch_first") else (length, 3, 8) for length in (4, 5, 5)]
    assert_same_layer(cvnn.MultiheadAttention(8, 2, **settings), *(with_zeros(*shape) for shape in shapes), **options)


def test_a_network_of_convolutions():
    model = nn.Sequential(
        *(nn.Conv2d(1, 4, 3, dtype=torch.cfloat), cvnn.BatchNorm2d(4), cvnn.CTanh(), cvnn.AvgPool2d(2, 2)),
        *(cvnn.Dropout2d(), _modrelu(0.3), cvnn.Upsample(scale_factor=2), cvnn.ConvTranspose2d(4, 2, 2)),
        *(cvnn.MaxPool2d(2), cvnn.CSigmoid(), cvnn.AdaptiveAvgPool2d(2), cvnn.Mod()),
    )
    assert_same_model(model, with_zeros(3, 1, 8, 8))


def test_transformers():
    # A copy of the package's decoder layer calls a new CReLU that is not among its children.
    declining = [cvnn.Dropout, cvnn.CReLU]
    assert_same_model(cvnn.Transformer(8, 2, 1, 1, 8), with_zeros(6, 4, 8), with_zeros(5, 4, 8), declining=declining)
    assert_same_model(cvnn.ViT(nn.Identity(), 1, 2, 8, 8, norm_layer=cvnn.RMSNorm), with_zeros(3, 5, 8))


def test_the_layers_that_look_at_values_can_be_traced():
    assert_traces(nn.Sequential(_modrelu(0.3), cvnn.BatchNorm1d(4)), with_zeros(6, 4))
    assert_traces(cvnn.Cardioid(), with_zeros(6, 4))


def test_only_large_inputs_go_to_an_activations_adapter():
    layer = accelerated(cvnn.CReLU())
    with patch.object(functional, "crelu", wraps=functional.crelu) as crelu:
        layer(with_zeros(4, 4)), layer(with_zeros(128, 128))
    assert [call.args[0].shape for call in crelu.call_args_list] == [(128, 128)]


def test_every_layer_passes_its_probe():
    accelerated(nn.ModuleList(make() for make, _ in LAYERS.values()).append(cvnn.ComplexMSELoss()))


def test_batch_norm_replaces_its_buffers_and_leaves_a_nan_to_the_package():
    layer, z = cvnn.BatchNorm1d(2), torch.randn(5, 2, dtype=torch.cfloat)
    earlier = layer.state_dict()
    adapted(layer, z)
    assert not earlier["running_mean"].any()
    assert layer.running_mean.all()
    z[0, 0] = torch.nan
    assert adapted(layer, z) is NotImplemented
    assert not layer.running_mean.isnan().any()


def test_other_calls_are_left_to_the_layer():
    z = with_zeros(*IMAGES)
    uneven = cvnn.CELU()
    uneven.act_imag.alpha = 2.0
    calls = [
        (cvnn.modReLU(), z.real),
        (cvnn.modReLU().double(), z),
        (uneven, z),
        (Split(lambda: nn.ReLU(inplace=True)), z),
        (cvnn.BatchNorm2d(3), z),
        (cvnn.BatchNorm2d(4), z.cdouble()),
        (cvnn.BatchNorm2d(4), z[:1, :, :1, :1]),
        (cvnn.LayerNorm(5), z),
        (cvnn.MaxPool2d(8), z),
        (cvnn.Upsample(scale_factor=2.1), z),
        (cvnn.Dropout(), z),
        (cvnn.ComplexMSELoss(), z, z[0]),
        (cvnn.MultiheadAttention(6, 2), z[0, 0], z[0, 0], z[0, 0]),
    ]
    for layer, *inputs in calls:
        assert adapted(layer, *inputs) is NotImplemented, layer
