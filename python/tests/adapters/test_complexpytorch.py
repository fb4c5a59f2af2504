"""The adapters of complexPyTorch, against the package."""

import pytest
from torch import nn

from packages import package

from .comparing import accelerated, adapted, assert_same_layer, assert_same_model, channels_last, with_zeros

layers = package("complexPyTorch.complexLayers")

IMAGES = (3, 4, 7, 6)
LAYERS = {
    "Conv2d": (lambda: layers.ComplexConv2d(4, 6, 3, 2, 1, groups=2), IMAGES),
    "ConvTranspose2d": (lambda: layers.ComplexConvTranspose2d(4, 2, 3, 2, bias=False), IMAGES),
    "Linear": (lambda: layers.ComplexLinear(6, 3), IMAGES),
    "ReLU": (layers.ComplexReLU, IMAGES),
    "MaxPool2d": (lambda: layers.ComplexMaxPool2d(2), IMAGES),
    "MaxPool2d of zeros": (lambda: layers.ComplexMaxPool2d(1), IMAGES),
    "MaxPool2d with options": (lambda: layers.ComplexMaxPool2d((3, 2), 2, 1, (1, 2), True, True), IMAGES[1:]),
    "Dropout2d": (lambda: layers.ComplexDropout2d(0.4), IMAGES),
    "BatchNorm1d": (lambda: layers.ComplexBatchNorm1d(4, eps=0.1, momentum=0.3), (7, 4)),
    "BatchNorm2d": (lambda: layers.ComplexBatchNorm2d(4), IMAGES),
    "BatchNorm2d that averages": (lambda: layers.ComplexBatchNorm2d(4, momentum=None, affine=False), IMAGES),
    "BatchNorm2d without buffers": (lambda: layers.ComplexBatchNorm2d(4, track_running_stats=False), IMAGES),
    "NaiveBatchNorm1d": (lambda: layers.NaiveComplexBatchNorm1d(4, 0.1, 0.3, affine=False), (7, 4)),
    "NaiveBatchNorm1d without buffers": (
        lambda: layers.NaiveComplexBatchNorm1d(4, track_running_stats=False),
        (3, 4, 5),
    ),
    "NaiveBatchNorm2d": (lambda: layers.NaiveComplexBatchNorm2d(4), IMAGES),
}


@pytest.mark.parametrize("name", LAYERS)
def test_a_layer_equals_the_packages(name):
    make, shape = LAYERS[name]
    z = with_zeros(*shape)
    assert_same_layer(make(), channels_last(z) if "Naive" in name else z)


def test_every_layer_passes_its_probe():
    accelerated(nn.ModuleList(make() for make, _ in LAYERS.values()))


def test_a_network():
    model = nn.Sequential(
        *(layers.ComplexConv2d(1, 4), layers.ComplexReLU(), layers.ComplexMaxPool2d(2), layers.ComplexBatchNorm2d(4)),
        *(layers.ComplexDropout(), nn.Flatten(), layers.ComplexLinear(36, 5), layers.ComplexBatchNorm1d(5)),
    )
    assert_same_model(model, with_zeros(12, 1, 8, 8))


def test_other_calls_are_left_to_the_layer():
    z = channels_last(with_zeros(*IMAGES))
    frozen = layers.NaiveComplexBatchNorm2d(4)
    frozen.bn_i.eval()
    calls = [
        (layers.ComplexReLU(), z.cdouble()),
        (layers.ComplexLinear(6, 2).double(), z.cdouble()),
        (layers.ComplexMaxPool2d(2, padding=2), z),
        (layers.ComplexBatchNorm1d(4), z[0]),
        (layers.ComplexBatchNorm2d(4), z[:1, :, :1, :1]),
        (layers.NaiveComplexBatchNorm2d(4, momentum=None), z),
        (frozen, z),
        (layers.NaiveComplexBatchNorm2d(4), z.contiguous()),
    ]
    for layer, x in calls:
        assert adapted(layer, x) is NotImplemented, layer
