"""Padding and resampling."""

import math
from collections.abc import Sequence

from torch import Tensor

from .. import _operators
from .._bridge import run
from ._arguments import Dims, per_axis, refuse, require_tensor

__all__ = ["interpolate", "pad"]

_LINEAR_RANKS = {"linear": 3, "bilinear": 4, "trilinear": 5}
_AREA_MEANS = {3: _operators.adaptive_avg_pool1d, 4: _operators.adaptive_avg_pool2d, 5: _operators.adaptive_avg_pool3d}


def pad(input: Tensor, pad: Sequence[int], mode: str = "constant", value: complex | None = None) -> Tensor:
    return run(_operators.pad(pad, mode), input, 0 if value is None else value)


def _scaled_size(op: str, input: Tensor, scale_factor: float | Sequence[float]) -> list[int]:
    spatial = input.shape[2:]
    factors = per_axis(op, "scale_factor", scale_factor, len(spatial))
    if not all(0 < factor < math.inf for factor in factors):
        raise ValueError(f"{op}: scale_factor must be positive and finite, but is {scale_factor}")
    return [int(length * float(factor)) for length, factor in zip(spatial, factors, strict=True)]


def interpolate(
    input: Tensor,
    size: Dims | None = None,
    scale_factor: float | Sequence[float] | None = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
    recompute_scale_factor: bool | None = None,
    antialias: bool = False,
) -> Tensor:
    """The modes are "nearest", "area", "linear", "bilinear" and "trilinear"."""
    op = "interpolate"
    require_tensor(op, input)
    refuse(op, antialias=antialias)
    if mode in ("nearest-exact", "bicubic", "lanczos"):
        raise NotImplementedError(f"{op}: Argand has no mode {mode!r}; use PyTorch's operation")
    if recompute_scale_factor and size is not None:
        raise ValueError(f"{op}: recompute_scale_factor has no meaning with a size, which is {size}")
    if (recompute_scale_factor or mode == "area") and size is None and scale_factor is not None:
        size, scale_factor = _scaled_size(op, input, scale_factor), None
    if mode == "area":
        if input.dim() not in _AREA_MEANS or size is None or scale_factor is not None or align_corners:
            raise ValueError(
                f"{op}: 'area' needs 3, 4 or 5 dimensions, either size or scale_factor, and no align_corners, but "
                f"these are {input.dim()}, {size}, {scale_factor} and {align_corners}"
            )
        return run(_AREA_MEANS[input.dim()](size), input)
    if mode != "nearest" and _LINEAR_RANKS.get(mode) != input.dim():
        raise ValueError(
            f"{op}: the mode must be 'nearest', 'area', or 'linear', 'bilinear' or 'trilinear' for 3, 4 or 5 "
            f"dimensions, but is {mode!r} for shape {list(input.shape)}"
        )
    kind = "nearest" if mode == "nearest" else "linear"
    return run(_operators.interpolate(size, scale_factor, kind, bool(align_corners)), input)
