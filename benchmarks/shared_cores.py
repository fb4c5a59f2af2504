"""A job's time beside a second one on the same cores, with far more threads than cores, and on one thread."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import torch_models
from method import Contender
from problem import Bench, Problem
from records import Record
from rows import Row
from training_check import EPOCH_BATCHES, load
from workers import Loaded

TOO_MANY_THREADS = 64
# Many time slices, so that the jobs of a pair meet in every arrangement on the cores.
SAMPLE_SECONDS = 0.3


def together(side: str, jobs: Sequence[Contender]) -> Contender:
    """The time is that of the job that ends last."""

    def time(calls: int) -> float:
        with ThreadPoolExecutor(len(jobs)) as threads:
            runs = [threads.submit(job.time, calls) for job in jobs]
            return max(run.result() for run in runs)

    return replace(jobs[0], side=side, time=time)


def two_workers(row: Row, bench: Bench) -> list[Loaded]:
    if row.op == "training":
        data = torch_models.synthetic_data(row.name, EPOCH_BATCHES[row.name])
        return [load(row, data, bench.workers) for _ in range(2)]
    problem = Problem(row, bench)
    loaded = problem.load(layouts=row.layouts[-1:] * 2)
    problem.checked(loaded[0].contender(f"Argand on {TOO_MANY_THREADS} threads", threads=TOO_MANY_THREADS))
    return loaded


def shared_cores(row: Row, bench: Bench) -> Record:
    first, second = two_workers(row, bench)
    alone = first.contender("alone")
    contenders = [
        alone,
        together("pair", [alone, second.contender("pair")]),
        first.contender("too many", threads=TOO_MANY_THREADS),
        first.contender("one thread", threads=1),
    ]
    times, _ = bench.race(contenders, SAMPLE_SECONDS)
    return {
        "ours": times["alone"],
        "pair": times["pair"] / times["alone"],
        "too_many": times["too many"] / times["alone"],
        "one_thread": times["one thread"] / times["alone"],
    }
