"""LRU and S4D beside their definitions."""

import pytest
import torch

from argand.torch import nn
from support import DEVICE

KEYS = {
    nn.LRU: {"nu_log", "theta_log", "gamma_log", "B", "C", "D"},
    nn.S4D: {"log_dt", "log_A_real", "A_imag", "C", "D"},
}


def by_definition(layer, x, h):
    outputs = []
    for step in x:
        if isinstance(layer, nn.LRU):
            h = (1j * layer.theta_log.exp() - layer.nu_log.exp()).exp() * h + layer.gamma_log.exp() * (
                (step + 0j) @ layer.B.T
            )
            outputs.append(h @ layer.C.T + layer.D * step)
        else:
            a = 1j * layer.A_imag - layer.log_A_real.exp()
            pole = (a * layer.log_dt.exp()[:, None]).exp()
            h = pole * h + (pole - 1) / a * step[..., None]
            outputs.append((layer.C * h).sum(-1) + layer.D * step)
    y = torch.stack(outputs)
    return (y if x.is_complex() or layer.D.is_complex() else y.real), h


@pytest.mark.parametrize("kind", KEYS)
@pytest.mark.parametrize(("length", "dtype"), [(1, torch.float64), (10, torch.complex128), (67, torch.float64)])
def test_values_and_gradients_follow_the_definition(kind, length, dtype):
    torch.manual_seed(0)
    layer = kind(3, 4, device=DEVICE, dtype=dtype)
    x = torch.randn(length, 2, 3, dtype=torch.float64, device=DEVICE, requires_grad=True)
    start = torch.randn_like(layer(x)[1]).requires_grad_()

    def with_gradients(output, state):
        loss = (output + 1).norm() + (state + 1).norm()
        return output, state, *torch.autograd.grad(loss, [x, start, *layer.parameters()])

    torch.testing.assert_close(with_gradients(*layer(x, start)), with_gradients(*by_definition(layer, x, start)))


@pytest.mark.parametrize("dtype", [torch.float32, torch.complex64])
def test_a_bad_sample_spoils_only_the_later_outputs_of_its_feature(dtype):
    torch.manual_seed(0)
    layer, x = nn.S4D(2, 3, device=DEVICE, dtype=dtype), torch.randn(70, 2, device=DEVICE)
    expected = layer(x)[0].detach()
    x[20, 0], x[50, 1] = torch.inf, torch.nan
    is_spoiled = torch.arange(70, device=DEVICE)[:, None] >= torch.tensor([20, 50], device=DEVICE)
    output = layer(x)[0]
    assert torch.equal(output.isnan(), is_spoiled)
    assert torch.equal(output[~is_spoiled], expected[~is_spoiled])


@pytest.mark.parametrize("kind", KEYS)
def test_layouts_casts_and_keys(kind):
    torch.manual_seed(0)
    layer, x = kind(3, 4, batch_first=True, device=DEVICE), torch.randn(2, 9, 3, device=DEVICE)
    assert set(layer.state_dict()) == KEYS[kind]
    output, state = layer(x)
    torch.testing.assert_close(layer(x[1]), (output[1], state[1]))
    torch.testing.assert_close(layer(x[:, :0], state)[1], state)
    with torch.autocast(DEVICE.type, torch.bfloat16):
        torch.testing.assert_close(layer(x), (output.bfloat16(), state))
    assert [result.dtype for result in layer.half()(x.half())] == [torch.float16, torch.complex64]
    with pytest.raises(ValueError, match=r"the state must be \[2, "):
        layer(x, state[0])
