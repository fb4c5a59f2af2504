"""An accelerated model under `argand.torch.autocast`, beside itself in 32 bits."""

import torch
from torch import Tensor

from agreement import noise_like
from argand.torch import GradScaler, accelerate, autocast
from before_and_after import squared_error
from method import Contender, host_timer, relative_error
from problem import Bench
from public_models import MODELS
from records import Record
from rows import Row
from training import SAMPLE_SECONDS

STEPS = 20
PRECISIONS = {"f32": None, "f16": torch.float16, "bf16": torch.bfloat16}


class Training:
    """Adam fits the model to a target of noise."""

    def __init__(self, name: str, precision: torch.dtype | None) -> None:
        torch.manual_seed(0)
        model, self.x = MODELS[name]()
        self.model = accelerate(model)
        self.target = noise_like(model(self.x))
        self.optimizer = torch.optim.Adam(model.parameters())
        self.scope = autocast("cpu", precision, enabled=precision is not None)
        self.scaler = GradScaler("cpu", enabled=precision == torch.float16)

    def output(self) -> Tensor:
        with self.scope:
            y: Tensor = self.model(self.x)
        return y

    def saved_bytes(self) -> int:
        """Of all that autograd keeps for the backward pass, other than the parameters themselves."""
        storages: set[torch.UntypedStorage] = set()
        with torch.autograd.graph.saved_tensors_hooks(lambda x: storages.add(x.untyped_storage()), lambda x: x):
            self.output()
        return sum(storage.nbytes() for storage in storages - {x.untyped_storage() for x in self.model.parameters()})

    def step(self) -> Tensor:
        self.optimizer.zero_grad()
        loss = squared_error(self.output().to(self.target.dtype), self.target)
        self.scaler.scale(loss).backward()
        self.scaler.step(self.optimizer)
        self.scaler.update()
        return loss.detach()

    def loss_curve(self) -> Tensor:
        """A step that the scaler skips is taken again."""
        losses: list[Tensor] = []
        while len(losses) < STEPS:
            if (scale := self.scaler.get_scale()) < 1:
                raise SystemExit(f"the gradients of {type(self.model).__name__} overflow at every scale")
            torch.manual_seed(len(losses))
            loss = self.step()
            if self.scaler.get_scale() >= scale:
                losses.append(loss)
        return torch.stack(losses)


def beside_32_bits(row: Row, bench: Bench) -> Record:
    """The saved bytes and the time of a step, as shares of those in 32 bits, and the loss curves' difference."""
    runs = {side: Training(row.name, precision) for side, precision in PRECISIONS.items()}
    saved = {side: run.saved_bytes() for side, run in runs.items()}
    curves = {side: run.loss_curve() for side, run in runs.items()}
    times, _ = bench.race([Contender(side, list, host_timer(run.step)) for side, run in runs.items()], SAMPLE_SECONDS)
    record: Record = {"saved": saved["f32"] / 1e6}
    for side in ("f16", "bf16"):
        record[f"{side}_saved"] = saved[side] / saved["f32"]
        record[f"{side}_curve"] = relative_error(curves[side], curves["f32"])
        record[f"{side}_time"] = times[side] / times["f32"]
    return record
