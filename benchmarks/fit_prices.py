"""Fits the prices by which a convolution's implementation is chosen.

It times every implementation on seeded shapes, and fits the prices to those times. On other shapes it then reports how
much slower the choice is than the best implementation, with the old prices and with the new.
"""

import argparse
import os
import random
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from price_fit import fit_prices
from price_table import PASSES, Price, literal, read_prices, with_prices
from rows import Row
from sweep_rows import draw
from workers import Worker, WorkerError

KERNELS = Path(__file__).resolve().parents[1] / "kernels"
# One shape in so many is held out from the fit.
HELD_OUT = 5
# A GPU has a price for a product in each of these. The CPU's prices are those of cf32.
GPU_PRECISIONS = ({"dtype": "cf32", "tf32": False}, {"dtype": "cf32", "tf32": True}, {"dtype": "cf16", "tf32": False})

Request = dict[str, Any]
# The worker's answer: the name of the `chosen` implementation, and the `plans` of all that it has timed.
Timing = dict[str, Any]


def request_for(row: Row, computed: str, channels_last: bool) -> Request:
    """One pass of the row's layer as the kernels see it: an ordinary convolution with three spatial axes."""
    (batch, channels, *size), weight, (other_channels,) = row.shapes
    extent = row.dilation * (row.kernel - 1) + 1
    if row.transposed:
        other = [(length - 1) * row.stride + extent - 2 * row.padding for length in size]
    else:
        other = [(length + 2 * row.padding - extent) // row.stride + 1 for length in size]
    unused = [1] * (3 - len(size))
    activations = [[batch, channels, *unused, *size], [batch, other_channels, *unused, *other]]
    return {
        "do": "conv_plans",
        "dtype": row.dtype,
        "input": activations[row.transposed],
        "weight": [*weight[:2], *unused, *weight[2:]],
        "output": activations[not row.transposed],
        "axes": [[1, 1, 0]] * len(unused) + [[row.stride, row.dilation, row.padding]] * len(size),
        "groups": row.groups,
        "computed": computed,
        "channels_last": channels_last,
    }


def draw_requests(count: int, seed: int, on_cpu: bool) -> list[Request]:
    generator = random.Random(seed)
    requests = [request_for(draw(generator), PASSES[i % 3], generator.random() < 0.5) for i in range(count)]
    return requests if on_cpu else [request | generator.choice(GPU_PRECISIONS) for request in requests]


def fitted(timings: Sequence[Timing], old: Sequence[float], in_cycles: bool) -> list[float]:
    """The new prices, rounded as the table will have them."""
    plans = [plan for timing in timings for plan in timing["plans"].values() if any(plan.get("counts", ()))]
    times = np.array([plan["seconds"] for plan in plans])
    if in_cycles:
        # The thresholds for threads are in the cycles of the old prices, so the new ones keep that clock rate.
        times *= np.median(np.array([plan["cost"] for plan in plans]) / times)
    new = fit_prices(np.array([plan["counts"] for plan in plans]), times, np.array(old, dtype=float))
    return [before if after == before else float(f"{after:.3g}") for before, after in zip(old, new, strict=True)]


def slowdowns(timings: Sequence[Timing], others: Sequence[Timing]) -> list[float]:
    """The time of each choice over the best time of its shape, which may be one under the other prices."""
    return [
        own["plans"][own["chosen"]]["seconds"]
        / min(plan["seconds"] for timing in (own, other) for plan in timing["plans"].values())
        for own, other in zip(timings, others, strict=True)
    ]


def report(prices: Sequence[Price], new: Sequence[float], before: Sequence[Timing], after: Sequence[Timing]) -> None:
    print("| Price | Old | New |\n|---|--:|--:|")
    for price, value in zip(prices, new, strict=True):
        if value != price.value:
            print(f"| {price.name} | {literal(price.value)} | {literal(value)} |")
    print(f"\nThe time of the choice over that of the best implementation, on {len(before)} held-out shapes:\n")
    print("| Prices | Geometric mean | 90th percentile | Worst |\n|---|--:|--:|--:|")
    for name, ratios in (("Old", slowdowns(before, after)), ("New", slowdowns(after, before))):
        print(f"| {name} | {np.exp(np.log(ratios).mean()):.3f} | {np.quantile(ratios, 0.9):.2f} | {max(ratios):.2f} |")


def refit(worker: Worker, arguments: argparse.Namespace) -> None:
    def ask(request: Request, **options: Any) -> Any:
        return worker.ask(request | options | {"threads": arguments.threads})

    on_cpu = arguments.device == "cpu"
    table = KERNELS / ("cpu" if on_cpu else "cuda") / "conv/conv_prices.hpp"
    source = table.read_text()
    prices = read_prices(source)
    old = [price.value for price in prices]
    if ask({"do": "prices"}) != old:
        raise SystemExit(f"the worker was built with other prices than those in {table}")

    requests = draw_requests(arguments.shapes, arguments.seed, on_cpu)
    held_out = len(requests) // HELD_OUT
    new = fitted([ask(request, counts=True) for request in requests[held_out:]], old, in_cycles=on_cpu)
    # The library itself chooses under each set of prices, since they also steer the plans of Fourier tiles.
    before: list[Timing] = []
    after: list[Timing] = []
    for request in requests[:held_out]:
        for values, timings in ((old, before), (new, after)):
            ask({"do": "prices", "values": values})
            timings.append(ask(request, counts=False))
    report(prices, new, before, after)
    if arguments.write:
        table.write_text(with_prices(source, new))
        print(f"\nThe new prices are in {table}. Its opening comment should name this machine.")


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev fit-prices", description=__doc__, allow_abbrev=False)
    add = parser.add_argument
    add("worker", type=Path, help=argparse.SUPPRESS)
    add("--device", default="cpu", help="cpu, cuda or cuda:N")
    add("--shapes", type=int, default=1500, help=f"how many to time, one in {HELD_OUT} held out (default: %(default)s)")
    add("--seed", type=int, default=0, help="chooses the shapes")
    add("--threads", type=int, default=len(os.sched_getaffinity(0)), help="default: all cores")
    add("--write", action="store_true", help="put the new prices into the back end's conv_prices.hpp")
    arguments = parser.parse_args()
    if not re.fullmatch(r"cpu|cuda(:\d+)?", arguments.device):
        parser.error(f"--device: '{arguments.device}' is not one of cpu, cuda, cuda:N")
    if arguments.shapes < HELD_OUT:
        parser.error(f"--shapes must be at least {HELD_OUT}, but is {arguments.shapes}")
    if arguments.threads < 1:
        parser.error(f"--threads must be positive, but is {arguments.threads}")
    try:
        worker = Worker([str(arguments.worker), arguments.device], arguments.threads, patience=None)
        try:
            refit(worker, arguments)
        finally:
            worker.stop()
    except WorkerError as error:
        raise SystemExit(str(error)) from None


if __name__ == "__main__":
    main()
