"""Whole models from other people's packages, before and after `accelerate`. agreement.py defines the differences."""

import copy
import warnings

import pytest
import torch
from torch import nn

from agreement import differences, noise_like, plain_and_accelerated, same_state
from argand.torch import autocast
from public_models import MODELS


@pytest.fixture(scope="module", params=MODELS)
def models(request):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        made = plain_and_accelerated(MODELS[request.param])
    # What a package says as it is imported is its own affair.
    assert not [str(warning.message) for warning in caught if "accelerate" in str(warning.message)]
    return made


@pytest.mark.filterwarnings("error")
def test_an_accelerated_model_agrees_with_the_plain_one(models):
    plain, accelerated, x = models
    assert same_state(plain, accelerated)
    for training in (True, False):
        found = differences(plain.train(training), accelerated.train(training), x)
        assert max(found) <= 1e-4, f"{found} with training={training}"


@pytest.mark.filterwarnings("ignore:.*support is experimental")
def test_an_accelerated_model_trains_in_16_bits(models):
    model, x = copy.deepcopy(models[1]).train(), models[2]

    def one_pass(precision):
        torch.manual_seed(1)
        with autocast("cpu", precision, enabled=precision is not None):
            y = model(x).cfloat()
        gradients = torch.autograd.grad(y, list(model.parameters()), noise_like(y) / 16, materialize_grads=True)
        return [torch.view_as_real(z).flatten() for z in (y, torch.cat([z.flatten().cfloat() for z in gradients]))]

    wanted = one_pass(None)
    # Rounding changes some winners of max pooling, and CDS divides by values near 0. So only directions are compared.
    for precision, least in ((torch.float16, 0.95), (torch.bfloat16, 0.6)):
        if precision == torch.bfloat16 and not hasattr(torch, "bcomplex32"):
            continue  # Complex operands then stay in 32 bits.
        for ours, theirs in zip(one_pass(precision), wanted, strict=True):
            assert not torch.equal(ours, theirs)
            assert torch.cosine_similarity(ours, theirs, 0) > least


def test_the_measure_excuses_only_gradients_that_are_zero():
    def model(factor):
        torch.manual_seed(0)
        layers = nn.Sequential(nn.Linear(8, 8), nn.BatchNorm1d(8))
        layers[0].bias.register_hook(lambda noise: -noise)
        layers[1].bias.register_hook(lambda gradient: factor * gradient)
        return layers

    plain, x = model(1), torch.randn(16, 8)
    plain[0].bias.register_hook(lambda noise: -noise)
    assert 0 < differences(plain, model(1), x).gradients < 1e-5
    assert differences(plain, model(1.001), x).gradients == pytest.approx(1e-3, rel=0.01)
    assert differences(plain, model(float("nan")), x).gradients == float("inf")
