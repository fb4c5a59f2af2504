"""argand.torch.GradScaler. Its scale is a power of two, so unscaling is exact."""

import pickle

import pytest
import torch
from torch import nn
from torch.testing import assert_close

from argand.torch import GradScaler
from support import DEVICE, on_device

pytestmark = on_device


def scaler(**options):
    return GradScaler(DEVICE.type, **options)


class Trainer:
    """Complex, lazily conjugated, sparse and real gradients, with plain, foreach and fused optimizers."""

    def __init__(self):
        torch.manual_seed(0)
        self.complex = [nn.Parameter(torch.randn(3, 3, dtype=dtype)) for dtype in (torch.cfloat, torch.cdouble)]
        self.table = nn.Parameter(torch.randn(5, 3, dtype=torch.cfloat))
        self.real = [nn.Parameter(torch.randn(3)) for _ in range(2)]
        self.dense = [*self.complex, *self.real]
        unused = nn.Parameter(torch.zeros(1, dtype=torch.cfloat))
        self.optimizers = [
            torch.optim.Adam([*self.complex, self.real[0], unused], eps=1.0, foreach=True),
            torch.optim.SGD([self.table], lr=0.1),
            torch.optim.Adam(self.real[1:], eps=1.0, fused=True),
        ]

    def backward(self, scale):
        for optimizer in self.optimizers:
            optimizer.zero_grad()
        rows = torch.gather(self.table, 0, torch.tensor([[0, 1, 1], [0, 4, 2]]), sparse_grad=True)
        scale((rows @ self.complex[0] * self.real[0] * self.complex[1][0] + self.real[1]).abs().sum()).backward()

    def values(self):
        return [x.detach().clone() for x in (*self.dense, self.table)]


@pytest.mark.parametrize("clips", [False, True])
def test_steps_are_those_without_a_scale(clips):
    def trained(scaler):
        trainer = Trainer()
        for _ in range(3):
            trainer.backward(scaler.scale)
            if scaler.is_enabled():
                trainer.complex[0].grad = trainer.complex[0].grad.conj_physical().conj()
            if clips:
                for optimizer in trainer.optimizers:
                    scaler.unscale_(optimizer)
                assert nn.utils.clip_grad_norm_(trainer.dense, 0.5) > 0.5
            for optimizer in trainer.optimizers:
                scaler.step(optimizer)
            scaler.update()
        return trainer.values()

    growing = scaler(growth_interval=2)
    assert_close(trained(growing), trained(scaler(enabled=False)))
    assert growing.get_scale() == 2**17


@pytest.mark.parametrize("fault", [complex("inf"), complex(0, float("inf")), complex(0, float("nan"))])
@pytest.mark.parametrize("sparse", [False, True])
def test_a_step_is_skipped_if_either_part_overflows(fault, sparse):
    trainer, scaling = Trainer(), scaler()
    trainer.backward(scaling.scale)
    (trainer.table.grad._values() if sparse else trainer.complex[0].grad)[0] = fault
    before = trainer.values()
    for optimizer in trainer.optimizers:
        scaling.step(optimizer)
    scaling.update()
    moved = [not torch.equal(*pair) for pair in zip(before, trainer.values(), strict=True)]
    assert moved == [sparse, sparse, sparse, True, not sparse]
    assert scaling.get_scale() == 2**15


def test_the_state_dict_is_pytorchs():
    theirs, ours = torch.amp.GradScaler(DEVICE.type, init_scale=8, growth_interval=7), scaler()
    ours.load_state_dict(theirs.state_dict())
    assert pickle.loads(pickle.dumps(ours)).state_dict() == theirs.state_dict()


def test_16_bit_gradients_are_refused_as_in_pytorch():
    parameter, scaling = nn.Parameter(torch.ones(2, dtype=torch.cfloat).chalf()), scaler()
    scaling.scale(parameter.cfloat().abs().sum()).backward()
    with pytest.raises(ValueError, match="FP16 gradients"):
        scaling.unscale_(torch.optim.SGD([parameter]))
