"""The adapters of complextorch, against the package."""

from functools import partial as make

import pytest
import torch
from torch import nn

from argand.torch import accelerate
from argand.torch._acceleration.swapping import Swapped
from argand.torch.adapters._complextorch import polar_form, state_space
from argand.torch.adapters._registry import adapter_for
from packages import package

from .comparing import accelerated, adapted, assert_same_layer, assert_same_model, with_zeros

ct = package("complextorch.nn")
gauss = package("complextorch.nn.gauss")
models = package("complextorch.models")

SIGNALS, IMAGES, VOLUMES = (3, 4, 7), (3, 4, 7, 6), (2, 4, 3, 4, 5)
SEQUENCES = (2, 11, 4)
HEADS = (2, 2, 3, 4), (2, 2, 5, 4), (2, 2, 5, 3)

_PLAIN = ["CPReLU", "CTanh", "CSigmoid", "CELU", "CCELU", "CGELU", "CVSplitAbs", "CVSplitTanh", "CVPolarTanh"]
_PLAIN += ["CVPolarSquash", "CVPolarLog", "modReLU", "Mod", "CVSigLog", "ComplexRatioMask", "PhaseSigmoid"]
_PLAIN += ["zReLU", "CVCardiod", "CVSigmoid", "tReLU", "Dropout2d", "PhaseShift"]
_BY_CHANNEL = ["AdaptiveModReLU", "GTReLU", "EquivariantPhaseReLU", "wFMReLU", "ComplexScaling", "PhaseShift"]
_BY_CHANNEL += ["BatchNorm2d", "MagBatchNorm2d"]

# Each row makes a layer, and gives the shapes of its inputs.
LAYERS = [(make(getattr(ct, name)), IMAGES) for name in _PLAIN]
LAYERS += [(make(getattr(ct, name), 4), IMAGES) for name in _BY_CHANNEL]
LAYERS += [
    (make(ct.CReLU, inplace=False), IMAGES),
    (make(ct.CGELU, "tanh"), SIGNALS),
    (make(ct.CCELU, 0.5), SIGNALS),
    (lambda: ct.GeneralizedSplitActivation(nn.LeakyReLU(0.3), nn.LeakyReLU(0.3)), IMAGES),
    (lambda: ct.GeneralizedSplitActivation(nn.SiLU(), nn.SiLU()), IMAGES),
    (lambda: ct.GeneralizedPolarActivation(nn.Softsign(), nn.Tanh()), (9,)),
    (make(ct.modReLU, 0.3, learnable=True), IMAGES),
    (make(ct.AdaptiveModReLU, 4, -0.8), SIGNALS),
    (make(ct.zAbsReLU, 0.7), IMAGES),
    (make(ct.GTReLU, 4, global_scaling=True, phase_scale=True), SIGNALS),
    (make(ct.ComplexScaling, 7, broadcast_dim=-2), IMAGES),
    (make(ct.PhaseShift, (7, 6)), IMAGES),
    (make(ct.PhaseSoftMax, -1), IMAGES),
    (make(ct.MagSoftMax, 2), IMAGES),
    (make(ct.Dropout, 0.0), IMAGES),
    (make(ct.Dropout, 0.4), (40,)),
    (make(ct.BatchNorm1d, 4, eps=0.1, momentum=None), (6, 4)),
    (make(ct.BatchNorm1d, 1, track_running_stats=False), (3, 1, 7)),
    (make(ct.BatchNorm3d, 4, affine=False, track_running_stats=False), VOLUMES),
    (make(ct.NaiveBatchNorm1d, 4), (6, 4)),
    (make(ct.GroupNorm, 2, 4, eps=0.1), IMAGES),
    (make(ct.GroupNorm, 4, 4, affine=False), SIGNALS),
    (make(ct.LayerNorm, [7, 6], eps=0.1), IMAGES),
    (make(ct.LayerNorm, 7, elementwise_affine=False), SIGNALS),
    (make(ct.RMSNorm, (7, 6), eps=0.1), IMAGES),
    (make(ct.RMSNorm, 7, elementwise_affine=False), SIGNALS),
    (make(ct.Conv2d, 4, 2, 3, padding=1, padding_mode="reflect"), IMAGES),
    (make(ct.ConvTranspose1d, 4, 2, 3, 2), SIGNALS),
    (make(ct.Bilinear, 7, 5, 2), SIGNALS, (3, 4, 5)),
    (make(gauss.Linear, 7, 3), SIGNALS),
    (make(gauss.Conv1d, 4, 2, 3, bias=False), SIGNALS),
    (make(gauss.Conv2d, 4, 6, 3, 2, 1, groups=2), IMAGES),
    (make(gauss.ConvTranspose3d, 4, 2, 2, 2, 1, 1), VOLUMES),
    (make(ct.PhaseDivConv2d, 4, 3, padding=1), IMAGES),
    (make(ct.PhaseDivConv1d, 4, 2, stride=2, use_one_filter=False, eps=0.1), SIGNALS),
    (make(ct.PhaseConjConv3d, 4, 2), VOLUMES),
    (make(ct.AvgPool1d, 3, 2, 1, True, False), SIGNALS),
    (make(ct.AvgPool2d, 2, divisor_override=3), IMAGES),
    (make(ct.AdaptiveAvgPool2d, (3, None)), IMAGES),
    (make(ct.AdaptiveAvgPool3d, 1), VOLUMES),
    (make(ct.MagMaxPool2d, (3, 2), 2, 1, (1, 2), ceil_mode=True), IMAGES),
    (make(ct.MagMaxPool3d, 2), VOLUMES),
    (make(ct.Upsample, scale_factor=(1, 41)), IMAGES),
    (make(ct.Upsample, (9, 4), mode="bilinear", align_corners=True), IMAGES),
    (make(ct.ScaledDotProductAttention, 2.0, 0.0), *HEADS),
    (make(ct.ScaledDotProductAttention, 2.0, 0.3), *HEADS),
    (make(ct.ScaledDotProductAttention, 2.0, 0.3, softmax_on="real"), *HEADS),
    (make(ct.HolographicAttention, 2.0, 0.3), *HEADS),
    (make(ct.S4D, 4, 3), SEQUENCES),
    (make(ct.S4D, 4, 3), (5, 1, 4)),
    (make(ct.DSS, 4, 3), (1, 70, 4)),
    (make(ct.MambaBlock, 4, 3), SEQUENCES),
    (make(ct.PrototypeDistance, 4, 3), (5, 4)),
    (make(ct.PrototypeDistance, 4, 3), (5, 4), (5,)),
    (make(ct.PrototypeDistance, 4, 3), (5, 4), (5, 4)),
    (make(ct.CVKANLayer, 7, 3, 4, learnable_grid=True), SIGNALS),
    (make(ct.InverseSTFT, 8, 3), (2, 8, 5)),
    (make(ct.InverseSTFT, 8, 10, eps=0.1), (6, 3)),
    (make(ct.GRUCell, 4, 3), (5, 4), (5, 3)),
    (make(ct.LSTMCell, 4, 3, bias=False), (5, 4)),
    (make(ct.GRU, 4, 3, 2, bidirectional=True, batch_first=True), (2, 5, 4), (4, 2, 3)),
    (make(ct.GRU, 4, 3, 2, bias=False, dropout=0.3), (5, 2, 4)),
    (make(ct.LSTM, 4, 3, bidirectional=True), (5, 2, 4)),
    (make(ct.UnitaryRNN, 4, 3, 2, batch_first=True), (2, 5, 4)),
    (make(ct.wFMConv2d, 4, 3, (3, 2), (2, 1), (1, 0), 0.2), IMAGES),
    (make(ct.wFMConvStrict2d, 4, 3, 3, 2, 1), IMAGES),
]


def _name(row):
    return row[0].func.__name__ if isinstance(row[0], make) else "Generalized"


@pytest.mark.parametrize("row", LAYERS, ids=_name)
def test_a_layer_keeps_its_values_gradients_and_buffers(row, monkeypatch):
    layer, shapes = row[0](), row[1:]
    # Tensors as small as these would get PyTorch's functions, which the probe tries.
    monkeypatch.setattr(polar_form, "LEAST_FOR_COSTLY", 0)
    assert_same_layer(layer, *(with_zeros(*shape) for shape in shapes))
    # Some gradients are near 1e12 at 0, and would hide the others.
    assert_same_layer(row[0](), *(torch.randn(shape, dtype=torch.cfloat) for shape in shapes))


_ONE_FOR_EACH_ADAPTER = {adapter_for(type(row[0]())): row for row in LAYERS}


@pytest.mark.parametrize("row", _ONE_FOR_EACH_ADAPTER.values(), ids=_name)
def test_a_layer_passes_its_probe(row):
    assert isinstance(accelerated(row[0]()), Swapped)


def test_a_divisor_that_nearly_cancels_keeps_its_digits():
    layer, x = ct.PhaseDivConv1d(4, 3, eps=0.0), torch.randn(1, 4, 4096, dtype=torch.cfloat)
    divisor = torch.nn.functional.conv1d(x.cdouble(), layer.conv.conv.weight.cdouble())
    torch.testing.assert_close(adapted(layer, x).cdouble(), x[..., 1:-1] / divisor, rtol=1e-6, atol=0)


def test_a_phase_of_minus_pi_is_kept_and_scaled(monkeypatch):
    monkeypatch.setattr(polar_form, "LEAST_FOR_COSTLY", 0)
    layer = ct.GTReLU(1, phase_scale=True)
    with torch.no_grad():
        layer.alpha.fill_(1), layer.beta.fill_(0), layer.lambd.fill_(0.5)
    z = torch.tensor([[-2 - 1e-30j], [-2 + 0j], [-2 - 1e-3j]])
    torch.testing.assert_close(adapted(layer, z), torch.tensor([[-2j], [2j], [2]]))
    torch.testing.assert_close(adapted(layer, z), layer(z))


def test_what_modrelu_cuts_off_keeps_its_phase():
    layer, z = ct.modReLU(-2.0), torch.tensor([1 + 1j, -1 + 1j, -1 - 1j, 1 - 1j])
    assert torch.equal(adapted(layer, z).angle(), layer(z).angle())


def test_a_kernel_of_ones_own_is_kept_even_if_the_probe_cannot_tell():
    class Truncated(ct.S4D):
        def _kernel(self, length):
            return super()._kernel(min(length, 16))

    layer, x = Truncated(64, 3), torch.randn(2, 40, 64, dtype=torch.cfloat)
    wanted = layer(x)
    torch.testing.assert_close(accelerate(nn.Sequential(layer, ct.Mod()))(x), wanted.abs(), rtol=1e-4, atol=1e-4)


def test_a_scan_carries_its_state_from_chunk_to_chunk(monkeypatch):
    monkeypatch.setattr(state_space, "_CHUNK_STATES", 200)
    assert_same_layer(ct.MambaBlock(4, 3), with_zeros(*SEQUENCES))


def test_an_lstm_continues_from_a_state():
    layer, x, state = ct.LSTM(4, 3), with_zeros(5, 2, 4), (with_zeros(1, 2, 3), with_zeros(1, 2, 3))
    torch.testing.assert_close(adapted(layer, x, state), layer(x, state))


def test_max_pooling_gives_the_same_indices():
    assert_same_layer(ct.MagMaxPool1d(2, return_indices=True), with_zeros(*SIGNALS))


def test_dropout_that_drops_nothing_gives_a_new_tensor():
    x = with_zeros(*SIGNALS)
    assert adapted(ct.Dropout(0.5).eval(), x).data_ptr() != x.data_ptr()


@pytest.mark.parametrize(
    ("layer", "shape"),
    [
        (make(ct.CReLU), SIGNALS),
        (make(ct.BatchNorm2d, 4), SIGNALS),
        (make(ct.BatchNorm1d, 3), SIGNALS),
        (make(ct.LayerNorm, 6), SIGNALS),
        (make(ct.GTReLU, 3), SIGNALS),
        (make(ct.AvgPool1d, 9), SIGNALS),
        (make(ct.MagMaxPool2d, 2), SIGNALS),
        (make(gauss.Conv2d, 3, 2, 1), SIGNALS),
        (make(gauss.Conv1d, 4, 2, 3, padding=1, padding_mode="reflect"), SIGNALS),
        (make(ct.S4D, 4), SIGNALS),
        (make(ct.GRUCell, 7, 3, batchnorm=True), (4, 7)),
    ],
    ids=lambda x: x.func.__name__ if isinstance(x, make) else "",
)
def test_what_cannot_be_served_exactly_is_declined(layer, shape):
    assert adapted(layer(), with_zeros(*shape)) is NotImplemented


def _convolutional():
    stack = (
        ct.Conv2d(2, 4, 3),
        ct.NaiveBatchNorm2d(4),
        ct.modReLU(),
        ct.Dropout(0.2),
        ct.MagMaxPool2d(2),
        ct.Dropout2d(0.2),
    )
    return nn.Sequential(*stack, ct.GroupNorm(2, 4), ct.EfficientChannelAttention2d(4))


MODELS = {
    "convolutional": (_convolutional, (3, 2, 8, 8)),
    "ViT": (make(models.ViT, 8, 4, 1, 3, dim=8, depth=1, heads=2, mlp_dim=8, pos_encoding="rotary"), (2, 1, 8, 8)),
    "transformer": (make(ct.Transformer, 8, 2, 1, 1, 8), (2, 3, 8), (2, 4, 8)),
    "DSS": (make(ct.S4DBlock, 4, 3, "dss"), SEQUENCES),
}


@pytest.mark.parametrize("name", MODELS)
def test_a_model_keeps_its_values_and_its_dropout_masks(name):
    model, *shapes = MODELS[name]
    assert_same_model(model(), *(torch.randn(shape, dtype=torch.cfloat) for shape in shapes))
