"""The comparison with PyTorch and JAX on the CPU."""

import argparse
import os
import re
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import torch

import accuracy_modes
import jax_peer
import records
import speed
import toolbox
import torch_peer
from errors import rounding_errors
from problem import Bench
from records import Record
from results import Results
from rows import Row
from scaling import scaling
from shared_cores import shared_cores
from streaming import block_times
from sweep import every_implementation
from targets import MEAN
from training import training_step
from workers import WorkerError, Workers

# Any other table is measured beside the peers.
MEASUREMENTS: dict[str, Callable[[Row, Bench], Record]] = {
    "complex-forward": speed.beside_real,
    "complex-backward": speed.beside_real,
    "check-forward": accuracy_modes.cost_of_check,
    "check-backward": accuracy_modes.cost_of_check,
    "hard-data": accuracy_modes.on_hard_data,
    "elementwise-forward": accuracy_modes.beside_doubled,
    "elementwise-backward": accuracy_modes.beside_doubled,
    "16-bit": speed.in_16_bits,
    "cached": speed.with_cached_weights,
    "training": training_step,
    "streaming": block_times,
    "toolbox": toolbox.beside_pytorch,
    "toolbox-growth": toolbox.growth,
    "errors": rounding_errors,
    "scaling": scaling,
    "shared-cores": shared_cores,
    "sweep": every_implementation,
    "sweep-backward": every_implementation,
}


def setup_of(workers: Workers, threads: int) -> str:
    cpu = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    libraries = [name for name in workers.info["backends"] if not name.lower().startswith("cu")]
    software = ", ".join([workers.info["compiler"], *libraries, torch_peer.VERSION, jax_peer.VERSION])
    return f"{cpu[1] if cpu else 'CPU'}, {threads} threads, SIMD target {workers.info['simd']}; {software}"


def measure_table(title: str, rows: Sequence[Row], bench: Bench, every_shape: bool) -> dict[str, Record]:
    """Prints the rows as they come."""
    is_sweep = title.startswith("sweep")
    table: dict[str, Record] = {}
    print(f"\n### {title}\n", flush=True)
    for row in rows:
        bench.workers.release()
        try:
            record = table[row.name] = MEASUREMENTS.get(title, speed.beside_peers)(row, bench)
        except WorkerError as error:
            raise SystemExit(f"{title}/{row.name}: {error}") from None
        if every_shape or not is_sweep:
            if len(table) == 1:
                print(records.header((records.HEADINGS.get(column, column) for column in record), record))
            print(records.row_line(title, row.name, list(record), record), flush=True)
    if is_sweep:
        print("\n" * every_shape + records.sweep_summary(title, table))
    elif len(rows) > 2 and (means := records.means(table)):
        print(records.row_line(title, MEAN, list(record), means))
    bench.workers.stop()  # their memory is better spent on the next table
    return table


def earlier_results(arguments: argparse.Namespace, setup: str) -> Results:
    """What this run adds to. Only a run of every row starts afresh."""
    if not (arguments.page and arguments.filter and arguments.results.exists()):
        return Results(setup, arguments.seed)
    results = Results.read(arguments.results)
    if (results.setup, results.seed) != (setup, arguments.seed):
        raise SystemExit(f"{arguments.results} is from {results.setup}, seed {results.seed}; measure every row again")
    return results


def compare(arguments: argparse.Namespace, tables: dict[str, list[Row]]) -> None:
    # JAX takes every core that the process may use, so the other sides do too; limit all with taskset.
    threads = len(os.sched_getaffinity(0))
    torch.set_num_threads(threads)
    workers = Workers(arguments.worker, "cpu", threads, {"implementation": arguments.implementation})
    known = sorted({name.partition("/")[2] for name in workers.info["implementations"]})
    if arguments.implementation not in ("", *known):
        raise SystemExit(f"--implementation: '{arguments.implementation}' is not one of {', '.join(known)}")
    if arguments.python or arguments.accelerate:
        import from_python  # only now, since other runs do not build the package

        MEASUREMENTS.update(from_python.MEASUREMENTS)
    results = earlier_results(arguments, setup_of(workers, threads))
    if arguments.command not in results.commands:
        results.commands.append(arguments.command)
    print(results.setup)
    print("A ratio is the peer's time over Argand's: above 1, Argand is faster.", end=" ")
    print(f"Targets are in brackets, and {records.MISSED} marks a miss.")
    for title, rows in tables.items():
        start = time.monotonic()
        table = measure_table(title, rows, Bench(workers, arguments.rounds), arguments.every_shape)
        results.tables.setdefault(title, {}).update(table)
        if arguments.page:
            results.write(arguments.results)
        print(f"({title} took {time.monotonic() - start:.0f} s)", file=sys.stderr, flush=True)
