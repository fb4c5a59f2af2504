"""The modules: beside torch.nn's, and with the keys and shapes of the C++ layers."""

import copy
import inspect
import math
import pickle

import pytest
import torch

from argand.torch import functional, nn
from support import on_device

F64, C64, C128 = torch.float64, torch.complex64, torch.complex128


def layer(name, shape, *args, **options):
    return pytest.param(name, shape, args, options, id=f"{name}{args}{options}")


def image(axes):
    return (3, 4, *(7, 6, 5)[:axes])


def each_rank(name, *args, **options):
    return [layer(name.format(axes), image(axes), *args, **options) for axes in (1, 2, 3)]


def flat(result):
    if isinstance(result, tuple):
        return [tensor for part in result for tensor in flat(part)]
    return [] if result is None else [result]


def results(module, *inputs, **options):
    """The outputs, all gradients, and the state afterwards."""
    leaves = [x.detach().requires_grad_() if x.is_floating_point() or x.is_complex() else x for x in inputs]
    outputs = flat(module(*leaves, **options))
    loss = sum(((y + 1) * (y + 1).conj()).real.sin().sum() for y in outputs if y.requires_grad)
    wanted = [x for x in (*leaves, *module.parameters()) if x.requires_grad]
    return outputs, torch.autograd.grad(loss, wanted), copy.deepcopy(module.state_dict())


def twins(name, *args, **options):
    """From one seed, both start alike. Then the parameters move away from 0 and 1."""
    modules = []
    for library in (nn, torch.nn):
        torch.manual_seed(0)
        modules.append(getattr(library, name)(*args, **options))
    ours, theirs = modules
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict(), rtol=0, atol=0)
    with torch.no_grad():
        for parameter in theirs.parameters():
            parameter += 0.1 * torch.randn_like(parameter)
    ours.load_state_dict(theirs.state_dict())
    return ours, theirs


def assert_same(got, wanted):
    torch.testing.assert_close(got, wanted, rtol=1e-10, atol=1e-10)


WEIGHTED = [
    *each_rank("Conv{}d", 4, 6, 3, 2, 1, 2, 2),
    *each_rank("Conv{}d", 4, 2, 2, padding="same", padding_mode="circular", bias=False),
    *each_rank("ConvTranspose{}d", 4, 6, 3, 2, 1, 1, 2, dilation=2),
    layer("Conv2d", (4, 7, 6), 4, 2, (3, 1), padding="valid"),
    layer("Conv2d", image(2), 4, 2, 3, padding=(2, 1), padding_mode="reflect"),
    layer("Linear", (2, 3, 5), 5, 4),
]
REAL_WEIGHTED = [
    *each_rank("BatchNorm{}d", 4),
    *each_rank("InstanceNorm{}d", 4, affine=True, track_running_stats=True),
    layer("BatchNorm1d", (5, 4), 4, 0.1, None),
    layer("BatchNorm2d", image(2), 4, affine=False),
    layer("BatchNorm2d", image(2), 4, track_running_stats=False, bias=False),
    layer("InstanceNorm1d", (4, 7), 4, affine=True),
    layer("GroupNorm", image(2), 2, 4, 0.1),
    layer("LayerNorm", image(2), (7, 6), 0.1),
    layer("RMSNorm", image(2), 6, 0.1),
    layer("GRU", (5, 2, 3), 3, 4, 2, bidirectional=True),
    layer("GRU", (5, 3), 3, 4, bias=False, batch_first=True),
    layer("LSTM", (2, 5, 3), 3, 4, 2, batch_first=True, bidirectional=True),
]
PART_BY_PART = [
    *each_rank("AvgPool{}d", 3, 2, 1, True, False),
    *each_rank("AdaptiveAvgPool{}d", 3),
    *each_rank("MaxPool{}d", 2, 1, 1, 2, part_by_part=True),
    *each_rank("AdaptiveMaxPool{}d", 3, part_by_part=True),
    layer("Upsample", image(2), None, 2, "bilinear", True),
    layer("Upsample", image(1), 9),
]


@pytest.mark.parametrize(
    ("name", "shape", "args", "options", "dtype"),
    [
        pytest.param(*case.values, dtype, id=f"{case.id}{dtype}")
        for cases, dtypes in ((WEIGHTED, (F64, C128)), (REAL_WEIGHTED, (F64,)))
        for case in cases
        for dtype in dtypes
    ],
)
@on_device
def test_stands_in_for_pytorchs(name, shape, args, options, dtype):
    if name.startswith("BatchNorm") and options.keys() - inspect.signature(torch.nn.BatchNorm1d).parameters.keys():
        pytest.skip(f"this PyTorch's {name} lacks one of {list(options)}")
    ours, theirs = twins(name, *args, **options, dtype=dtype)
    for training in (True, True, False):
        x = torch.randn(shape, dtype=dtype)
        assert_same(results(ours.train(training), x), results(theirs.train(training), x))


@on_device
def test_layers_with_other_inputs_stand_in_for_pytorchs():
    x, state = torch.randn(5, 2, 3, dtype=F64), torch.randn(1, 2, 4, dtype=F64)
    for modules, inputs, options in [
        (twins("Bilinear", 3, 3, 4, dtype=F64), (x, x + 1), {}),
        (twins("Embedding", 5, 3, -1, dtype=F64), (torch.tensor([[4, 0, 0]]),), {}),
        (twins("ConvTranspose1d", 2, 3, 3, 3, dtype=F64), (x,), {"output_size": [11]}),
        (twins("GRU", 3, 4, dtype=F64), (x, state), {}),
        (twins("LSTM", 3, 4, dtype=F64), (x,), {"hx": (state, -state)}),
    ]:
        assert_same(*(results(module, *inputs, **options) for module in modules))


@pytest.mark.parametrize(("name", "shape", "args", "options"), PART_BY_PART)
@on_device
def test_resamples_each_part_as_pytorch_does(name, shape, args, options):
    ours, theirs = getattr(nn, name)(*args, **options), getattr(torch.nn, name)(*args)
    z = torch.randn(shape, dtype=C128)
    assert_same(ours(z), torch.complex(theirs(z.real), theirs(z.imag)))
    assert torch.equal(ours(z.real), theirs(z.real))


@pytest.mark.parametrize("axes", [1, 2, 3])
@on_device
def test_pools_by_modulus(axes):
    def both(name, *args, **options):
        return (getattr(library, f"{name}{axes}d")(*args, **options) for library in (nn, torch.nn))

    z = torch.randn(image(axes), dtype=C128)
    for ours, theirs in (both("LPPool", 3, 2, 1), both("AdaptiveMaxPool", 2)):
        assert_same(ours(z).abs(), theirs(z.abs()))
    (values, indices), (moduli, winners) = (
        pool(x) for pool, x in zip(both("MaxPool", 2, return_indices=True), (z, z.abs()), strict=True)
    )
    assert torch.equal(indices, winners)
    ours, theirs = both("MaxUnpool", 2)
    assert_same(ours(values, indices, z.shape), z * (theirs(moduli, winners, z.shape) > 0))


@pytest.mark.parametrize("batch", ["first", "second", "none"])
@pytest.mark.parametrize("options", [{}, {"kdim": 3, "vdim": 5, "bias": False}])
@pytest.mark.filterwarnings("ignore:Support for mismatched")
@on_device
def test_attention_stands_in_for_pytorchs(batch, options):
    ours, theirs = twins("MultiheadAttention", 6, 2, **options, batch_first=batch == "first", dtype=F64)
    inputs = [torch.randn(3, length, width, dtype=F64) for length, width in ((4, 6), (5, ours.kdim), (5, ours.vdim))]
    inputs = [{"first": x, "second": x.transpose(0, 1), "none": x[0]}[batch] for x in inputs]
    padding, causal = torch.arange(5) > torch.tensor([[2], [3], [4]]), torch.ones(4, 5, dtype=torch.bool).triu(1)
    padding, heads = (padding[0], 2) if batch == "none" else (padding, 6)
    for given in [
        {},
        {"key_padding_mask": padding, "attn_mask": causal, "average_attn_weights": False},
        {"key_padding_mask": padding, "attn_mask": torch.randn(heads, 4, 5, dtype=F64), "need_weights": False},
        {"attn_mask": causal, "is_causal": True},
    ]:
        assert_same(results(ours, *inputs, **given), results(theirs, *inputs, **given))
    assert_same(ours(*inputs, is_causal=True), theirs(*inputs, attn_mask=causal))


@pytest.mark.parametrize("dtype", [C128, torch.complex32])
@pytest.mark.filterwarnings("ignore:Complex")
def test_complex_attention_has_real_weights(dtype):
    attention, z = nn.MultiheadAttention(6, 2, dtype=C128), torch.randn(4, 3, 6, dtype=C128)
    queries, keys, _ = (x.unflatten(-1, (2, 3)) for x in (z @ attention.in_proj_weight.T).chunk(3, -1))
    wanted = (torch.einsum("lnhe,snhe->nhls", queries, keys.conj()).real / math.sqrt(3)).softmax(-1).mean(1)
    z = z.to(dtype)
    output, weights = attention.to(dtype)(z, z, z)
    assert (output.dtype, weights.dtype) == (dtype, dtype.to_real())
    torch.testing.assert_close(weights.double(), wanted, rtol=0, atol=16 * torch.finfo(dtype).eps)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize("need_weights", [False, True])
@on_device
def test_half_precision_attention_is_pytorchs_exact_result_rounded_once(dtype, need_weights):
    ours, theirs = twins("MultiheadAttention", 16, 2, dtype=dtype)
    x, cotangent = 3 * torch.randn(9, 2, 16, dtype=dtype), torch.randn(9, 2, 16, dtype=dtype)

    def passes(layer, x):
        leaf = x.detach().requires_grad_()
        outputs = flat(layer(leaf, leaf, leaf, need_weights=need_weights))
        return [*outputs, *torch.autograd.grad(outputs[0], [leaf, *layer.parameters()], cotangent.to(x.dtype))]

    for got, exact in zip(passes(ours, x), passes(theirs.double(), x.double()), strict=True):
        assert got.dtype == dtype
        slack = 64 * torch.finfo(torch.float32).eps * exact.abs().max().item()
        torch.testing.assert_close(got.double(), exact, rtol=torch.finfo(dtype).eps / 2, atol=slack)


@on_device
def test_half_precision_attention_survives_projections_beyond_its_range():
    ours, theirs = twins("MultiheadAttention", 4, 1, bias=False, dtype=torch.float16)
    state = {"in_proj_weight": torch.eye(4).repeat(3, 1) * 512, "out_proj.weight": torch.eye(4) / 512}
    x = 256 * torch.eye(4, dtype=torch.float16)
    for module in (ours, theirs.double()):
        module.load_state_dict(state)
    assert_same([y.double() for y in ours(x, x, x)], list(theirs(*[x.double()] * 3)))


@on_device
def test_attention_drops_weights_by_pytorchs_seed_and_only_in_training():
    attention, x = nn.MultiheadAttention(4, 1, 0.5, dtype=C128), torch.randn(30, 4, dtype=C128)
    drawn = []
    for seed in (1, 1, 2):
        torch.manual_seed(seed)
        drawn.append(attention(x, x, x)[1])
    assert torch.equal(drawn[0], drawn[1]) and not torch.equal(drawn[0], drawn[2])
    assert_same(drawn[0], 2 * attention.eval()(x, x, x)[1] * (drawn[0] != 0))
    assert 0.4 < (drawn[0] == 0).double().mean() < 0.6


WITHOUT_A_TWIN = {
    "Abs": (nn.Abs(), torch.abs),
    "Angle": (nn.Angle(), torch.angle),
    "Real": (nn.Real(), torch.real),
    "Imag": (nn.Imag(), torch.imag),
    "Sin": (nn.Sin(), torch.sin),
    "Cos": (nn.Cos(), torch.cos),
    "Tanh": (nn.Tanh(), torch.tanh),
    "Sigmoid": (nn.Sigmoid(), torch.sigmoid),
    "CReLU": (nn.CReLU(), functional.crelu),
    "CLeakyReLU": (nn.CLeakyReLU(0.3), lambda z: functional.cleaky_relu(z, 0.3)),
    "CPReLU": (nn.CPReLU(4, 0.5), lambda z: functional.cleaky_relu(z, 0.5)),
    "CGELU": (nn.CGELU("tanh"), lambda z: functional.cgelu(z, "tanh")),
    "CSiLU": (nn.CSiLU(), functional.csilu),
    "CSoftplus": (nn.CSoftplus(2, 1), lambda z: functional.csoftplus(z, 2, 1)),
    "CSigmoid": (nn.CSigmoid(), functional.csigmoid),
    "CTanh": (nn.CTanh(), functional.ctanh),
    "ModReLU": (nn.ModReLU(4), lambda z: z),
    "ZReLU": (nn.ZReLU(), functional.zrelu),
    "Cardioid": (nn.Cardioid(), functional.cardioid),
    "ComplexToChannels": (nn.ComplexToChannels(-1), lambda z: torch.cat([z.real, z.imag], -1)),
    "ChannelsToComplex": (torch.nn.Sequential(nn.ComplexToChannels(), nn.ChannelsToComplex()), lambda z: z),
    "InstanceNorm1d": (nn.InstanceNorm1d(4, 0.1), lambda z: functional.instance_norm(z, eps=0.1)),
    "AmplitudeToDB": (nn.AmplitudeToDB("magnitude", 5), lambda z: functional.amplitude_to_db(z, "magnitude", 5)),
}


@pytest.mark.parametrize("name", WITHOUT_A_TWIN)
def test_applies_its_function_to_complex_values(name):
    module, function = WITHOUT_A_TWIN[name]
    z = torch.randn(image(1), dtype=C128)
    assert_same(pickle.loads(pickle.dumps(module))(z), function(z))


@pytest.mark.parametrize("axes", [0, 1, 2, 3])
@on_device
def test_dropout_drops_both_parts_and_only_in_training(axes):
    dropout, z = getattr(nn, f"Dropout{axes}d" if axes else "Dropout")(0.75), torch.full((8, 16, *[2] * axes), 1 + 1j)
    dropped = dropout(z).view(8, 16, -1)
    assert set(dropped.flatten().tolist()) == {0, 4 + 4j}
    assert (dropped == dropped[..., :1]).all()
    assert torch.equal(dropout.eval()(z), z)


def state_of(module):
    return {name: (tuple(tensor.shape), tensor.dtype) for name, tensor in module.state_dict().items()}


def test_keys_and_shapes_are_those_of_the_cpp_layers():
    f32 = torch.float32
    assert state_of(nn.ModReLU(3, dtype=C64)) == {"bias": ((3,), f32)}
    assert state_of(nn.CPReLU(3, dtype=C64)) == {"weight": ((3,), f32)}
    assert state_of(nn.SpectralConv2d(2, 3, (5, 6))) == {"weight": ((3, 2, 5, 4), C64), "bias": ((3,), f32)}
    assert state_of(nn.SpectralConv1d(2, 3, 6, bias=False, dtype=C64)) == {"weight": ((3, 2, 6), C64)}
    assert state_of(nn.Spectrogram(64)) == state_of(nn.InverseSpectrogram(64)) == {"window": ((64,), f32)}
    assert state_of(nn.MelSpectrogram()) == {"spectrogram.window": ((400,), f32), "mel_scale.fb": ((201, 128), f32)}
    counted = {"bias": ((3,), C64), "running_mean": ((3,), C64), "num_batches_tracked": ((), torch.int64)}
    matrices = dict.fromkeys(("weight", "running_var"), ((3, 2, 2), f32))
    assert state_of(nn.BatchNorm2d(3, dtype=C64)) == counted | matrices
    factors = {"weight": ((3,), C64), "running_var": ((3,), f32)}
    assert state_of(nn.BatchNorm2d(3, dtype=C64, whiten=False)) == counted | factors
    assert state_of(nn.InstanceNorm2d(3, affine=True, track_running_stats=True, dtype=C64)) == counted | factors


def test_batch_norm_may_have_no_bias_with_any_release_of_pytorch():
    assert list(state_of(nn.BatchNorm2d(3, track_running_stats=False, bias=False))) == ["weight"]


@pytest.mark.parametrize("momentum", [0.3, None])
@pytest.mark.parametrize(
    "changed",
    [{"track_running_stats": False}, {"num_batches_tracked": None}, {"running_mean": None, "running_var": None}],
)
@on_device
def test_batch_norm_follows_changed_attributes_as_pytorchs_does(momentum, changed):
    modules = twins("BatchNorm1d", 4, momentum=momentum, dtype=F64)
    for module in modules:
        for name, value in changed.items():
            setattr(module, name, value)
    for training in (True, True, False):
        x = torch.randn(5, 4, dtype=F64)
        assert_same(*(results(module.train(training), x) for module in modules))


@pytest.mark.parametrize("dtype", [torch.float32, torch.complex64])
@on_device
def test_a_plain_average_keeps_the_digits_of_a_small_variance(dtype):
    norm, variances = nn.BatchNorm1d(1, momentum=None, dtype=dtype), []
    for _ in range(3):
        x = 1e-5 * torch.randn(50, 1, dtype=dtype)
        norm(x)
        variances.append(torch.cov((torch.view_as_real(x)[:, 0] if x.is_complex() else x).double().T))
        wanted = torch.stack(variances).mean(0)
        slack = 16 * torch.finfo(torch.float32).eps * wanted.max().item()
        torch.testing.assert_close(norm.running_var[0].double(), wanted, rtol=0, atol=slack)


@on_device
def test_batch_norm_whitens_and_tracks():
    norm, x = nn.BatchNorm1d(2, eps=0, momentum=None, dtype=C128), torch.randn(2, 500, 2, dtype=F64)
    assert torch.equal(norm.running_var, torch.eye(2, dtype=F64).expand(2, 2, 2))
    z = torch.complex(3 * x[0] + 1, x[0] + x[1])
    assert_same(torch.view_as_real(norm(z)[:, 0]).T.cov(correction=0), torch.eye(2, dtype=F64) / 2)
    norm(z + 2)
    assert_same(norm.running_mean, z.mean(0) + 1)
    assert_same(norm.running_var[1], torch.view_as_real(z[:, 1]).T.cov())
    assert_same(norm.eval()(norm.running_mean[None]), torch.zeros(1, 2, dtype=C128))


@pytest.mark.filterwarnings("ignore:Complex modules")
def test_casts_leave_real_what_must_be_and_statistics_in_32_bits():
    model = torch.nn.Sequential(
        nn.Conv1d(1, 2, 3), nn.BatchNorm1d(2, dtype=C64), nn.BatchNorm1d(2), nn.ModReLU(2), nn.CPReLU()
    )
    parameters = list(model.parameters())
    for dtype in (C128, torch.complex32):
        y = model.to(dtype)(torch.randn(4, 1, 9, dtype=C64).to(dtype))
        assert y.dtype == dtype
        y.backward(y.detach())
        assert model[1].running_var.dtype == model[2].running_var.dtype == (F64 if dtype == C128 else torch.float32)
    assert all(a is b and a.grad.dtype == a.dtype for a, b in zip(parameters, model.parameters(), strict=True))


@pytest.mark.parametrize("axes", [1, 2, 3])
@pytest.mark.parametrize("dtype", [F64, C128])
@on_device
def test_spectral_convolution(axes, dtype):
    conv, x = getattr(nn, f"SpectralConv{axes}d")(4, 300, 4, dtype=dtype), torch.randn(image(axes), dtype=dtype)
    assert conv(x).dtype == dtype
    assert_same(conv(x), getattr(functional, f"spectral_conv{axes}d")(x, conv.weight, conv.bias))
    assert conv.weight.detach().abs().square().mean().item() == pytest.approx(1 / 12, rel=0.1)


def test_a_spectral_weight_follows_pytorchs_seed_and_lies_mode_by_mode():
    def made(seed, **options):
        torch.manual_seed(seed)
        return nn.SpectralConv2d(2, 3, (4, 6), **options)

    conv, late = made(1), made(2, device="meta")
    assert conv.weight.permute(2, 3, 0, 1).is_contiguous()
    assert len(conv.weight.real.unique()) == conv.weight.numel()
    assert not torch.equal(made(2).weight, conv.weight)
    assert late.weight.is_meta and late.bias.is_meta
    torch.manual_seed(1)
    late.to_empty(device="cpu").reset_parameters()
    torch.testing.assert_close(late.state_dict(), conv.state_dict(), rtol=0, atol=0)


def test_a_spectral_layer_on_the_meta_device_takes_no_memory():
    with torch.device("meta"):
        conv = nn.SpectralConv2d(1 << 20, 1 << 21, (1, 16))
    assert conv.weight.is_meta and conv.weight.shape == (1 << 21, 1 << 20, 1, 9)
    assert conv.weight.permute(2, 3, 0, 1).is_contiguous()


@on_device
def test_paddings_that_pytorch_lacks():
    causal, x = nn.Conv1d(4, 2, 3, padding="causal", dtype=C128), torch.randn(image(1), dtype=C128)
    assert_same(causal(x), torch.conv1d(torch.nn.functional.pad(x, (2, 0)), causal.weight, causal.bias))
    assert nn.Conv1d(4, 2, 3, 2, "same")(x).shape == (3, 2, 4)


@pytest.mark.parametrize("name", ["Conv1d", "Conv2d", "Conv3d", "ConvTranspose2d"])
@pytest.mark.parametrize("channels", [1, 4])
@pytest.mark.parametrize("channels_last", ["neither", "input", "weight"])
def test_a_convolution_has_the_memory_order_of_pytorchs(name, channels, channels_last):
    axes = int(name[-2])
    modules, x = twins(name, channels, 3, 3, dtype=C64), torch.randn(2, *[5] * axes, channels, dtype=C64).movedim(-1, 1)
    if channels_last != "input":
        x = x.clone(memory_format=torch.contiguous_format)
    if channels_last == "weight" and axes > 1:
        for module in modules:
            module.to(memory_format=torch.channels_last if axes == 2 else torch.channels_last_3d)
    ours, theirs = (module(x) for module in modules)
    assert ours.is_contiguous() == theirs.is_contiguous()


@pytest.mark.parametrize(
    ("name", "args"),
    [
        ("BatchNorm2d", [4]),
        ("InstanceNorm2d", [4, 1, 0, True]),
        ("GroupNorm", [2, 4]),
        ("LayerNorm", [4]),
        pytest.param("RMSNorm", [4], marks=pytest.mark.skipif(torch.__version__ < "2.9", reason="2.8 keeps any order")),
    ],
)
@pytest.mark.parametrize("order", [(0, 1, 3, 2), (0, 3, 1, 2)])
def test_a_norm_is_row_major_where_pytorchs_is(name, args, order):
    ours, theirs = (module(torch.randn(4, 4, 4, 4).permute(order)) for module in twins(name, *args))
    assert ours.is_contiguous() == theirs.is_contiguous()


def test_spectrograms_invert_and_follow_their_buffers():
    x, options = (
        torch.randn(2, 1, 800, dtype=F64),
        {"window_fn": torch.kaiser_window, "wkwargs": {"periodic": True, "beta": 3.0}},
    )
    window = torch.kaiser_window(48, True, 3.0).double()
    spectrum = nn.Spectrogram(64, 48, power=None, **options)(x)
    assert_same(spectrum[:, 0], torch.stft(x[:, 0], 64, 24, 48, window, return_complex=True))
    assert_same(nn.InverseSpectrogram(64, 48, **options)(spectrum, 800), x)

    mel = nn.MelSpectrogram(8000, 64, 48, f_min=50, n_mels=6, **options, norm="slaney", log="decibels")
    assert torch.equal(mel.mel_scale.fb, functional.melscale_fbanks(33, 50, 4000, 6, 8000, "slaney"))
    filters = torch.rand(33, 6)
    mel.load_state_dict({"spectrogram.window": window, "mel_scale.fb": filters})
    assert_same(mel(x), 10 * (filters.double().T @ spectrum.abs().square()).log10())


def test_spectrograms_have_the_arguments_and_attributes_of_torchaudio():
    x, leading = torch.randn(400), (8000, 64, None, None, 50.0, None, 0, 6, torch.hann_window, 2.0, False, None)
    mel = nn.MelSpectrogram(*leading, True, "reflect", True, "slaney", "slaney")
    assert torch.equal(mel.mel_scale.fb, functional.melscale_fbanks(33, 50, 4000, 6, 8000, "slaney", "slaney"))
    assert (mel.n_fft, mel.win_length, mel.hop_length, mel.f_min, mel.f_max, mel.power) == (64, 64, 32, 50, None, 2)
    spectrogram = nn.Spectrogram(64)
    assert (spectrogram.power, spectrogram.center, spectrogram.pad_mode) == (2, True, "reflect")
    spectrogram.power = None
    assert torch.equal(spectrogram(x), nn.Spectrogram(64, power=None)(x))


def test_half_precision_mel_spectrogram_is_the_single_precision_one_rounded():
    mel, x = nn.MelSpectrogram(16000, 1024, 600, 320, 20, 8000), torch.rand(2, 1, 15360).half()
    wanted = mel(x.float())
    got = mel.half()(x)
    assert (got.dtype, got.shape) == (torch.float16, (2, 1, 128, 49))
    torch.testing.assert_close(got.float(), wanted, rtol=2.0**-11, atol=2.0**-25)


def test_refusals_name_the_layer_and_the_values():
    x = torch.randn(4, 2, 6)
    with pytest.raises(ValueError, match=r"ModReLU: .* is 0"):
        nn.ModReLU(0)
    with pytest.raises(ValueError, match="BatchNorm2d: whiten=True needs a complex dtype"):
        nn.BatchNorm2d(3, whiten=True)
    with pytest.raises(ValueError, match=r"MelSpectrogram: .*onesided is False"):
        nn.MelSpectrogram(onesided=False)
    with pytest.raises(TypeError, match=r'AmplitudeToDB: float16 .*log="decibels"'):
        torch.nn.Sequential(nn.Spectrogram(16), nn.AmplitudeToDB()).half()(torch.ones(64).half())
    with pytest.raises(ValueError, match=r"SpectralConv2d: .* \(3,\)"):
        nn.SpectralConv2d(1, 1, (3,))
    with pytest.raises(NotImplementedError, match=r"LSTM: .* proj_size is 2"):
        nn.LSTM(6, 4, proj_size=2)(x)
    with pytest.raises(NotImplementedError, match=r"GRU: .* PackedSequence"):
        nn.GRU(6, 4)(torch.nn.utils.rnn.pack_padded_sequence(x, [4, 2]))
    with pytest.raises(NotImplementedError, match="add_bias_kv"):
        nn.MultiheadAttention(6, 2, add_bias_kv=True)(x, x, x)
    with pytest.raises(ValueError, match=r"attn_mask must have the shape \[4, 4\] or \[4, 4, 4\], but has \[1, 4\]"):
        nn.MultiheadAttention(6, 2)(x, x, x, attn_mask=torch.zeros(1, 4))
    with pytest.raises(ValueError, match=r"MultiheadAttention: .* \[4, 1, 6\]"):
        nn.MultiheadAttention(6, 2)(x, x[:, :1], x[:, :1])
    attention = nn.MultiheadAttention(6, 2)
    attention.in_proj_weight = torch.nn.Parameter(torch.ones(20, 6))
    with pytest.raises(ValueError, match=r"MultiheadAttention: .* \[18, 6\], but has \[20, 6\]"):
        attention(x, x, x)
