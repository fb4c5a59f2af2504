"""What accuracy costs a complex convolution: the default's check, its repairs on hard data, and direct sums."""

from dataclasses import replace

import hard_data
import torch_peer
from problem import Bench, Problem, implementations_in
from records import Record
from rows import Row
from speed import against

# Longer than usual, since the target is a difference of 10%.
CHECK_SAMPLE_SECONDS = 0.1


def cost_of_check(row: Row, bench: Bench) -> Record:
    """The default beside `normwise`, which skips the check, in the same processes; and with one NaN in the input."""
    clean, spoiled = Problem(row, bench), Problem(replace(row, data="nan"), bench)
    loaded = clean.load()
    contenders = [clean.checked(one.contender("Argand")) for one in loaded]
    contenders += [clean.checked(one.contender("normwise", accuracy="normwise")) for one in loaded]
    times, _ = bench.race(contenders + spoiled.argand("NaN"), CHECK_SAMPLE_SECONDS)
    return {
        "ours": times["Argand"],
        "over_normwise": times["Argand"] / times["normwise"],
        "with_nan": times["NaN"] / times["Argand"],
    }


def on_hard_data(row: Row, bench: Bench) -> Record:
    problem = Problem(row, bench)
    times, _ = bench.race([*map(problem.checked_by_element, problem.argand()), *problem.pytorch()])
    return {"data": hard_data.description_of(row)} | against(times, "PyTorch")


def beside_doubled(row: Row, bench: Bench) -> Record:
    """`elementwise` beside PyTorch's real convolution with twice the channels, which also sums directly."""
    problem = Problem(row, bench)
    ours = [problem.checked_by_element(one.contender("Argand", accuracy="elementwise")) for one in problem.load()]
    peers = [torch_peer.doubled_contender(row, problem.operands, problem.cotangent, one) for one in row.layouts]
    times, best = bench.race([*map(problem.checked, ours + peers)])
    return {"kernels": ", ".join(implementations_in(best["Argand"].kernels))} | against(times, "PyTorch")
