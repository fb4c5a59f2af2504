"""What the benchmark measures."""

import re
from dataclasses import dataclass, replace
from typing import Any

Shape = tuple[int, ...]


@dataclass(frozen=True)
class Row:
    name: str
    op: str
    shapes: tuple[Shape, ...]
    kernel: int = 1
    stride: int = 1
    groups: int = 1
    dtype: str = "cf32"
    backward: bool = False
    dilation: int = 1
    transposed: bool = False
    # Where it is not `dtype`.
    weight_dtype: str = ""
    # Whether the weight stays unchanged between calls, so that Argand may keep its transform.
    cached: bool = False
    # The input of a layer, if it is not normal noise: one of the kinds in hard_data.py.
    data: str = ""
    # Whether Argand may use TF32 where PyTorch does, as it may from Python.
    follows_tf32_flags: bool = False

    @property
    def padding(self) -> int:
        return self.dilation * (self.kernel - 1) // 2

    @property
    def dtypes(self) -> list[str]:
        """Each operand's."""
        return [self.weight_dtype if i == 1 and self.weight_dtype else self.dtype for i in range(len(self.shapes))]

    @property
    def is_complex(self) -> bool:
        return self.dtype.startswith("c")

    @property
    def is_16_bit(self) -> bool:
        return self.dtype.endswith("16")

    @property
    def numpy_dtype(self) -> str:
        """The dtype in which values are exchanged, and in which the peers run on the CPU."""
        wide = self.dtype.endswith("64")
        return f"complex{128 if wide else 64}" if self.is_complex else f"float{64 if wide else 32}"

    @property
    def layouts(self) -> tuple[bool, ...]:
        """Whether the activations are channels-last: each side tries both."""
        return (False, True) if self.op in ("conv", "meanpool", "maxpool", "modrelu", "whitening") else (False,)


def conv(name: str, batch: int, channels: tuple[int, int], size: Shape, kernel: int, **options: Any) -> Row:
    grouped, whole = reversed(channels) if options.get("transposed") else channels
    weight = (whole, grouped // options.get("groups", 1), *(kernel for _ in size))
    return Row(name, "conv", ((batch, channels[0], *size), weight, (channels[1],)), kernel, **options)


def dense(name: str, batch: int, features: int) -> Row:
    return Row(name, "dense", ((batch, features), (features, features), (features,)))


CONVOLUTIONS = [
    conv("conv2d-3x3-64", 16, (64, 64), (56, 56), 3),
    conv("conv2d-3x3-256", 16, (256, 256), (14, 14), 3),
    conv("conv2d-mri", 1, (32, 32), (320, 320), 3),
    conv("conv2d-5x5-s2", 8, (32, 64), (128, 100), 5, stride=2),
    conv("conv2d-1x1", 16, (128, 128), (28, 28), 1),
    conv("conv2d-depthwise", 16, (64, 64), (56, 56), 3, groups=64),
    conv("conv1d-radio", 64, (32, 32), (1024,), 7),
    conv("conv1d-long", 16, (8, 16), (4096,), 129),
    conv("conv3d-3", 2, (16, 16), (32, 32, 32), 3),
]
DENSE = [dense("dense-1024", 1024, 1024), dense("dense-batch1", 1, 4096)]


def transforms(op: str, dtype: str, elements: int, lengths: tuple[int, ...]) -> list[Row]:
    shapes = [(max(elements // length, 1), length) for length in lengths]
    return [Row(f"{op}-{batch}x{length}", op, ((batch, length),), dtype=dtype) for batch, length in shapes]


BATCHED_LENGTHS = (256, 400, 1024, 4096)
# 16 kHz, 128 HTK bands from 20 Hz to 8 kHz, and a Hann window. The worker has the same numbers.
MEL = Row("mel", "mel", ((20, 1, 153600),), dtype="f16")
MEL_FFT, MEL_WINDOW, MEL_HOP = 1024, 600, 320
# The table, the updates and their indices.
SCATTER_ADD = Row("scatter-add", "scatter_add", ((2**20,), (2**23,), (2**23,)))
# The parameter and its gradient.
ADAM = Row("adam", "adam", ((2**23,), (2**23,)))
ADAM_LR = 0.1
# Batch norm in training. The weight's two complex numbers are the rows of a channel's real 2 x 2 matrix.
WHITENING = Row("whitening-backward", "whitening", ((16, 64, 56, 56), (64, 2), (64,)), backward=True)


def varied(rows: list[Row], **changes: Any) -> list[Row]:
    return [replace(row, **changes) for row in rows]


def with_batch(row: Row, batch: int) -> Row:
    return replace(row, shapes=((batch, *row.shapes[0][1:]), *row.shapes[1:]))


def with_size(row: Row, size: Shape) -> Row:
    return replace(row, shapes=((*row.shapes[0][:2], *size), *row.shapes[1:]))


LAYERS = CONVOLUTIONS + DENSE
INFERENCE = [row for row in CONVOLUTIONS if row.name in ("conv2d-3x3-64", "conv2d-3x3-256", "conv1d-long")]
THREE_TAPS = [row for row in CONVOLUTIONS if row.kernel == 3 and row.groups == 1]
HARD_DATA = [
    conv("speech-5x5", 4, (32, 32), (257, 128), 5, data="speech"),
    conv("returns-1d-7", 64, (32, 32), (1024,), 7, data="sample-returns"),
    conv("returns-3x3-64", 16, (64, 64), (56, 56), 3, data="sample-returns"),
    conv("returns-3x3-rows", 1, (32, 32), (320, 320), 3, data="row-returns"),
]


def solves(batch: int, size: int) -> Row:
    return Row(f"solve-{batch}x{size}x{size}", "solve", ((batch, size, size), (batch, size, 1)), backward=True)


def recurrent(op: str, units: int, dtype: str, batch: int = 32) -> Row:
    """1,000 steps, with as many features as units."""
    sums = (3 if op == "gru" else 4) * units
    shapes = ((1000, batch, units), (sums, units), (sums, units), (sums,), (sums,))
    return Row(f"{op}-{units}-{dtype}", op, shapes, dtype=dtype, backward=True)


def attention(length: int) -> Row:
    return Row(f"attention-{length}", "attention", ((1, 4, length, 32),) * 3, backward=True)


SCAN = Row("linear-scan", "linear_scan", ((8, 128, 2048),) * 2, backward=True)
TOOLBOX = [
    Row("matmul-16384x2x2", "matmul", ((16384, 2, 2),) * 2),
    Row("matvec-16384x4x4", "matmul", ((16384, 4, 4), (16384, 4, 1))),
    *(solves(batch, size) for batch, size in ((16384, 4), (16384, 16), (1, 256))),
    *(Row(f"{op}-256", op, ((256, 256),), backward=True) for op in ("cholesky", "eigh", "svd")),
    SCAN,
    *(recurrent(op, units, dtype) for units in (32, 256) for dtype in ("f32", "cf32") for op in ("gru", "lstm")),
    attention(2048),
    Row("mean-last-axis", "mean", ((128, 7, 360),), dtype="f32"),
]
# For each operation, the dimensions that the table "toolbox-growth" enlarges.
SCALED_DIMS = {
    "linear_scan": {"length": -1, "batch": 0},
    "lfilter": {"length": -1, "batch": 0},
    "gru": {"length": 0, "batch": 1},
    "lstm": {"length": 0, "batch": 1},
    "solve": {"batch": 0},
    "attention": {"length": 2, "batch": 0},
}

CPU_TABLES = {
    "complex-forward": CONVOLUTIONS,
    "complex-backward": varied(CONVOLUTIONS, backward=True),
    "check-forward": CONVOLUTIONS,
    "check-backward": varied(CONVOLUTIONS, backward=True),
    "hard-data": HARD_DATA,
    "elementwise-forward": THREE_TAPS,
    "elementwise-backward": varied(THREE_TAPS, backward=True),
    "real-forward": varied(LAYERS, dtype="f32"),
    "real-backward": varied(LAYERS, dtype="f32", backward=True),
    "16-bit": LAYERS,
    "cached": [
        variant for row in INFERENCE for variant in (row, replace(with_batch(row, 1), name=f"{row.name}-batch1"))
    ],
    "training": [Row(model, "training", ()) for model in ("amplifier", "digits", "darcy")],
    "streaming": [
        Row(f"{model}-{block}", "streaming", ((*channels, block),), dtype=dtype)
        for model, channels, dtype in (("radio", (1, 1), "cf32"), ("speech", (1,), "f32"))
        for block in (64, 4096)
    ],
    "other": [
        *DENSE,
        replace(DENSE[0], name="dense-1024-cf64", dtype="cf64"),
        replace(DENSE[1], name="dense-batch1-cf16-weights", weight_dtype="cf16"),
        conv("conv1d-tiny", 2, (1, 2), (10,), 3),
        Row("meanpool-5x5", "meanpool", ((10, 3, 64, 64),), kernel=5),
        Row("maxpool-2x2", "maxpool", ((16, 64, 56, 56),), kernel=2, stride=2),
        Row("modrelu", "modrelu", ((16, 64, 56, 56), (64,))),
        WHITENING,
        MEL,
        SCATTER_ADD,
        ADAM,
    ],
    "fft": [
        *transforms("fft", "cf32", 2**16, BATCHED_LENGTHS),
        *transforms("fft", "cf32", 2**20, BATCHED_LENGTHS),
        *transforms("rfft", "f32", 2**20, BATCHED_LENGTHS),
        *transforms("fft", "cf32", 2**20, (1009, 2**20, 1_000_003)),
        Row("fft-1024x1024-cf64", "fft", ((1024, 1024),), dtype="cf64"),
    ],
    "toolbox": TOOLBOX,
    "toolbox-growth": [
        SCAN,
        Row("lfilter-order-4", "lfilter", ((32, 65536), (5,), (5,)), backward=True),
        *(recurrent(op, 32, "f32", batch=64) for op in ("gru", "lstm")),
        solves(65536, 8),
        attention(512),
    ],
    "errors": varied(LAYERS, backward=True),
    "scaling": [*CONVOLUTIONS, DENSE[0]],
    "shared-cores": [
        *(Row(model, "training", ()) for model in ("amplifier", "digits", "darcy")),
        replace(CONVOLUTIONS[0], backward=True),
        conv("conv2d-3x3-16-f32", 8, (16, 16), (64, 64), 3, dtype="f32", backward=True),
        replace(DENSE[0], name="dense-1024-f32", dtype="f32", backward=True),
    ],
}

PYTHON_TABLES = {"python-forward": CONVOLUTIONS, "python-backward": varied(CONVOLUTIONS, backward=True)}
TINY_CALLS = [
    conv("conv1d", 2, (1, 2), (10,), 3),
    dense("linear", 2, 8),
    Row("fft", "fft", ((2, 16),)),
    Row("modrelu", "modrelu", ((2, 2, 4, 4), (2,))),
    Row("max_pool2d", "maxpool", ((2, 2, 4, 4),), kernel=2, stride=2),
    conv("Conv1d layer", 2, (1, 2), (10,), 3),
    dense("accelerated Linear layer", 2, 8),
]


def public_models() -> list[Row]:
    from public_models import MODELS  # only now, since it imports PyTorch

    return [Row(name, "model", ()) for name in MODELS]


def accelerate_tables(compiled: bool) -> dict[str, list[Row]]:
    models = public_models()
    tables = {"accelerate": models, "nothing-to-gain": [Row("real CNN", "model", ())], "call-cost": TINY_CALLS}
    return tables | {"accelerate-compiled": models} if compiled else tables


# Batches that give each convolution an activation of over 12 million elements, which is work for every multiprocessor.
GPU_BATCHES = {
    "conv2d-3x3-64": 64,
    "conv2d-3x3-256": 256,
    "conv2d-mri": 4,
    "conv2d-5x5-s2": 32,
    "conv2d-1x1": 128,
    "conv2d-depthwise": 64,
    "conv1d-radio": 512,
    "conv1d-long": 256,
    "conv3d-3": 32,
}
GPU_CONVOLUTIONS = [with_batch(row, GPU_BATCHES[row.name]) for row in CONVOLUTIONS]
GPU_DENSE = [dense("dense-4096", 4096, 4096), dense("dense-batch1", 1, 8192)]
GPU_LAYERS = [*GPU_CONVOLUTIONS, GPU_DENSE[0]]
GPU_MODRELU = Row("modrelu", "modrelu", ((128, 64, 56, 56), (64,)))

# What a short run on a GPU measures first.
GPU_HEADLINE_TABLES = {
    "training": [Row(model, "training", ()) for model in ("amplifier", "digits")],
    "complex-forward": GPU_CONVOLUTIONS,
    "complex-forward-tf32": varied(GPU_CONVOLUTIONS, follows_tf32_flags=True),
    "cf16-forward": varied(GPU_CONVOLUTIONS, dtype="cf16"),
}

GPU_TABLES = GPU_HEADLINE_TABLES | {
    "complex-backward": varied(GPU_CONVOLUTIONS, backward=True),
    "complex-backward-tf32": varied(GPU_CONVOLUTIONS, backward=True, follows_tf32_flags=True),
    "real-forward": varied(GPU_CONVOLUTIONS + GPU_DENSE, dtype="f32"),
    "real-backward": varied(GPU_CONVOLUTIONS + GPU_DENSE, dtype="f32", backward=True),
    "other": [
        *GPU_DENSE,
        replace(GPU_DENSE[0], dtype="cf64"),
        *varied(GPU_DENSE, dtype="cf16"),
        conv("conv1d-tiny", 2, (1, 2), (10,), 3),
        Row("meanpool-5x5", "meanpool", ((1024, 3, 64, 64),), kernel=5),
        Row("maxpool-2x2", "maxpool", ((128, 64, 56, 56),), kernel=2, stride=2),
        GPU_MODRELU,
        replace(GPU_MODRELU, dtype="cf16"),
    ],
    "front-end": [*transforms("fft", "cf32", 2**24, (400, 1024)), MEL, SCATTER_ADD, ADAM],
    "cbf16-forward": varied(GPU_LAYERS, dtype="cbf16"),
    "16-bit-real-forward": varied(GPU_LAYERS, dtype="f16") + varied(GPU_LAYERS, dtype="bf16"),
    "16-bit-complex-backward": varied(GPU_LAYERS, dtype="cf16", backward=True),
    "16-bit-real-backward": varied(GPU_LAYERS, dtype="bf16", backward=True),
}


def matching(tables: dict[str, list[Row]], pattern: str) -> dict[str, list[Row]]:
    """The rows in whose TABLE/ROW the regular expression is found."""
    chosen = {
        title: [row for row in rows if re.search(pattern, f"{title}/{row.name}")] for title, rows in tables.items()
    }
    return {title: rows for title, rows in chosen.items() if rows}
