"""Times Argand beside PyTorch and JAX and prints Markdown tables of ratios. docs/performance.md gives the method."""

import argparse
import json
import os
import re
import statistics
import subprocess
import tempfile
import time
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

import peers
from rows import TABLES, Array, Contender, Row

# Relative to the norm of the double-precision result: the output's rounding, or the accumulator's.
TOLERANCES = {"f64": 1e-13, "f32": 2e-5, "f16": 2.0**-11, "bf16": 2.0**-8}
SAMPLE_SECONDS = 0.05
# Idle OpenMP threads spin for a while, and would take a core from the next side.
SETTLE_SECONDS = 0.03


class Worker:
    """A process that runs one row in Argand."""

    def __init__(self, program: Path, threads: int) -> None:
        environment = os.environ | {"OMP_NUM_THREADS": str(threads)}
        self.process = subprocess.Popen(
            [program], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=environment
        )
        self.info = self.receive()

    def receive(self) -> Any:
        assert self.process.stdout is not None
        line = self.process.stdout.readline()
        if not line:
            raise SystemExit("the benchmark worker has stopped")
        return json.loads(line)

    def ask(self, request: dict[str, Any]) -> Any:
        print(json.dumps(request), file=self.process.stdin, flush=True)
        return self.receive()

    def contender(self, side: str, row: Row, folder: Path, channels_last: bool, implementation: str) -> Contender:
        self.ask(
            asdict(row) | {"folder": str(folder), "channels_last": channels_last, "implementation": implementation}
        )
        count = 1 + len(row.shapes) * row.backward
        results = [np.fromfile(folder / f"result{i}", row.numpy_dtype) for i in range(count)]
        return Contender(side, lambda: results, lambda calls: float(self.ask({"calls": calls})))


def random_array(generator: np.random.Generator, row: Row, shape: tuple[int, ...]) -> Array:
    values = generator.standard_normal((2, *shape))
    return peers.rounded(
        (values[0] + 1j * values[1] if row.is_complex else values[0]).astype(row.numpy_dtype), row.dtype
    )


def check(row: Row, contender: Contender, expected: Sequence[Array]) -> None:
    for got, wanted in zip(contender.results(), expected, strict=True):
        error = np.linalg.norm(got.ravel() - wanted.ravel()) / np.linalg.norm(wanted)
        # Single precision cannot order two moduli that differ in their last digit, so a few winners may differ.
        wrong = np.mean(got.ravel() != wanted.ravel()) > 1e-5 if row.op == "maxpool" else False
        if wrong or (row.op != "maxpool" and not error <= TOLERANCES[row.dtype.removeprefix("c")]):
            raise SystemExit(
                f"{row.name} in {row.dtype}: {contender.side} is wrong, with a relative error of {error:.2g}"
            )


def median_times(contenders: Sequence[Contender], rounds: int) -> dict[str, float]:
    """The time of each side in its best layout. Sides take turns, so that a busy spell hits all alike."""
    warm = [min(contender.time(1), contender.time(1)) for contender in contenders]
    calls = [max(1, round(SAMPLE_SECONDS / seconds)) for seconds in warm]
    samples: list[list[float]] = [[] for _ in contenders]
    for index in range(rounds):
        for i, contender in enumerate(contenders):
            best = (
                min(min(s) for s, c in zip(samples, contenders, strict=True) if c.side == contender.side)
                if index
                else 0
            )
            if index >= 3 and min(samples[i]) > 1.5 * best:
                continue
            time.sleep(SETTLE_SECONDS)
            samples[i].append(contender.time(calls[i]))
    times: dict[str, float] = {}
    for contender, seconds in zip(contenders, samples, strict=True):
        times[contender.side] = min(times.get(contender.side, float("inf")), statistics.median(seconds))
    return times


def measure(row: Row, workers: Sequence[Worker], arguments: argparse.Namespace) -> dict[str, float]:
    generator = np.random.default_rng(0)
    operands = [random_array(generator, row, shape) for shape in row.shapes]
    cotangent = random_array(generator, row, peers.output_shape(row))
    # The peers have no 16-bit complex layers on the CPU, so those rows are compared with our own 32-bit ones.
    is_16_bit = row.dtype.endswith("16")
    sides = {"Argand": row} | ({"Argand cf32": replace(row, dtype="cf32")} if is_16_bit else {})
    idle = iter(workers)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for i, operand in enumerate(operands):
            operand.tofile(folder / f"input{i}")
        cotangent.tofile(folder / "cotangent0")
        contenders = [
            next(idle).contender(side, variant, folder, layout, arguments.implementation)
            for side, variant in sides.items()
            for layout in row.layouts
        ]
    if not is_16_bit:
        contenders += peers.contenders(row, operands, cotangent)
    expected = peers.reference(row, operands, cotangent)
    for contender in contenders:
        check(row, contender, expected)
    return median_times(contenders, arguments.rounds)


def print_table(title: str, rows: Sequence[Row], workers: Sequence[Worker], arguments: argparse.Namespace) -> None:
    print(f"\n### {title}\n\n| Row | dtype | Argand, ms | Fastest peer | Peer, ms | Ratio |\n|---|---|--:|---|--:|--:|")
    ratios = []
    for row in rows:
        times = measure(row, workers, arguments)
        ours = times.pop("Argand")
        peer = min(times, key=lambda side: times[side])
        ratios.append(times[peer] / ours)
        cells = [row.name, row.dtype, f"{1e3 * ours:.3g}", peer, f"{1e3 * times[peer]:.3g}", f"{ratios[-1]:.2f}"]
        print(f"| {' | '.join(cells)} |", flush=True)
    print(f"| geometric mean | | | | | **{statistics.geometric_mean(ratios):.2f}** |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("worker", type=Path, help="the argand_bench_worker program")
    parser.add_argument("--filter", default="", help="a regular expression to find in TABLE/ROW")
    parser.add_argument("--rounds", type=int, default=9, help="samples of each side")
    parser.add_argument("--implementation", default="", help="force one of Argand's kernels, such as im2col")
    arguments = parser.parse_args()

    # JAX takes every core that the process may use, so the other sides do too; limit all with taskset.
    threads = len(os.sched_getaffinity(0))
    torch.set_num_threads(threads)
    workers = [Worker(arguments.worker, threads) for _ in range(4)]
    cpu = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    info = workers[0].info
    print(f"{cpu[1] if cpu else 'CPU'}, {threads} threads, {info['simd']}; {', '.join(info['backends'])}")
    print(f"{peers.versions()}. The ratio is the peer's time over Argand's: above 1, Argand is faster.")
    for title, rows in TABLES.items():
        if chosen := [row for row in rows if re.search(arguments.filter, f"{title}/{row.name}")]:
            print_table(title, chosen, workers, arguments)


if __name__ == "__main__":
    main()
