"""What each figure is meant to reach."""

import operator
from dataclasses import dataclass

MEAN = "geometric mean"
ANY = "*"
RELATIONS = {"≥": operator.ge, "≤": operator.le, "<": operator.lt}


@dataclass(frozen=True)
class Target:
    relation: str
    bound: float

    def is_met_by(self, value: float) -> bool:
        return bool(RELATIONS[self.relation](value, self.bound))

    def __str__(self) -> str:
        return f"{self.relation}{self.bound:g}"


def at_least(bounds: dict[str, float]) -> dict[str, Target]:
    return {row: Target("≥", bound) for row, bound in bounds.items()}


def at_most(bound: float) -> dict[str, Target]:
    return {ANY: Target("≤", bound)}


# By table and column, and then by row.
TARGETS = {
    ("complex-forward", "ratio"): at_least(
        {
            "conv2d-3x3-64": 5,
            "conv2d-3x3-256": 2.5,
            "conv2d-mri": 4,
            "conv2d-5x5-s2": 2.5,
            "conv2d-1x1": 1.8,
            "conv2d-depthwise": 5,
            "conv1d-radio": 4,
            "conv1d-long": 8,
            "conv3d-3": 3,
            MEAN: 4,
        }
    ),
    ("complex-backward", "ratio"): at_least({MEAN: 3.5}),
    ("check-forward", "over_normwise"): at_most(1.1),
    ("check-backward", "over_normwise"): at_most(1.1),
    ("check-forward", "with_nan"): at_most(1.5),
    ("check-backward", "with_nan"): at_most(1.5),
    ("hard-data", "ratio"): at_least({ANY: 2}),
    ("elementwise-forward", "ratio"): at_least({ANY: 1}),
    ("real-forward", "ratio"): at_least({ANY: 0.9}),
    ("real-backward", "ratio"): at_least({ANY: 0.9}),
    ("16-bit", "cf16"): at_least({ANY: 0.9}),
    ("16-bit", "cbf16"): at_least({ANY: 0.9}),
    ("16-bit", "activations"): at_most(0.5),
    ("training", "ratio"): at_least({ANY: 5, "darcy": 2}),
    ("training", "peak_share"): dict.fromkeys(("amplifier", "digits"), Target("≤", 0.5)),
    ("other", "ratio"): at_least(
        {
            "dense-1024": 1.1,
            "dense-1024-cf64": 1.1,
            "dense-batch1": 1,
            "dense-batch1-cf16-weights": 1.7,
            "conv1d-tiny": 4,
            "meanpool-5x5": 8,
            "maxpool-2x2": 8,
            "modrelu": 10,
            "whitening-backward": 5,
            "mel": 4,
            "scatter-add": 1,
            "adam": 5,
        }
    ),
    ("toolbox", "ratio"): at_least(
        {
            "matmul-16384x2x2": 2,
            "matvec-16384x4x4": 2,
            "solve-16384x4x4": 3,
            "solve-16384x16x16": 1.5,
            **dict.fromkeys(("solve-1x256x256", "cholesky-256", "eigh-256", "svd-256", "mean-last-axis"), 0.8),
            "linear-scan": 10,
            **{f"{op}-32-{dtype}": 3 for op in ("gru", "lstm") for dtype in ("f32", "cf32")},
            **{f"{op}-256-{dtype}": 1.2 for op in ("gru", "lstm") for dtype in ("f32", "cf32")},
            "attention-2048": 1,
        }
    ),
    **{("toolbox-growth", f"{dim}_{cost}"): at_most(12) for dim in ("length", "batch") for cost in ("time", "memory")},
    ("errors", "error_ratio"): at_most(2)
    | dict.fromkeys(("conv2d-3x3-64", "conv2d-3x3-256", "conv2d-mri", "conv2d-depthwise"), Target("<", 1)),
    ("scaling", "threads"): at_least({ANY: 1.7}),
    ("scaling", "batch"): at_most(12),
    ("scaling", "area"): at_most(12),
    ("scaling", "workspace"): at_most(256),
    ("shared-cores", "pair"): at_most(2.5),
    ("shared-cores", "too_many"): at_most(3),
    ("python-forward", "over_cpp"): at_most(1.1),
    ("python-backward", "over_cpp"): at_most(1.1),
    ("accelerate", "ratio"): at_least({ANY: 1, MEAN: 2.5}),
    ("accelerate-compiled", "ratio"): at_least({ANY: 1}),
    **{
        (table, column): at_most(1e-4)
        for table in ("accelerate", "accelerate-compiled")
        for column in ("outputs", "gradients", "buffers")
    },
    ("nothing-to-gain", "over_plain"): at_most(1.03),
    ("call-cost", "added_us"): at_most(30),
    ("sweep", "slower"): at_most(0),
    ("sweep", "near_best"): at_least({ANY: 90}),
}


def target_of(table: str, row: str, column: str) -> Target | None:
    by_row = TARGETS.get((table, column), {})
    return by_row.get(row, None if row == MEAN else by_row.get(ANY))
