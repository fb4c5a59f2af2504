"""How the sides of a comparison are checked and timed, on any device."""

import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch

from rows import Row

# Relative to the norm of the double-precision result: the output's rounding, or the accumulator's.
TOLERANCES = {"f64": 1e-13, "f32": 2e-5, "f16": 2.0**-11, "bf16": 2.0**-8}
# Both factors of a product are cut to 11 bits.
TF32_TOLERANCE = 2.0**-9

# Seconds for each of so many calls.
Timer = Callable[[int], float]


@dataclass(frozen=True)
class Contender:
    """One side of a comparison in one memory layout."""

    side: str
    # The result and then any gradients, as PyTorch defines them.
    results: Callable[[], list[torch.Tensor]]
    time: Timer
    # Those of Argand's that ran, as family/name.
    kernels: tuple[str, ...] = ()


def host_timer(call: Callable[[], object]) -> Timer:
    def seconds_per_call(calls: int) -> float:
        start = time.perf_counter()
        for _ in range(calls):
            call()
        return (time.perf_counter() - start) / calls

    return seconds_per_call


def gpu_timer(call: Callable[[], object]) -> Timer:
    """Times the current GPU step for step as the worker does."""

    def seconds_per_call(calls: int) -> float:
        call()
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        start.record()
        for _ in range(calls):
            call()
        end.record()
        end.synchronize()
        return 1e-3 * float(start.elapsed_time(end)) / calls

    return seconds_per_call


def timer_on(device: torch.device, call: Callable[[], object]) -> Timer:
    return host_timer(call) if device.type == "cpu" else gpu_timer(call)


def tolerance_of(row: Row, tf32: bool = False) -> float:
    precision = row.dtype.removeprefix("c")
    return TF32_TOLERANCE if tf32 and precision == "f32" and row.op in ("conv", "dense") else TOLERANCES[precision]


def relative_error(result: torch.Tensor, wanted: torch.Tensor) -> float:
    got = result.to(wanted.device).to(wanted.dtype).reshape(wanted.shape)
    return float(torch.linalg.vector_norm(got - wanted) / torch.linalg.vector_norm(wanted))


def fault_in(row: Row, contender: Contender, expected: Sequence[torch.Tensor], tolerance: float) -> str:
    """What is wrong with the results; empty if nothing is."""
    for result, wanted in zip(contender.results(), expected, strict=True):
        got = result.to(wanted.device).to(wanted.dtype).reshape(wanted.shape)
        if row.data == "nan":
            spoiled = wanted.isnan()
            if not torch.equal(got.isnan(), spoiled):
                return f"{contender.side} has {int(got.isnan().sum())} NaNs, where {int(spoiled.sum())} are expected"
            got, wanted = got[~spoiled], wanted[~spoiled]
        error = relative_error(got, wanted)
        # Single precision cannot order two moduli that differ in their last digit, so a few winners may differ.
        right = int((got != wanted).sum()) <= 1e-5 * wanted.numel() if row.op == "maxpool" else error <= tolerance
        if not right:
            return f"{contender.side} is wrong, with a relative error of {error:.2g}"
    return ""


def fault_by_element(contender: Contender, expected: Sequence[torch.Tensor], bounds: Sequence[torch.Tensor]) -> str:
    """The same where each element has a bound of its own."""
    for result, wanted, bound in zip(contender.results(), expected, bounds, strict=True):
        if wrong := int((~((result.reshape(wanted.shape) - wanted).abs() <= bound)).sum()):
            return f"{contender.side} is wrong, with {wrong} of {wanted.numel()} elements beyond their bounds"
    return ""


def fastest(
    contenders: Sequence[Contender], rounds: int, sample_seconds: float, settle_seconds: float
) -> dict[str, tuple[float, Contender]]:
    """The median time of each side in its best layout. Sides take turns, so that a busy spell hits all alike."""
    warm = [min(contender.time(1), contender.time(1)) for contender in contenders]
    calls = [max(1, round(sample_seconds / seconds)) for seconds in warm]
    samples: list[list[float]] = [[] for _ in contenders]
    for index in range(rounds):
        for i, contender in enumerate(contenders):
            rivals = (min(s) for s, c in zip(samples, contenders, strict=True) if c.side == contender.side)
            # A layout that cannot win takes no more of the time.
            if index >= 1 and min(warm[i], *samples[i]) > (1.5 if index >= 3 else 2.5) * min(rivals):
                continue
            time.sleep(settle_seconds)
            samples[i].append(contender.time(calls[i]))
    best: dict[str, tuple[float, Contender]] = {}
    for contender, seconds in zip(contenders, map(statistics.median, samples), strict=True):
        if contender.side not in best or seconds < best[contender.side][0]:
            best[contender.side] = seconds, contender
    return best
