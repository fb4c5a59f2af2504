"""Compares an adapter, or an accelerated model, with the package's own."""

import copy
import inspect
import sys
import warnings
from functools import cache
from unittest.mock import patch

import torch
from torch.utils._pytree import tree_leaves

from argand.torch import accelerate
from argand.torch.adapters._registry import adapter_for


def adapted(layer, *args, **kwargs):
    return adapter_for(type(layer)).forward(layer, *args, **kwargs)


def with_zeros(*shape, dtype=torch.complex64):
    """Noise with the four signed zeros, and with points on both axes."""
    z = torch.randn(shape, dtype=dtype)
    parts = torch.view_as_real(z).view(-1, 2)
    parts[::3, 0], parts[::6, 0], parts[::4, 1], parts[::12, 1] = 0.0, -0.0, 0.0, -0.0
    parts[1], parts[2] = torch.tensor([0.0, 0.0]), torch.tensor([0.0, -0.0])
    parts[3] = torch.tensor([-0.0, 0.0])
    return z


def channels_last(x):
    return x.movedim(1, -1).contiguous().movedim(-1, 1) if x.dim() > 1 else x


def _step(forward, layer, inputs, options):
    """The results, the gradients, the buffers and the generator's state after one call."""
    inputs = [x.clone().requires_grad_() for x in inputs]
    torch.manual_seed(1)
    result = forward(layer, *inputs, **options)
    assert result is not NotImplemented
    state, outputs = torch.get_rng_state(), tree_leaves(result)
    loss = sum((y * torch.randn(y.shape).to(y.dtype) * (1 + 2j)).real.sum() for y in outputs if y.requires_grad)
    gradients = torch.autograd.grad(loss, [*inputs, *layer.parameters()], allow_unused=True)
    return [*outputs, *gradients, *(x.detach().clone() for x in layer.buffers()), state]


def _call(layer, *args, **kwargs):
    return layer(*args, **kwargs)


@cache
def _atan2_has_a_gradient_at_zero():
    zero = torch.zeros((), requires_grad=True)
    return not torch.autograd.grad(torch.atan2(zero, zero), zero)[0].isnan()


def _assert_close(found, wanted):
    for a, b in zip(found, wanted, strict=True):
        # Where the package's gradient is NaN only on an older PyTorch, any number will do.
        if b is not None and not _atan2_has_a_gradient_at_zero():
            b = torch.where(b.isnan(), a, b)
        # A gradient that is 0 in theory, as that of a bias in front of a norm, holds only rounding errors.
        size = 1.0 if b is None else max(b.abs().max().item(), 1.0)
        torch.testing.assert_close(a, b, rtol=0, atol=1e-4 * size)


def _assert_same_steps(theirs, ours, forward, inputs, reordered, options):
    for training, given in ((True, inputs), (True, reordered), (False, reordered)):
        wanted = _step(_call, theirs.train(training), inputs, options)
        found = _step(forward, ours.train(training), given, options)
        _assert_close(found, wanted)
        for buffer in theirs.buffers():
            buffer.detach_()


def assert_same_layer(layer, *inputs, **options):
    """In training and evaluation, in two memory orders, and with parameters that have left their initial values."""
    with torch.no_grad():
        for parameter in layer.parameters():
            parameter.add_(0.2 * torch.rand_like(parameter))
    reordered = [channels_last(x) for x in inputs]
    _assert_same_steps(layer, copy.deepcopy(layer), adapted, inputs, reordered, options)


def accelerated(model):
    """A copy, in which every layer that has an adapter must have passed its probe."""
    with warnings.catch_warnings(action="error"):
        fast = accelerate(copy.deepcopy(model))
    for plain, layer in zip(model.modules(), fast.modules(), strict=True):
        assert adapter_for(type(plain)) is None or type(layer) is not type(plain)
    return fast


def assert_same_model(model, *inputs, declining=()):
    """No layer that has an adapter may fall back on its own `forward`, unless its class is among `declining`."""
    fast = accelerated(model)
    kinds = {type(layer) for layer in model.modules() if adapter_for(type(layer))} - set(declining)

    # A profiler watches for them, since patching a `forward` would turn its adapter off.
    def watch(frame, event, _):
        if event == "call" and frame.f_code.co_name == "forward":
            for kind in kinds:
                is_own = frame.f_code is inspect.unwrap(kind.forward).__code__
                assert not (is_own and isinstance(frame.f_locals["self"], kind)), kind.__name__

    def without_own_forwards(layer, *args):
        sys.setprofile(watch)
        try:
            return layer(*args)
        finally:
            sys.setprofile(None)

    with patch("argand.torch._acceleration.adapted._is_small", return_value=False):
        _assert_same_steps(model, fast, without_own_forwards, inputs, inputs, {})


def assert_traces(model, *inputs):
    """Dynamo takes the accelerated model as one graph, which gives the plain model's results."""
    fast = torch.compile(accelerated(model), fullgraph=True, backend="eager")
    _assert_close(_step(_call, fast, inputs, {}), _step(_call, model, inputs, {}))
