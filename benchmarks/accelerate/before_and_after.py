"""A training step with Adam, before and after `accelerate`."""

import warnings
from collections.abc import Callable
from itertools import pairwise

import torch
from torch import Tensor, nn

from agreement import differences, noise_like, plain_and_accelerated, same_state
from method import Contender, host_timer
from problem import Bench
from public_models import MODELS, Subject
from records import MISSED, Record
from rows import Row
from training import SAMPLE_SECONDS

# Adam makes its state in the first step, and the allocators settle in the next.
WARM_STEPS = 3


def squared_error(y: Tensor, target: Tensor) -> Tensor:
    """PyTorch's mse_loss takes no complex values."""
    error = y - target
    return (torch.view_as_real(error) if error.is_complex() else error).square().mean()


def training_step(model: nn.Module, x: Tensor) -> Callable[[], None]:
    """Warmed up. The target is noise."""
    optimizer = torch.optim.Adam(model.parameters())
    target = noise_like(model(x))

    def step() -> None:
        optimizer.zero_grad()
        squared_error(model(x), target).backward()
        optimizer.step()

    for _ in range(WARM_STEPS):
        step()
    return step


def step_times(plain: nn.Module, accelerated: nn.Module, x: Tensor, bench: Bench) -> tuple[float, float]:
    models = {"PyTorch": plain, "Argand": accelerated}
    contenders = [Contender(side, list, host_timer(training_step(model, x))) for side, model in models.items()]
    times, _ = bench.race(contenders, SAMPLE_SECONDS)
    return times["PyTorch"], times["Argand"]


def timed(plain: nn.Module, accelerated: nn.Module, x: Tensor, bench: Bench) -> Record:
    before, after = step_times(plain, accelerated, x, bench)
    return {"pytorch": before, "ours": after, "ratio": before / after}


def eager(row: Row, bench: Bench) -> Record:
    plain, accelerated, x = plain_and_accelerated(MODELS[row.name])
    state = same_state(plain, accelerated)
    found = differences(plain, accelerated, x)
    return timed(plain, accelerated, x, bench) | found._asdict() | {"same_state": state}


def why_not_compiled(model: nn.Module, x: Tensor) -> str:
    """Empty if both passes compile as one graph."""
    try:
        y = torch.compile(model, fullgraph=True)(x)
        y.backward(torch.ones_like(y))
    except Exception as error:  # the compiler's errors have no common class
        return str(error).strip().partition("\n")[0].replace("|", "/")[:80] or type(error).__name__
    return ""


def compiled(row: Row, bench: Bench) -> Record:
    torch.compiler.reset()
    plain, accelerated, x = plain_and_accelerated(MODELS[row.name])
    unmeasured: Record = dict.fromkeys(("pytorch", "ours", "ratio", "outputs", "gradients", "buffers"), "")
    if reason := why_not_compiled(plain, x):
        return unmeasured | {"remark": f"The plain model does not compile: {reason}"}
    if reason := why_not_compiled(accelerated, x):
        return unmeasured | {"remark": f"Only the plain model compiles {MISSED}: {reason}"}
    before, after = (torch.compile(model, fullgraph=True) for model in (plain, accelerated))
    # The reference is the eager model, from which the compiled plain one may differ too. The input's gradient would
    # take a second compilation.
    found = differences(plain, after, x, of_input=False)
    return timed(before, after, x, bench) | found._asdict() | {"remark": ""}


def real_network() -> Subject:
    """Small, so that any cost for each layer or call would show."""
    model = nn.Sequential()
    for inputs, outputs in pairwise((1, 16, 32)):
        model.extend([nn.Conv2d(inputs, outputs, 3), nn.BatchNorm2d(outputs), nn.ReLU(), nn.MaxPool2d(2)])
    return model.extend([nn.Flatten(), nn.Linear(800, 64), nn.Tanh(), nn.Linear(64, 10)]), torch.randn(32, 1, 28, 28)


def nothing_to_gain(row: Row, bench: Bench) -> Record:
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        models = plain_and_accelerated(real_network)
    before, after = step_times(*models, bench)
    return {"pytorch": before, "ours": after, "over_plain": after / before, "warns": bool(caught)}
