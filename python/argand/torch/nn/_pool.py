"""Pooling and upsampling of complex values. Real input is left to PyTorch, with all its options."""

import math
from collections.abc import Callable
from typing import Any, ClassVar

from torch import Tensor, nn

from .. import functional
from .._acceleration.fallback import is_foreign, is_real
from .._acceleration.mode import without_routing
from .._strides import Order, batch_order, in_order
from ..functional._arguments import Dims
from ..functional._pool import OutputSize
from ._order import AnyOrder

__all__ = [
    "AdaptiveAvgPool1d",
    "AdaptiveAvgPool2d",
    "AdaptiveAvgPool3d",
    "AdaptiveMaxPool1d",
    "AdaptiveMaxPool2d",
    "AdaptiveMaxPool3d",
    "AvgPool1d",
    "AvgPool2d",
    "AvgPool3d",
    "LPPool1d",
    "LPPool2d",
    "LPPool3d",
    "MaxPool1d",
    "MaxPool2d",
    "MaxPool3d",
    "MaxUnpool1d",
    "MaxUnpool2d",
    "MaxUnpool3d",
    "Upsample",
]


def _is_one_value(size: Any) -> bool:
    """Whether an output size asks for the mean of everything, which PyTorch can take of complex values."""
    return all(length == 1 for length in size) if isinstance(size, (tuple, list)) else size == 1


class _Pool(AnyOrder):
    _pool: ClassVar[Callable[..., Any]]

    def _suits_pytorch(self) -> bool:
        """Whether PyTorch's layer takes complex values too."""
        return False

    def _pool_complex(self, input: Tensor) -> Any:
        raise NotImplementedError

    def _forward_in_any_order(self, order: Order | None, input: Tensor) -> tuple[Any, Order | None]:
        if is_real(input) or (self._suits_pytorch() and input.element_size() > 4 and is_foreign(input)):
            return super().forward(in_order(input, order)), None
        if getattr(self, "return_indices", False):
            return self._pool_complex(in_order(input, order)), None
        output = self._pool_complex(input)
        return output, batch_order(output, input, order)

    @without_routing
    def forward(self, input: Tensor) -> Any:
        return in_order(*self._forward_in_any_order(None, input))

    _ordering_forward = forward


class _AvgPool(_Pool):
    def _pool_complex(self, input: Tensor) -> Any:
        divisor = (self.divisor_override,) if hasattr(self, "divisor_override") else ()
        geometry = self.kernel_size, self.stride, self.padding, self.ceil_mode
        return self._pool(input, *geometry, self.count_include_pad, *divisor)


class _AdaptiveAvgPool(_Pool):
    def _suits_pytorch(self) -> bool:
        return _is_one_value(self.output_size)

    def _pool_complex(self, input: Tensor) -> Any:
        return self._pool(input, self.output_size)


class _MaxPool(_Pool):
    part_by_part: bool = False

    def __init__(
        self,
        kernel_size: Dims,
        stride: Dims | None = None,
        padding: Dims = 0,
        dilation: Dims = 1,
        return_indices: bool = False,
        ceil_mode: bool = False,
        *,
        part_by_part: bool = False,
    ) -> None:
        super().__init__(kernel_size, stride, padding, dilation, return_indices, ceil_mode)
        self.part_by_part = part_by_part

    def _pool_complex(self, input: Tensor) -> Any:
        geometry = self.kernel_size, self.stride, self.padding, self.dilation, self.ceil_mode
        return self._pool(input, *geometry, self.return_indices, part_by_part=self.part_by_part)


class _AdaptiveMaxPool(_Pool):
    part_by_part: bool = False

    def __init__(self, output_size: OutputSize, return_indices: bool = False, *, part_by_part: bool = False) -> None:
        super().__init__(output_size, return_indices)
        self.part_by_part = part_by_part

    def _pool_complex(self, input: Tensor) -> Any:
        return self._pool(input, self.output_size, self.return_indices, part_by_part=self.part_by_part)


class _LPPool(_Pool):
    def _suits_pytorch(self) -> bool:
        return self.norm_type in (math.inf, -math.inf)

    def _pool_complex(self, input: Tensor) -> Any:
        return self._pool(input, self.norm_type, self.kernel_size, self.stride, self.ceil_mode)


class _MaxUnpool(nn.Module):
    _pool: ClassVar[Callable[..., Tensor]]

    @without_routing
    def forward(self, input: Tensor, indices: Tensor, output_size: list[int] | None = None) -> Tensor:
        if is_real(input):
            real: Tensor = super().forward(input, indices, output_size)
            return real
        return self._pool(input, indices, self.kernel_size, self.stride, self.padding, output_size)


class AvgPool1d(_AvgPool, nn.AvgPool1d):
    """The mean of each window, real or complex."""

    _pool = staticmethod(functional.avg_pool1d)


class AvgPool2d(_AvgPool, nn.AvgPool2d):
    """The mean of each window, real or complex."""

    _pool = staticmethod(functional.avg_pool2d)


class AvgPool3d(_AvgPool, nn.AvgPool3d):
    """The mean of each window, real or complex."""

    _pool = staticmethod(functional.avg_pool3d)


class AdaptiveAvgPool1d(_AdaptiveAvgPool, nn.AdaptiveAvgPool1d):
    """The mean of each window, real or complex."""

    _pool = staticmethod(functional.adaptive_avg_pool1d)


class AdaptiveAvgPool2d(_AdaptiveAvgPool, nn.AdaptiveAvgPool2d):
    """The mean of each window, real or complex."""

    _pool = staticmethod(functional.adaptive_avg_pool2d)


class AdaptiveAvgPool3d(_AdaptiveAvgPool, nn.AdaptiveAvgPool3d):
    """The mean of each window, real or complex."""

    _pool = staticmethod(functional.adaptive_avg_pool3d)


class MaxPool1d(_MaxPool, nn.MaxPool1d):
    """Of complex values, the one of largest modulus; or with `part_by_part`, the largest of each part."""

    _pool = staticmethod(functional.max_pool1d)


class MaxPool2d(_MaxPool, nn.MaxPool2d):
    """Of complex values, the one of largest modulus; or with `part_by_part`, the largest of each part."""

    _pool = staticmethod(functional.max_pool2d)


class MaxPool3d(_MaxPool, nn.MaxPool3d):
    """Of complex values, the one of largest modulus; or with `part_by_part`, the largest of each part."""

    _pool = staticmethod(functional.max_pool3d)


class AdaptiveMaxPool1d(_AdaptiveMaxPool, nn.AdaptiveMaxPool1d):
    """Of complex values, the one of largest modulus; or with `part_by_part`, the largest of each part."""

    _pool = staticmethod(functional.adaptive_max_pool1d)


class AdaptiveMaxPool2d(_AdaptiveMaxPool, nn.AdaptiveMaxPool2d):
    """Of complex values, the one of largest modulus; or with `part_by_part`, the largest of each part."""

    _pool = staticmethod(functional.adaptive_max_pool2d)


class AdaptiveMaxPool3d(_AdaptiveMaxPool, nn.AdaptiveMaxPool3d):
    """Of complex values, the one of largest modulus; or with `part_by_part`, the largest of each part."""

    _pool = staticmethod(functional.adaptive_max_pool3d)


class LPPool1d(_LPPool, nn.LPPool1d):
    """Of complex values, the p-norm of the moduli, which is real."""

    _pool = staticmethod(functional.lp_pool1d)


class LPPool2d(_LPPool, nn.LPPool2d):
    """Of complex values, the p-norm of the moduli, which is real."""

    _pool = staticmethod(functional.lp_pool2d)


class LPPool3d(_LPPool, nn.LPPool3d):
    """Of complex values, the p-norm of the moduli, which is real."""

    _pool = staticmethod(functional.lp_pool3d)


class MaxUnpool1d(_MaxUnpool, nn.MaxUnpool1d):
    """Puts each value, real or complex, at its index among zeros."""

    _pool = staticmethod(functional.max_unpool1d)


class MaxUnpool2d(_MaxUnpool, nn.MaxUnpool2d):
    """Puts each value, real or complex, at its index among zeros."""

    _pool = staticmethod(functional.max_unpool2d)


class MaxUnpool3d(_MaxUnpool, nn.MaxUnpool3d):
    """Puts each value, real or complex, at its index among zeros."""

    _pool = staticmethod(functional.max_unpool3d)


class Upsample(_Pool, nn.Upsample):
    """Resamples complex values part by part, in the nearest, area and linear modes."""

    def _suits_pytorch(self) -> bool:
        return self.mode == "area" and _is_one_value(self.size)

    def _pool_complex(self, input: Tensor) -> Tensor:
        return functional.interpolate(
            input, self.size, self.scale_factor, self.mode, self.align_corners, self.recompute_scale_factor
        )
