"""The script that fits the kernels' prices, on synthetic times."""

import importlib
import itertools
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any

import numpy as np
import pytest

ROOT = Path(__file__).parents[2]


@pytest.fixture(autouse=True)
def benchmarks_on_path(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.syspath_prepend(ROOT / "benchmarks")


def module(name: str) -> ModuleType:
    return importlib.import_module(name)


def test_least_squares_finds_the_best_of_all_non_negative_solutions() -> None:
    generator = np.random.default_rng(0)
    for _ in range(30):
        matrix, target = generator.normal(size=(8, 5)) + 1, generator.normal(size=8)
        least = np.linalg.norm(target)
        for free in itertools.product((False, True), repeat=5):
            columns = matrix[:, list(free)]
            x = np.linalg.lstsq(columns, target, rcond=None)[0]
            if (x >= 0).all():
                least = min(least, np.linalg.norm(columns @ x - target))
        found = module("price_fit").non_negative_least_squares(matrix, target)
        assert (found >= 0).all()
        assert np.linalg.norm(matrix @ found - target) == pytest.approx(least)


def test_the_fit_recovers_prices_of_any_magnitude_and_keeps_unseen_ones() -> None:
    generator = np.random.default_rng(1)
    true = np.array([2e4, 0.5, 3e-3, 7])
    counts = 10 ** generator.uniform(0, 3, size=(600, 4)) / true * [1, 1, 1, 0]
    times = counts @ true * generator.normal(1, 0.02, size=600)
    new = module("price_fit").fit_prices(counts, times, np.array([1e4, 1, 0, 5]))
    assert new[:3] == pytest.approx(true[:3], rel=0.02)
    assert new[3] == 5


def test_the_error_is_relative() -> None:
    # A time of 1 for each unit, and one a million times as long of 2 for each: (p - 1)² + (p / 2 - 1)² is least at 1.2.
    new = module("price_fit").fit_prices(np.array([[1], [1e6]]), np.array([1, 2e6]), np.array([1.2]))
    assert new == pytest.approx([1.2])


def test_cycles_keep_the_clock_rate_of_the_old_prices() -> None:
    counts = [[1, 0], [2, 0], [3, 0], [0, 1], [0, 2]] * 20
    # At 1 GHz the first price is right, and the second is half of what it should be.
    plans = [{"counts": [a, b], "cost": 10 * a + 10 * b, "seconds": (10 * a + 20 * b) * 1e-9} for a, b in counts]
    timings = [{"plans": {"priced": plan, "unpriced": {"seconds": 1}}} for plan in plans]
    assert module("fit_prices").fitted(timings, [10, 10], in_cycles=True) == [10, 20]


def test_a_choice_is_held_against_the_best_time_under_either_prices() -> None:
    before = [{"chosen": "a", "plans": {"a": {"seconds": 6}, "b": {"seconds": 3}}}]
    after = [{"chosen": "b", "plans": {"a": {"seconds": 6}, "b": {"seconds": 2}}}]
    assert module("fit_prices").slowdowns(before, after) == [3]
    assert module("fit_prices").slowdowns(after, before) == [1]


def test_a_gpu_is_timed_in_every_precision_that_has_a_price() -> None:
    requests = module("fit_prices").draw_requests(100, 0, on_cpu=False)
    precisions = {("cf32", False), ("cf32", True), ("cf16", False)}
    drawn = {((request["dtype"], request["tf32"]), request["computed"]) for request in requests}
    assert drawn == set(itertools.product(precisions, ("output", "input", "weight")))


def test_the_times_of_held_out_shapes_do_not_reach_the_prices(monkeypatch: pytest.MonkeyPatch) -> None:
    script = module("fit_prices")
    old = [price.value for price in script.read_prices((ROOT / "kernels/cuda/conv/conv_prices.hpp").read_text())]
    shapes: dict[bool, list[str]] = {True: [], False: []}
    reports = []

    def ask(request: dict[str, Any]) -> Any:
        if request["do"] == "prices":
            return old
        shapes[request["counts"]].append(str([request[name] for name in ("input", "weight", "axes")]))
        # The fitted shapes take twice the price of a launch, and the others far longer.
        plan = {"cost": old[0], "counts": [1] + [0] * (len(old) - 1), "seconds": 2 * old[0] if request["counts"] else 1}
        return {"chosen": "a", "plans": {"a": plan}}

    monkeypatch.setattr(script, "report", lambda *arguments: reports.append(arguments))
    script.refit(SimpleNamespace(ask=ask), SimpleNamespace(device="cuda", shapes=50, seed=0, threads=1, write=False))
    ((_, new, before, after),) = reports
    assert new == pytest.approx([2 * old[0], *old[1:]], rel=0.01, abs=0)
    assert (len(shapes[True]), len(before), len(after)) == (40, 10, 10)
    assert not set(shapes[True]) & set(shapes[False])


@pytest.mark.parametrize(("back_end", "name"), [("cpu", "implicit.row_start.weight"), ("cuda", "tf32_flop")])
def test_rewriting_a_table_changes_only_the_new_price(back_end: str, name: str) -> None:
    table = module("price_table")
    source = (ROOT / "kernels" / back_end / "conv/conv_prices.hpp").read_text()
    prices = table.read_prices(source)
    values = {price.name: price.value for price in prices}
    assert len(values) == len(prices)
    assert table.with_prices(source, list(values.values())) == source
    for value, spelling in ((123_456, "123'000"), (0.5, "0.5"), (1.234e-14, "1.23e-14"), (0, "0")):
        rewritten = table.with_prices(source, list((values | {name: value}).values()))
        (line,) = set(rewritten.splitlines()) - set(source.splitlines())
        assert spelling in line
        reread = {price.name: price.value for price in table.read_prices(rewritten)}
        assert reread == values | {name: float(spelling.replace("'", ""))}
