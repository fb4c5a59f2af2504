"""How compute-sanitizer is started, and how its output is read."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from processes import Process
from programs import GoogleTest, segments_of
from state import Result, Verdict

# Racecheck watches only shared memory. These are the files in kernels/cuda that use it, and the tests that reach them.
SHARED_MEMORY_TESTS = {
    "reduce_kernel.cuh": r"/(sum|mean|var|norm|(arg)?(max|min))$|Reduc|Sums|SmallGrid|SquaredDistance\.",
    "team.cuh": r"/(log_)?softmax$|Softmax\.",
    "transpose.cu": r"/(clone|contiguous|to|permute|transpose|cat|stack|pad)$|Copies|Transpos",
    "box_copy.cu": r"CopyBatch",
    "norm.cu": r"_norm$|Norm",
    "tensor_table.cuh": r"Clipping|Unscaling",
    "step.cu": r"AdamAndAdamW",
    "block_fold.cuh": r"GpuTiles",
    "gradient_check.cu": r"GpuTiles",
    "tile_check.cu": r"GpuTiles",
    "tile_repair.cu": r"GpuTiles",
    "tile_transform.cu": r"GpuTiles",
    "team_matrix.cuh": r"GpuMatrices",
    "tiny_solve.cu": r"/(solve|solve_triangular|cholesky)$|GpuMatrices",
    "tiny_product.cu": r"GpuMatrices",
    "staging.cu": r"GpuMatrices|Linalg\.",
    "first_order.cu": r"/(linear_scan|cumsum)$|Scan\.",
    "direct_form.cu": r"/lfilter$|Lfilter\.",
    "merge_sort.cu": r"/(sort|topk)$|Sort\.",
    "partition.cu": r"/(masked_select|nonzero)$|Masks\.",
}
RACE_TESTS = re.compile("|".join(SHARED_MEMORY_TESTS.values()))
REFUSAL = "Device not supported"
# Any of its lines but the banner, the details of another, and a warning that is not of a race.
FINDING = re.compile(
    r"^========= (?!COMPUTE-SANITIZER|\w+ SUMMARY: 0 |Target application returned|Warning(?!.*(Race|hazard)))(\S.*)",
    re.MULTILINE,
)


def wrapper(program: str, tool: str) -> list[str]:
    # The tests make calls fail on purpose, and the library checks every call itself.
    quiet = ["--report-api-errors", "no"] if tool == "memcheck" else []
    return [program, "--tool", tool, "--error-exitcode", "99", "--print-limit", "10", *quiet]


def obstacle_in(probe: Process) -> str:
    """Why the sanitizer cannot be used, from its run of a program that launches no kernel; empty if it can."""
    finding = FINDING.search(probe.output)
    if finding or probe.status != 0:
        return f"compute-sanitizer cannot run here: {finding[2] if finding else probe.last_words}"
    return ""


@dataclass(frozen=True)
class Sanitized(GoogleTest):
    """Tests share a process, since starting one under the sanitizer is slow."""

    wrapper: Sequence[str]

    def command_for(self, names: Sequence[str]) -> list[str | Path]:
        return [*self.wrapper, *super().command_for(names)]

    def judge(self, process: Process, names: Sequence[str]) -> list[Result]:
        """A finding fails the last test that began before it was printed, even one that passed or ran out of time."""
        if REFUSAL in process.output:
            return [Result(name, Verdict.NOT_RUN, obstacle_in(process)) for name in names]
        results = super().judge(process, names)
        finding = FINDING.search(process.output)
        if not finding:
            return results
        # A finding that is printed at the exit comes after the tests that GoogleTest has skipped.
        begun = min(len(segments_of(process.output[: finding.start()])), len(results))
        *earlier, blamed = results[: max(begun, 1)]
        place = re.search(r"^=+ +(at .*)", process.output[finding.end() :], re.MULTILINE)
        # The print limit could hide what later tests do, so they run again.
        return [*earlier, Result(blamed.name, Verdict.FAILED, f"{finding[2]} {place[1] if place else ''}".strip())]
