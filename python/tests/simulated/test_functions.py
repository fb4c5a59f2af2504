"""The whole package, with each of its calls sent through the simulated device."""

import copy

import pytest
import torch
from torch.testing import assert_close

import argand.torch
from argand.torch import functional
from differential.table import ROWS
from differential.test_differential import assert_matches_pytorch

from .runtime import queued_calls

# One for each dtype.
CASES = 8
# The host checks the window or cuSOLVER's convergence, or reads the result or its size, as in PyTorch.
WAITING = ("istft", "inverse_spectrogram", "eigh", "svd", "pinv", "lstsq", "nonzero", "masked_select", "allclose")

pytestmark = [pytest.mark.filterwarnings("ignore::UserWarning"), pytest.mark.usefixtures("detour")]


@pytest.mark.parametrize("name", ROWS)
def test_values_and_gradients_match_pytorch(name):
    assert_matches_pytorch(ROWS[name], CASES)


@pytest.mark.parametrize("name", ROWS)
def test_values_and_gradients_come_from_the_replay_of_a_graph(name, detour):
    assert_matches_pytorch(ROWS[name], 2)  # the warm-up, in which cuFFT makes its plans
    detour.captures = True
    if name in WAITING:
        with pytest.raises(ValueError, match="captur"):
            assert_matches_pytorch(ROWS[name], 2)
    else:
        assert_matches_pytorch(ROWS[name], 2)


@pytest.mark.parametrize("name", ["MultiheadAttention", "BatchNorm1d"])
def test_layers_that_run_the_code_of_the_cpp_ones_work_in_a_graph(name, detour):
    ours, theirs = (
        getattr(library, name)(4, 2) if name == "MultiheadAttention" else getattr(library, name)(4, momentum=None)
        for library in (argand.torch.nn, torch.nn)
    )
    ours.load_state_dict(theirs.state_dict())
    for captures in (False, True, True):
        detour.captures, inputs = captures, [torch.randn(5, 4)] * (3 if name == "MultiheadAttention" else 1)
        assert_close(ours(*inputs), theirs(*inputs))
        assert_close(ours.state_dict(), theirs.state_dict())


def test_an_accelerated_complex_network_trains_as_on_the_cpu(monkeypatch):
    monkeypatch.setattr("argand.torch.nn._activation._LEAST_ELEMENTS", 0)
    plain = torch.nn.Sequential(
        torch.nn.Conv1d(1, 4, 5, padding="same", dtype=torch.cfloat),
        torch.nn.Tanh(),
        torch.nn.Conv1d(4, 1, 3, padding="same", dtype=torch.cfloat),
    )
    accelerated = copy.deepcopy(plain)
    argand.torch.accelerate(accelerated)
    x = 0.3 * torch.randn(4, 1, 32, dtype=torch.cfloat)

    def losses_of(model, loss_of):
        optimizer = torch.optim.SGD(model.parameters(), lr=0.2)
        losses = []
        for _ in range(10):
            optimizer.zero_grad()
            loss = loss_of(model(x), x)
            loss.backward()
            optimizer.step()
            losses.append(loss.detach())
        return torch.stack(losses)

    calls = queued_calls()
    ours = losses_of(accelerated, functional.mse_loss)
    assert queued_calls() > calls + 100
    assert_close(ours, losses_of(plain, lambda y, target: (y - target).abs().square().mean()))
    assert ours[-1] < ours[0] / 2
