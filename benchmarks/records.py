"""Measurements as Markdown, beside their targets."""

import statistics
from collections.abc import Iterable, Mapping, Sequence

from targets import MEAN, Target, target_of

# What one row of a table has measured, by column. An empty string stands for nothing.
Value = float | str | bool
Record = dict[str, Value]
# By the row's name.
Table = Mapping[str, Record]

MISSED = "✗"
# A column that is not here is its own heading.
HEADINGS = {
    "ours": "Argand, ms",
    "peer": "Peer",
    "theirs": "Peer, ms",
    "pytorch": "PyTorch, ms",
    "ratio": "Ratio",
    "real": "PyTorch f32, ms",
    "our_cost": "Cost",
    "their_cost": "PyTorch's cost",
    "kernels": "Implementation",
    "over_normwise": "Over `normwise`",
    "with_nan": "With a NaN",
    "data": "Data",
    "cf32": "cf32, ms",
    "activations": "Activations",
    "with_workspace": "With workspace",
    "uncached": "Not cached, ms",
    "our_peak": "Argand, MB",
    "their_peak": "PyTorch, MB",
    "peak_share": "Share",
    "sample_rate": "Million samples/s",
    "percentile_99": "99th percentile, µs",
    "output": "Output",
    "input_gradient": "Input's gradient",
    "weight_gradient": "Weight's gradient",
    "bias_gradient": "Bias's gradient",
    "error_ratio": "Largest quotient",
    "repeats": "Same bits twice",
    "threads": "2 threads over 1",
    "batch": "10 times the batch",
    "area": "10 times the area",
    "length_time": "Length: time",
    "length_memory": "Length: memory",
    "batch_time": "Batch: time",
    "batch_memory": "Batch: memory",
    "workspace": "Workspace, MB",
    "pair": "Two jobs",
    "too_many": "64 threads",
    "one_thread": "One thread",
    "layout": "Layout",
    "over_best": "Over our best",
    "cpp": "C++, ms",
    "python": "Python, ms",
    "over_cpp": "Python over C++",
    "cpp_us": "C++, µs",
    "python_us": "Python, µs",
    "added_us": "Python adds, µs",
    "recorded_us": "Python under autograd, µs",
    "outputs": "Difference: output",
    "gradients": "Gradients",
    "buffers": "Buffers",
    "same_state": "Same state dict",
    "over_plain": "Time over plain",
    "warns": "Warns",
    "remark": "Remark",
    "saved": "Saved in 32 bits, MB",
    "f16_saved": "f16: share",
    "f16_curve": "Loss curve",
    "f16_time": "Time",
    "bf16_saved": "bf16: share",
    "bf16_curve": "Loss curve",
    "bf16_time": "Time",
}
SHARES_OF_32_BITS = ("f16_saved", "f16_time", "bf16_saved", "bf16_time")
AVERAGED = (
    "ratio",
    "our_cost",
    "their_cost",
    "cf16",
    "cbf16",
    "over_cpp",
    "over_normwise",
    "with_nan",
    *SHARES_OF_32_BITS,
)
QUOTIENTS = {
    *AVERAGED,
    "activations",
    "with_workspace",
    "peak_share",
    "error_ratio",
    "threads",
    "over_best",
    "over_plain",
}
WORDS = ("peer", "kernels", "layout", "repeats", "data", "same_state", "warns", "remark")


def line(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


def header(headings: Iterable[str], columns: Iterable[str]) -> str:
    rule = "".join("---|" if column in WORDS else "--:|" for column in columns)
    return f"{line(['Row', *headings])}\n|---|{rule}"


def judged(text: str, value: float, target: Target | None) -> str:
    return text if target is None else f"{text} ({target}){'' if target.is_met_by(value) else f' {MISSED}'}"


def cell(table: str, row: str, column: str, record: Record) -> str:
    value = record.get(column, "")
    if isinstance(value, str):
        return value
    if isinstance(value, bool):
        return "yes" if value else f"no {MISSED}"
    text = f"{value:.2f}" if column in QUOTIENTS else f"{value:.3g}" if value < 100 else f"{value:.0f}"
    return judged(f"**{text}**" if row == MEAN else text, value, target_of(table, row, column))


def numbers(table: Table, column: str) -> list[float]:
    return [value for record in table.values() if not isinstance(value := record.get(column, ""), str)]


def means(table: Table) -> Record:
    return {column: statistics.geometric_mean(values) for column in AVERAGED if (values := numbers(table, column))}


def row_line(table: str, row: str, columns: Sequence[str], record: Record) -> str:
    return line([row, *(cell(table, row, column, record) for column in columns)])


def sweep_summary(name: str, table: Table) -> str:
    ratios = dict(zip(table, numbers(table, "ratio"), strict=True))
    worst = min(ratios, key=lambda row: ratios[row])
    slower = sum(ratio < 1 for ratio in ratios.values())
    near = sum(quotient <= 1.25 for quotient in numbers(table, "over_best"))
    share = 100 * near / len(table)
    figures = {
        "Shapes": str(len(table)),
        "Slower than PyTorch": judged(str(slower), slower, target_of(name, "", "slower")),
        "Least ratio": f"{ratios[worst]:.2f}, on {worst}",
        "Geometric mean": f"{statistics.geometric_mean(ratios.values()):.2f}",
        "Choice within 25% of our best, %": judged(f"{share:.0f}", share, target_of(name, "", "near_best")),
    }
    return f"{line(figures)}\n|{'--:|' * len(figures)}\n{line(figures.values())}"
