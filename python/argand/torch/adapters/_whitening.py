"""Norms that whiten the two parts of complex values by their 2x2 covariance, in the conventions of other packages.

A weight holds a real 2x2 matrix for each channel, whose first row gives the real part. A bias is complex. Either may be
None, and may have any strides.
"""

import math

import torch
from torch import Tensor

from .. import functional as AF


def count_per_channel(x: Tensor) -> int:
    """How many values each channel of [N, C, ...] has. Statistics need two or more."""
    count: int = x.shape[0] * math.prod(x.shape[2:])
    return count


def _statistics_dtypes(x: Tensor) -> tuple[torch.dtype, torch.dtype]:
    """Those of a mean and of a covariance, which have 32 bits or more."""
    return (x.dtype, torch.float64) if x.dtype == torch.complex128 else (torch.complex64, torch.float32)


def whiten_and_measure(
    x: Tensor, weight: Tensor | None, bias: Tensor | None, eps: float
) -> tuple[Tensor, Tensor, Tensor]:
    """`AF.batch_norm` in training, for a layer that keeps its running statistics in its own way.

    Returns the result, the batch's mean [C], and its unbiased covariance [C, 2, 2] without eps. The last two have no
    gradient.
    """
    complex_dtype, real_dtype = _statistics_dtypes(x)
    mean, covariance = x.new_zeros(x.shape[1], dtype=complex_dtype), x.new_zeros(x.shape[1], 2, 2, dtype=real_dtype)
    return AF.batch_norm(x, mean, covariance, weight, bias, True, 1.0, eps), mean, covariance


def affine(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """Applies each channel's matrix and bias to [N, C, ...], in one pass."""
    complex_dtype, real_dtype = _statistics_dtypes(x)
    identities = torch.eye(2, dtype=real_dtype, device=x.device).expand(x.shape[1], 2, 2)
    return AF.batch_norm(x, x.new_zeros(x.shape[1], dtype=complex_dtype), identities, weight, bias, False, 0.0, 0.0)


def whiten_features(x: Tensor, features: int, weight: Tensor | None, bias: Tensor | None, eps: float) -> Tensor:
    """Layer norm: whitens each run of `features` values, in row-major order, by its own biased covariance.

    The weight is [features, 2, 2] and the bias [features]. There must be two features or more.
    """
    y = AF.batch_norm(x.reshape(1, -1, features), None, None, None, None, True, 0.0, eps).reshape(-1, features)
    if weight is not None:
        y = affine(y, weight, bias)
    elif bias is not None:
        y = y + bias
    return y.reshape(x.shape)
