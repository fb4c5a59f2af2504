"""The rows in PyTorch, with the usual workaround where it lacks the operation."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from types import ModuleType

import torch
from torch.nn import functional

from method import Contender, timer_on
from rows import ADAM_LR, MEL_FFT, MEL_HOP, MEL_WINDOW, Row, Shape

VERSION = f"PyTorch {torch.__version__}"
# PyTorch has nothing for cbf16.
DTYPES = {
    "f16": torch.float16,
    "bf16": torch.bfloat16,
    "f32": torch.float32,
    "f64": torch.float64,
    "cf16": torch.complex32,
    "cf32": torch.complex64,
    "cf64": torch.complex128,
}


@cache
def mel_constants(dtype: torch.dtype, device: torch.device) -> tuple[torch.Tensor, torch.Tensor]:
    """The window, and the filters as [bins, bands]."""
    mels = torch.linspace(math.log1p(20 / 700), math.log1p(8000 / 700), 130, dtype=torch.float64)
    corners = 700 * mels.expm1()
    offsets = torch.linspace(0, 8000, MEL_FFT // 2 + 1, dtype=torch.float64)[:, None] - corners
    widths = corners.diff()
    filters = torch.minimum(offsets[:, :-2] / widths[:-1], -offsets[:, 2:] / widths[1:]).clamp(min=0)
    return torch.hann_window(MEL_WINDOW, dtype=dtype, device=device), filters.to(device, dtype)


def mel(x: torch.Tensor) -> torch.Tensor:
    """The steps of torchaudio's MelSpectrogram, in 32 bits or more."""
    x = x.to(torch.promote_types(x.dtype, torch.float32))
    window, filters = mel_constants(x.dtype, x.device)
    power = torch.stft(x.flatten(0, -2), MEL_FFT, MEL_HOP, MEL_WINDOW, window, return_complex=True).abs().pow(2)
    return (power.mT @ filters).mT.unflatten(0, x.shape[:-1])


def whitening(z: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor) -> torch.Tensor:
    """On the two planes. Each channel's matrices are multiplied first, so that the data meet only one."""
    axes = (0, 2, 3)
    re, im = (plane - plane.mean(axes, keepdim=True) for plane in torch.view_as_real(z).unbind(-1))
    rr, ri, ii = re.square().mean(axes) + 1e-5, (re * im).mean(axes), im.square().mean(axes) + 1e-5
    root = (rr * ii - ri * ri).sqrt()
    inverse_root = torch.stack([ii + root, -ri, -ri, rr + root]) / (root * (rr + ii + 2 * root).sqrt())
    matrix = torch.view_as_real(weight) @ inverse_root.T.reshape(-1, 2, 2)
    rows = zip(matrix.permute(1, 2, 0)[..., None, None], torch.view_as_real(bias).T[..., None, None], strict=True)
    return torch.complex(*(torch.addcmul(shift, a, re).addcmul(b, im) for (a, b), shift in rows))


def fitted(row: Row, operands: list[torch.Tensor]) -> list[torch.Tensor]:
    """Normal random operands, but for those that have to be something else. Indices travel as real parts."""
    if row.op == "mel":
        return [rounded(torch.special.ndtr(operands[0]), row)]
    if row.op == "scatter_add":
        indices = torch.randint(row.shapes[0][0], row.shapes[2], generator=torch.Generator().manual_seed(0))
        return [*operands[:2], indices.to(operands[2])]
    return operands


def adam_contender(parameter: torch.Tensor, gradient: torch.Tensor) -> Contender:
    parameter.grad = gradient
    optimizer = torch.optim.Adam([parameter], lr=ADAM_LR)
    optimizer.step()
    first = parameter.clone()
    return Contender("PyTorch", lambda: [first], timer_on(parameter.device, optimizer.step))


def convolution(library: ModuleType, row: Row, inputs: Sequence[torch.Tensor]) -> torch.Tensor:
    rank = inputs[0].dim()
    conv = getattr(library, f"conv{'_transpose' if row.transposed else ''}{rank - 2}d")
    padding = row.padding if rank == len(row.shapes[0]) else (0, row.padding)
    return conv(*inputs, stride=row.stride, padding=padding, dilation=row.dilation, groups=row.groups)


def forward(row: Row, inputs: Sequence[torch.Tensor]) -> torch.Tensor:
    x = inputs[0]
    if row.op in ("fft", "rfft"):
        spectrum: torch.Tensor = getattr(torch.fft, row.op)(x)
        return spectrum
    if row.op == "mel":
        return mel(x)
    if row.op == "scatter_add":
        return x.scatter_add(0, inputs[2], inputs[1])
    if row.op == "dense":
        return functional.linear(*inputs)
    if row.op == "meanpool":
        real, imag = (functional.avg_pool2d(plane, row.kernel, row.stride) for plane in (x.real, x.imag))
        return torch.complex(real, imag)
    if row.op == "maxpool":
        _, indices = functional.max_pool2d(x.abs(), row.kernel, row.stride, return_indices=True)
        return x.flatten(2).gather(2, indices.flatten(2)).view(indices.shape)
    if row.op == "whitening":
        return whitening(*inputs)
    if row.op == "modrelu":
        return functional.relu(x.abs() + inputs[1].real[:, None, None]) * x.sgn()
    return convolution(functional, row, inputs)


def arranged(operand: torch.Tensor, channels_last: bool) -> torch.Tensor:
    if not channels_last or operand.dim() <= 2:
        return operand.clone()
    # conv1d makes its input row-major again, so cuDNN gets channels-last only as an image of one row.
    image = operand.unsqueeze(2) if operand.is_cuda and operand.dim() == 3 else operand
    return image.movedim(1, -1).clone(memory_format=torch.contiguous_format).movedim(-1, 1)


def contender(row: Row, operands: Sequence[torch.Tensor], cotangent: torch.Tensor, channels_last: bool) -> Contender:
    """On the device and in the dtype of the operands."""
    inputs = [arranged(operand, channels_last).requires_grad_(row.backward) for operand in operands]
    grad = arranged(cotangent, channels_last)
    if row.op == "adam":
        return adam_contender(*inputs)
    if row.op == "scatter_add":
        inputs[2] = inputs[2].real.long()

    def call() -> list[torch.Tensor]:
        y = forward(row, inputs)
        return [y, *torch.autograd.grad(y, inputs, grad)] if row.backward else [y]

    return Contender("PyTorch", lambda: [t.detach().resolve_conj() for t in call()], timer_on(grad.device, call))


def doubled_contender(
    row: Row, operands: Sequence[torch.Tensor], cotangent: torch.Tensor, channels_last: bool
) -> Contender:
    """A complex convolution as a real one with a channel for each part. Only that real one is timed."""

    def as_parts(z: torch.Tensor) -> torch.Tensor:
        return torch.stack([z.real, z.imag], 2).flatten(1, 2)

    def as_complex(parts: torch.Tensor) -> torch.Tensor:
        return torch.complex(parts[:, 0::2], parts[:, 1::2])

    x, weight, bias = operands
    matrix = torch.stack([as_parts(weight.conj()), as_parts(1j * weight.conj())], 1).flatten(0, 1)
    parts = [as_parts(x), matrix, torch.view_as_real(bias).flatten()]
    real = contender(row, parts, as_parts(cotangent) if row.backward else cotangent, channels_last)

    def results() -> list[torch.Tensor]:
        y, *gradients = real.results()
        if not gradients:
            return [as_complex(y)]
        of_x, of_matrix, of_bias = gradients
        of_weight = as_complex(of_matrix[0::2]).conj() + 1j * as_complex(of_matrix[1::2]).conj()
        return [as_complex(y), as_complex(of_x), of_weight, as_complex(of_bias[None])[0]]

    return replace(real, results=results)


def cotangent_shape(row: Row) -> Shape:
    """Runs nothing: PyTorch would keep the cuDNN algorithm of a first run, whether it was tuned or not."""
    if not row.backward:
        return ()
    dtype = torch.complex64 if row.is_complex else torch.float32
    return tuple(forward(row, [torch.empty(shape, dtype=dtype, device="meta") for shape in row.shapes]).shape)


def reference(row: Row, operands: Sequence[torch.Tensor], cotangent: torch.Tensor) -> list[torch.Tensor]:
    """PyTorch in double precision."""
    wide = torch.complex128 if row.is_complex else torch.float64
    return contender(row, [operand.to(wide) for operand in operands], cotangent.to(wide), False).results()


def rounded(values: torch.Tensor, row: Row) -> torch.Tensor:
    """The 32-bit values that the row's dtype holds."""
    if not row.is_16_bit:
        return values
    narrow = DTYPES[row.dtype.removeprefix("c")]
    if row.is_complex:
        return torch.view_as_complex(torch.view_as_real(values).to(narrow).float())
    return values.to(narrow).float()
