"""The Transformer encoder layer, beside PyTorch's."""

import copy

import pytest
import torch
from torch.testing import assert_close

from argand.torch import accelerate, functional, nn
from support import assert_same_gradients, on_device

F64, C128 = torch.float64, torch.complex128


def perturbed(layer):
    with torch.no_grad():
        for parameter in layer.parameters():
            parameter.add_(torch.randn_like(parameter), alpha=0.3)
    return layer


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"norm_first": True, "activation": "gelu", "batch_first": True, "layer_norm_eps": 0.1},
        {"bias": False, "activation": torch.tanh},
    ],
)
@on_device
def test_a_real_layer_loads_pytorchs_state_and_gives_its_results(options):
    ours, theirs = (library.TransformerEncoderLayer(6, 2, 5, 0.0, **options, dtype=F64) for library in (nn, torch.nn))
    ours.load_state_dict(perturbed(theirs).state_dict())
    x = torch.randn(3, 4, 6, dtype=F64, requires_grad=True)
    src = x if options.get("batch_first") else x.transpose(0, 1)
    padding, future = torch.arange(4) > torch.tensor([[1], [2], [3]]), torch.ones(4, 4, dtype=torch.bool).triu(1)
    for masks in [(), (future, padding), (torch.randn(6, 4, 4, dtype=F64),), (future, None, True)]:
        assert_same_gradients(ours(src, *masks), theirs(src, *masks), [x])
    assert_close(ours(src, is_causal=True), theirs(src, future))
    assert_close(ours(x[0]), theirs(x[0]))
    for layer in (ours, theirs):
        layer(src).sin().sum().backward()
    assert_close([p.grad for p in ours.parameters()], [p.grad for p in theirs.parameters()])


@pytest.mark.parametrize("dtype", [F64, C128])
@on_device
def test_rotary_positions_turn_each_heads_queries_and_keys(dtype):
    layer = perturbed(nn.TransformerEncoderLayer(8, 2, 5, 0.0, "gelu", dtype=dtype, rotary=True, rotary_base=9))
    x, attention = torch.randn(5, 8, dtype=dtype, requires_grad=True), layer.self_attn
    query, key, value = (x @ attention.in_proj_weight.T + attention.in_proj_bias).view(5, 3, 2, 4).permute(1, 2, 0, 3)
    query, key = (functional.rotary_embedding(heads, 9) for heads in (query, key))
    weights = ((query @ key.mH).real / 2).softmax(-1).to(dtype)
    y = layer.norm1(x + attention.out_proj((weights @ value).transpose(0, 1).flatten(1)))
    assert_same_gradients(layer(x), layer.norm2(y + layer.linear2(functional.cgelu(layer.linear1(y)))), [x])


@pytest.mark.filterwarnings("ignore:enable_nested_tensor", "ignore:.*nested tensors")
def test_pytorchs_encoder_stacks_it():
    layers = [library.TransformerEncoderLayer(4, 2, 5, batch_first=True) for library in (nn, torch.nn)]
    ours, theirs = (torch.nn.TransformerEncoder(layer, 2).eval() for layer in layers)
    ours.load_state_dict(perturbed(theirs).state_dict())
    x, padding = torch.randn(2, 3, 4), torch.arange(3) > torch.tensor([[1], [2]])
    with torch.no_grad():
        assert_close(*(encoder(x, src_key_padding_mask=padding)[~padding] for encoder in (ours, theirs)))


def test_accelerate_adopts_a_complex_layer():
    theirs = torch.nn.TransformerEncoderLayer(4, 2, 5, dtype=C128).eval()
    ours, x = nn.TransformerEncoderLayer(4, 2, 5, dtype=C128).eval(), torch.randn(3, 2, 4, dtype=C128)
    ours.load_state_dict(theirs.state_dict())
    assert_close(accelerate(copy.deepcopy(theirs))(x), ours(x))


@pytest.mark.filterwarnings("ignore:enable_nested_tensor")
@pytest.mark.parametrize("library", [nn, torch.nn])
def test_pytorchs_encoder_passes_boolean_masks_to_complex_layers(library):
    layer = library.TransformerEncoderLayer(4, 2, 5, batch_first=True, dtype=C128)
    encoder, x = accelerate(torch.nn.TransformerEncoder(layer, 1)).eval(), torch.randn(2, 3, 4, dtype=C128)
    padding, future = torch.arange(3) > torch.tensor([[1], [2]]), torch.ones(3, 3, dtype=torch.bool).triu(1)
    with torch.no_grad():
        for masks in [(None, padding), (future, padding)]:
            assert_close(encoder(x, *masks), encoder.layers[0](x, *masks))


@pytest.mark.parametrize("keys", [3, 130])
def test_the_result_of_attention_may_be_changed_in_place(keys):
    query, key = (torch.randn(length, 2, dtype=F64, requires_grad=True) for length in (2, keys))
    y = functional.scaled_dot_product_attention(query, key, key)
    y += query
    assert_same_gradients(y, (query @ key.T / 2**0.5).softmax(-1) @ key + query, [query, key])
