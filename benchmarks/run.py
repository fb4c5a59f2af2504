"""Times Argand beside its peers and prints Markdown tables of ratios. docs/performance.md gives the method."""

import argparse
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

from freed_memory import keep_freed_memory
from page import write_page
from results import Results
from rows import CPU_TABLES, GPU_TABLES, PYTHON_TABLES, Row, accelerate_tables, matching, public_models, varied
from sweep_rows import sweep_rows

DOCS = Path(__file__).resolve().parents[1] / "docs"
RESULTS = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "argand/bench.json")


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    add = parser.add_argument
    add("worker", type=Path, help="the argand_bench_worker program")
    add("--device", default="cpu", help="cpu, beside PyTorch and JAX; cuda or cuda:N, beside PyTorch")
    add("--filter", default="", help="a regular expression to find in TABLE/ROW")
    add("--rounds", type=int, default=7, help="samples of each side")
    add("--implementation", default="", help="force one of Argand's kernels, such as im2col")
    add = parser.add_argument_group("on the CPU").add_argument
    add("--seed", type=int, default=0, help="chooses the shapes of the sweep")
    add("--every-shape", action="store_true", help="print the sweep's shapes, with each implementation's time")
    add("--sweep-backward", action="store_true", help="sweep the forward pass with its gradients")
    add("--accelerate", action="store_true", help="time other people's models instead, before and after `accelerate`")
    add("--python", action="store_true", help="the same, their mixed precision, and convolutions beside C++")
    add("--compile", action="store_true", help="with either, also time both sides of each model under torch.compile")
    add("--page", action="store_true", help="keep the results, and rewrite docs/performance.md from all that are kept")
    add("--render", action="store_true", help="measure nothing, and rewrite that page")
    add("--results", type=Path, default=RESULTS, help="where they are kept (default: %(default)s)")
    add = parser.add_argument_group("on a GPU").add_argument
    add("--tf32", action=argparse.BooleanOptionalAction, help="for both sides; by default each keeps its own setting")
    add("--autotune", action="store_true", help="Argand's autotuning and cudnn.benchmark")
    return parser


def tables_of(arguments: argparse.Namespace) -> dict[str, list[Row]]:
    if arguments.device != "cpu":
        return GPU_TABLES
    if arguments.python:
        return PYTHON_TABLES | accelerate_tables(arguments.compile) | {"autocast": public_models()}
    if arguments.accelerate:
        return accelerate_tables(arguments.compile)
    rows = sweep_rows(arguments.seed)
    sweep = {"sweep-backward": varied(rows, backward=True)} if arguments.sweep_backward else {"sweep": rows}
    return CPU_TABLES | sweep


def parse_arguments() -> argparse.Namespace:
    parser = make_parser()
    arguments = parser.parse_args()
    if not re.fullmatch(r"cpu|cuda(:\d+)?", arguments.device):
        parser.error(f"--device: '{arguments.device}' is not one of cpu, cuda, cuda:N")
    if arguments.device == "cpu" and (arguments.tf32 is not None or arguments.autotune):
        parser.error("--tf32, --no-tf32 and --autotune need --device cuda")
    if (arguments.page or arguments.render) and (
        arguments.device != "cpu" or arguments.implementation or arguments.sweep_backward
    ):
        parser.error("the page shows the CPU, Argand's own choice of kernels, and the forward sweep")
    from_python = arguments.python or arguments.accelerate
    if from_python and (arguments.device != "cpu" or arguments.implementation or arguments.page or arguments.render):
        parser.error("--python and --accelerate are for the CPU and Argand's own choice of kernels, not for the page")
    if arguments.compile and not from_python:
        parser.error("--compile needs --accelerate or --python")
    if arguments.rounds < 1:
        parser.error(f"--rounds must be positive, but is {arguments.rounds}")
    tables = tables_of(arguments)
    try:
        if not matching(tables, arguments.filter):
            parser.error(f"--filter: no row matches '{arguments.filter}'; the tables are {', '.join(tables)}")
    except re.error as error:
        parser.error(f"--filter: {error}")
    if arguments.page or arguments.render:
        arguments.results = arguments.results.expanduser()
    # What the page quotes: the flags that bear on the figures.
    flags = [(name, getattr(arguments, name)) for name in ("filter", "rounds", "seed")]
    given = [word for name, value in flags if value != parser.get_default(name) for word in (f"--{name}", str(value))]
    arguments.command = shlex.join(["./dev", "bench", "--page", *given])
    return arguments


def measure(arguments: argparse.Namespace) -> None:
    # The worker says itself if the device is missing.
    probe = subprocess.run([arguments.worker, arguments.device], stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)
    if probe.returncode != 0:
        raise SystemExit(1 if probe.returncode > 0 else f"the benchmark worker died of signal {-probe.returncode}")
    os.environ.setdefault("KINETO_LOG_LEVEL", "6")  # PyTorch's profiler would log between the rows of a table
    # Imported late, so that JAX is never loaded beside a GPU, most of whose memory it would take.
    if arguments.device == "cpu":
        from on_cpu import compare
    else:
        from on_gpu import compare
    compare(arguments, matching(tables_of(arguments), arguments.filter))


def main() -> None:
    sys.path.append(str(Path(__file__).with_name("accelerate")))
    arguments = parse_arguments()
    if not arguments.render:
        keep_freed_memory()
        measure(arguments)
    if arguments.page or arguments.render:
        write_page(Results.read(arguments.results), DOCS)


if __name__ == "__main__":
    main()
