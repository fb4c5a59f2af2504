"""Writes the measured parts of docs/performance.md, and its chart."""

import re
import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import records
from chart import cost_chart
from results import Results
from rows import CPU_TABLES
from targets import MEAN

CHART = "performance.svg"
MARKED = re.compile(r"(<!-- measured: (\S+) -->\n).*?(<!-- end -->)", re.DOTALL)


class Column(NamedTuple):
    table: str
    key: str
    heading: str = ""


def columns(table: str, *keys: str) -> list[Column]:
    return [Column(table, key) for key in keys]


# Each of the page's tables, from columns of the measured ones.
LAYOUTS = {
    "convolution": [
        Column("complex-forward", "kernels"),
        Column("complex-forward", "ours", "Forward, ms"),
        *columns("complex-forward", "peer", "theirs", "ratio", "our_cost", "their_cost"),
        Column("complex-backward", "ours", "With gradients, ms"),
        Column("complex-backward", "theirs", "PyTorch, ms"),
        Column("complex-backward", "ratio"),
    ],
    "check": [
        Column("check-forward", "ours", "Forward, ms"),
        *columns("check-forward", "over_normwise", "with_nan"),
        Column("check-backward", "ours", "With gradients, ms"),
        *columns("check-backward", "over_normwise", "with_nan"),
    ],
    "hard-data": [
        *columns("hard-data", "data", "ours"),
        Column("hard-data", "theirs", "PyTorch, ms"),
        Column("hard-data", "ratio"),
    ],
    "elementwise": [
        Column("elementwise-forward", "kernels"),
        Column("elementwise-forward", "ours", "Forward, ms"),
        Column("elementwise-forward", "theirs", "Doubled, ms"),
        Column("elementwise-forward", "ratio"),
        Column("elementwise-backward", "ours", "With gradients, ms"),
        Column("elementwise-backward", "theirs", "Doubled, ms"),
        Column("elementwise-backward", "ratio"),
    ],
    "dtypes": [
        Column("real-forward", "ours", "f32, ms"),
        Column("real-forward", "ratio"),
        Column("real-backward", "ours", "With gradients, ms"),
        Column("real-backward", "ratio"),
        *columns("16-bit", "cf16", "cbf16", "activations", "with_workspace"),
    ],
    "cached": [
        Column("cached", "uncached"),
        Column("cached", "ours", "Cached, ms"),
        *columns("cached", "peer", "theirs", "ratio"),
    ],
    "training": columns("training", "ours", "pytorch", "ratio", "our_peak", "their_peak", "peak_share"),
    "streaming": columns("streaming", "sample_rate", "percentile_99"),
    "other": columns("other", "ours", "peer", "theirs", "ratio"),
    "fft": columns("fft", "ours", "peer", "theirs", "ratio"),
    "toolbox": columns("toolbox", "ours", "pytorch", "ratio"),
    "toolbox-growth": columns("toolbox-growth", "length_time", "length_memory", "batch_time", "batch_memory"),
    "errors": columns(
        "errors", "output", "input_gradient", "weight_gradient", "bias_gradient", "error_ratio", "repeats"
    ),
    "scaling": columns("scaling", "threads", "batch", "area", "workspace"),
}
WITH_MEAN = ("convolution", "dtypes", "fft")


def measured(results: Results, title: str) -> records.Table:
    """In the benchmark's order, whatever the order of the runs."""
    table = results.tables.get(title, {})
    return {row.name: table[row.name] for row in CPU_TABLES[title] if row.name in table}


def joined(results: Results, layout: Sequence[Column], with_mean: bool) -> str:
    """A row that has not been measured stays empty, and leaves its table without a mean."""
    tables = {column.table: dict(measured(results, column.table)) for column in layout}
    for title, table in tables.items():
        if len(table) == len(CPU_TABLES[title]):
            table[MEAN] = records.means(table)
    headings = (column.heading or records.HEADINGS.get(column.key, column.key) for column in layout)
    lines = [records.header(headings, (column.key for column in layout))]
    for name in [row.name for row in CPU_TABLES[layout[0].table]] + [MEAN] * with_mean:
        cells = (records.cell(title, name, key, tables[title].get(name, {})) for title, key, _ in layout)
        lines.append(records.line([name, *cells]))
    return "\n".join(lines)


def parts_of(results: Results) -> dict[str, str]:
    parts = {name: joined(results, layout, name in WITH_MEAN) for name, layout in LAYOUTS.items()}
    commands = ", then ".join(f"`{command}`" for command in results.commands)
    setup = f"The figures are from {commands}. The machine: {results.setup}."
    parts["setup"] = textwrap.fill(setup, 120, break_long_words=False, break_on_hyphens=False)
    sweep = results.tables.get("sweep")
    parts["sweep"] = records.sweep_summary("sweep", sweep) if sweep else ""
    has_chart = bool(measured(results, "complex-forward"))
    parts["chart"] = f"![The cost of each complex convolution, relative to the real one]({CHART})" if has_chart else ""
    return parts


def write_page(results: Results, docs: Path) -> None:
    page = docs / "performance.md"
    text, parts = page.read_text(), parts_of(results)
    marked = [match[2] for match in MARKED.finditer(text)]
    if sorted(marked) != sorted(parts):
        raise SystemExit(f"{page} must mark each of {', '.join(sorted(parts))} once, but marks {', '.join(marked)}")
    page.write_text(MARKED.sub(lambda match: f"{match[1]}\n{parts[match[2]]}\n\n{match[3]}", text))
    if table := measured(results, "complex-forward"):
        costs = zip(records.numbers(table, "our_cost"), records.numbers(table, "their_cost"), strict=True)
        (docs / CHART).write_text(cost_chart(dict(zip(table, costs, strict=True))))
