"""The rows in PyTorch and JAX, with the usual workaround where one lacks the operation."""

import time
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import torch
from torch.nn import functional

from rows import Array, Contender, Row

jax.config.update("jax_enable_x64", True)


def timer(call: Callable[[], object]) -> Callable[[int], float]:
    def seconds_per_call(calls: int) -> float:
        start = time.perf_counter()
        for _ in range(calls):
            call()
        return (time.perf_counter() - start) / calls

    return seconds_per_call


def torch_forward(row: Row, inputs: Sequence[torch.Tensor]) -> torch.Tensor:
    x = inputs[0]
    if row.op == "dense":
        return functional.linear(*inputs)
    if row.op == "meanpool":
        real, imag = (functional.avg_pool2d(plane, row.kernel, row.stride) for plane in (x.real, x.imag))
        return torch.complex(real, imag)
    if row.op == "maxpool":
        _, indices = functional.max_pool2d(x.abs(), row.kernel, row.stride, return_indices=True)
        return x.flatten(2).gather(2, indices.flatten(2)).view(indices.shape)
    if row.op == "modrelu":
        return functional.relu(x.abs() + inputs[1].real[:, None, None]) * x.sgn()
    conv = (functional.conv1d, functional.conv2d, functional.conv3d)[x.dim() - 3]
    return conv(x, inputs[1], inputs[2], stride=row.stride, padding=row.kernel // 2, groups=row.groups)


def pytorch(row: Row, operands: Sequence[Array], cotangent: Array, channels_last: bool) -> Contender:
    def arranged(array: Array) -> torch.Tensor:
        tensor = torch.tensor(array)
        return tensor.movedim(1, -1).contiguous().movedim(-1, 1) if channels_last and tensor.dim() > 2 else tensor

    inputs = [arranged(operand).requires_grad_(row.backward) for operand in operands]
    grad = arranged(cotangent)

    def call() -> list[torch.Tensor]:
        y = torch_forward(row, inputs)
        return [y, *torch.autograd.grad(y, inputs, grad)] if row.backward else [y]

    return Contender("PyTorch", lambda: [t.detach().resolve_conj().numpy() for t in call()], timer(call))


def jax_forward(row: Row, channels_last: bool, x: jax.Array, *parameters: jax.Array) -> jax.Array:
    def per_channel(vector: jax.Array) -> jax.Array:
        return vector if channels_last else vector.reshape(-1, *[1] * (x.ndim - 2))

    def per_axis(size: int) -> tuple[int, ...]:
        return (1, size, size, 1) if channels_last else (1, 1, size, size)

    def larger(a: jax.Array, b: jax.Array) -> jax.Array:
        return jnp.where(jnp.abs(b) > jnp.abs(a), b, a)

    if row.op == "dense":
        return x @ parameters[0].T + parameters[1]
    if row.op in ("meanpool", "maxpool"):
        combine = jax.lax.add if row.op == "meanpool" else larger
        pooled: jax.Array = jax.lax.reduce_window(
            x, np.zeros((), x.dtype), combine, per_axis(row.kernel), per_axis(row.stride), "VALID"
        )
        return pooled / row.kernel**2 if row.op == "meanpool" else pooled
    if row.op == "modrelu":
        return jnp.maximum(jnp.abs(x) + per_channel(parameters[0].real), 0) * jnp.sign(x)
    axes = "DHW"[5 - x.ndim :]
    layout = (f"N{axes}C", f"{axes}IO", f"N{axes}C") if channels_last else (f"NC{axes}", f"OI{axes}", f"NC{axes}")
    return per_channel(parameters[1]) + jax.lax.conv_general_dilated(
        x,
        parameters[0],
        [row.stride] * len(axes),
        [(row.kernel // 2, row.kernel // 2)] * len(axes),
        dimension_numbers=layout,
        feature_group_count=row.groups,
    )


def jax_contender(row: Row, operands: Sequence[Array], channels_last: bool) -> Contender:
    arrays = list(operands)
    if channels_last:
        arrays[0] = np.moveaxis(arrays[0], 1, -1)
        if row.op == "conv":
            arrays[1] = np.moveaxis(arrays[1], (1, 0), (-2, -1))
    inputs = [jnp.asarray(array) for array in arrays]
    compiled = jax.jit(lambda *arguments: jax_forward(row, channels_last, *arguments))

    def call() -> Any:
        return compiled(*inputs).block_until_ready()

    return Contender("JAX", lambda: [np.moveaxis(np.asarray(call()), -1 if channels_last else 1, 1)], timer(call))


def contenders(row: Row, operands: Sequence[Array], cotangent: Array) -> list[Contender]:
    sides = [pytorch(row, operands, cotangent, layout) for layout in row.layouts]
    if not row.backward:
        sides += [jax_contender(row, operands, layout) for layout in row.layouts]
    return sides


def output_shape(row: Row) -> tuple[int, ...]:
    dtype = torch.complex64 if row.is_complex else torch.float32
    return tuple(torch_forward(row, [torch.zeros(shape, dtype=dtype) for shape in row.shapes]).shape)


def reference(row: Row, operands: Sequence[Array], cotangent: Array) -> list[Array]:
    """PyTorch in double precision."""
    wide = np.complex128 if row.is_complex else np.float64
    return pytorch(row, [operand.astype(wide) for operand in operands], cotangent.astype(wide), False).results()


def rounded(array: Array, dtype: str) -> Array:
    """The values that a 16-bit dtype holds."""
    if not dtype.endswith("16"):
        return array
    parts = torch.tensor(array.view(np.float32)).to(torch.bfloat16 if "bf16" in dtype else torch.float16)
    return np.asarray(parts.float()).view(array.dtype)


def versions() -> str:
    return f"PyTorch {torch.__version__}, JAX {jax.__version__}"
