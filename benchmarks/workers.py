"""Argand's side of a comparison: processes of argand_bench_worker, one for each dtype and layout of a row."""

import contextlib
import json
import select
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from freed_memory import plain_environment
from method import Contender
from rows import Row


class WorkerError(Exception):
    """A worker has failed, and has ended."""


class Worker:
    """A process that runs one row in Argand. `patience` is the seconds that an answer may take."""

    def __init__(self, command: Sequence[str], threads: int, patience: float | None) -> None:
        environment = plain_environment() | {"OMP_NUM_THREADS": str(threads)}
        self.process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=environment
        )
        self.patience = patience
        self.info = self.receive()

    def receive(self) -> Any:
        assert self.process.stdout is not None
        if not select.select([self.process.stdout], [], [], self.patience)[0]:
            self.stop()
            raise WorkerError(f"the benchmark worker gave no answer in {self.patience} s")
        line = self.process.stdout.readline()
        if not line:
            raise WorkerError(f"the benchmark worker has stopped with status {self.process.wait()}")
        answer = json.loads(line)
        if isinstance(answer, dict) and "error" in answer:
            self.stop()
            raise WorkerError(answer["error"])
        return answer

    def ask(self, request: dict[str, Any]) -> Any:
        with contextlib.suppress(BrokenPipeError):  # receive() says why
            print(json.dumps(request), file=self.process.stdin, flush=True)
        return self.receive()

    def stop(self) -> None:
        self.process.kill()
        self.process.wait()


@dataclass(frozen=True)
class Loaded:
    """A row in one layout in a worker. The options `implementation`, `threads` and `accuracy` replace the run's."""

    worker: Worker
    row: Row
    request: dict[str, Any]

    def contender(self, side: str, **options: Any) -> Contender:
        request = self.request | options
        answer = self.worker.ask(request | {"do": "check"})
        real = np.finfo(self.row.numpy_dtype).dtype
        dtypes = [np.result_type(real, np.complex64) if is_complex else real for is_complex in answer["complex"]]
        folder = Path(request["folder"])
        results = [torch.from_numpy(np.fromfile(folder / f"result{i}", dtype)) for i, dtype in enumerate(dtypes)]

        def time(calls: int) -> float:
            return float(self.worker.ask(request | {"do": "time", "calls": calls}))

        return Contender(side, lambda: results, time, tuple(answer["kernels"]))

    def time_each(self, calls: int) -> list[float]:
        return list(self.worker.ask(self.request | {"do": "time_each", "calls": calls}))

    def memory(self) -> dict[str, int]:
        return dict(self.worker.ask(self.request | {"do": "memory"}))


class Workers:
    """As many workers as a measurement needs. `options` go with every request."""

    def __init__(
        self, program: Path, device: str, threads: int, options: dict[str, Any], patience: float | None = None
    ) -> None:
        self.start = partial(Worker, [str(program), device], threads, patience)
        self.folder = tempfile.TemporaryDirectory()
        self.options = options | {"threads": threads, "folder": self.folder.name}
        self.idle = [self.start()]
        self.busy: list[Worker] = []
        self.info = self.idle[0].info

    def release(self) -> None:
        """Ends the use of all that was loaded. Workers that have ended are left out."""
        self.idle = [worker for worker in self.busy + self.idle if worker.process.poll() is None]
        self.busy = []

    def stop(self) -> None:
        """Later rows get new processes."""
        for worker in self.busy + self.idle:
            worker.stop()
        self.release()

    def read_audio(self, path: Path) -> torch.Tensor:
        """The file's first channel. The peers have no decoder for Ogg."""
        self.idle = self.idle or [self.start()]
        self.idle[0].ask(self.options | {"do": "read_audio", "path": str(path)})
        return torch.from_numpy(np.fromfile(Path(self.folder.name, "audio"), np.float32))

    def load(
        self,
        row: Row,
        operands: Sequence[torch.Tensor],
        cotangent: torch.Tensor | None = None,
        layouts: Sequence[bool] = (),
        **details: Any,
    ) -> list[Loaded]:
        """The row in each of its layouts, or in the given ones, until the next `release`."""
        folder = Path(self.folder.name)
        for i, operand in enumerate(operands):
            operand.cpu().numpy().tofile(folder / f"input{i}")
        if row.backward and cotangent is not None:
            cotangent.cpu().numpy().tofile(folder / "cotangent")
        request = asdict(row) | {"do": "load", "padding": row.padding, "dtypes": row.dtypes} | self.options | details
        loaded = []
        for layout in layouts or row.layouts:
            self.busy.append(self.idle.pop(0) if self.idle else self.start())
            self.busy[-1].ask(request | {"channels_last": layout})
            loaded.append(Loaded(self.busy[-1], row, self.options))
        return loaded
