"""Convolutions."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Literal

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.types import Device

from .. import _operators, functional
from .._acceleration.fallback import has_one_dtype, is_foreign
from .._acceleration.mode import without_routing
from .._acceleration.routes.convolutions import is_filter_bank
from .._bridge import run, run_all
from .._operators.plain import run_if_plain
from .._strides import Order, batch_order, in_order, is_channels_last
from ..functional._arguments import Accuracy, Dims, draw_seed
from ._order import AnyOrder

__all__ = [
    "Conv1d",
    "Conv2d",
    "Conv3d",
    "ConvTranspose1d",
    "ConvTranspose2d",
    "ConvTranspose3d",
    "SpectralConv1d",
    "SpectralConv2d",
    "SpectralConv3d",
]

PaddingMode = Literal["zeros", "reflect", "replicate", "circular"]


def _is_our_padding(padding: object, strides: Sequence[int]) -> bool:
    """Whether PyTorch refuses it."""
    return padding == "causal" or (padding == "same" and any(stride != 1 for stride in strides))


def _is_faster_in_pytorch(layer: Any, input: Tensor, weight: Tensor) -> bool:
    """Only a layer that `accelerate` has adopted chooses by speed."""
    is_adopted = "_argand_class" in layer.__dict__ and type(input) is Tensor
    return is_adopted and is_filter_bank(input, weight, layer.stride, layer.groups, layer.transposed)


class _Conv(AnyOrder):
    _operation: ClassVar[Callable[..., _operators.Operation]]
    # A layer that `accelerate` has adopted has only the attributes that PyTorch's constructor sets.
    accuracy: Accuracy = None
    padding: Any
    stride: tuple[int, ...]
    weight: Tensor
    bias: Tensor | None

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Dims,
        stride: Dims = 1,
        padding: Dims | Literal["valid", "same", "causal"] = 0,
        dilation: Dims = 1,
        groups: int = 1,
        bias: bool = True,
        padding_mode: PaddingMode = "zeros",
        device: Device = None,
        dtype: torch.dtype | None = None,
        *,
        accuracy: Accuracy = None,
    ) -> None:
        is_rule = _is_our_padding(padding, (stride,) if isinstance(stride, int) else stride)
        geometry = kernel_size, stride, 0 if is_rule else padding, dilation
        super().__init__(in_channels, out_channels, *geometry, groups, bias, padding_mode, device, dtype)
        if is_rule:
            self.padding = padding
        self.accuracy = accuracy

    def _convolved(
        self, order: Order | None, input: Tensor, weight: Tensor, bias: Tensor | None, row_major: bool = False
    ) -> tuple[Tensor, Order | None]:
        geometry = self.stride, self.padding, self.dilation, self.groups
        operation = self._operation(*geometry, self.padding_mode, self.accuracy)
        is_slow = _is_faster_in_pytorch(self, input, weight)
        results = None if is_slow else run_if_plain(operation, (input, weight, bias), row_major)
        is_handed_back = not results and (is_slow or is_foreign(input, weight, bias))
        if is_handed_back and has_one_dtype(input, weight, bias) and not _is_our_padding(self.padding, self.stride):
            return super()._conv_forward(in_order(input, order), weight, bias), None  # type: ignore[misc,unused-ignore]
        output = results[0] if results else run(operation, input, weight, bias)
        return output, batch_order(output, input, order, weight)

    def _conv_forward(self, input: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        row_major = type(input) is Tensor and not (is_channels_last(input) or is_channels_last(weight))
        return in_order(*self._convolved(None, input, weight, bias, row_major))

    def _forward_in_any_order(self, order: Order | None, input: Tensor) -> tuple[Tensor, Order | None]:
        if type(self)._conv_forward is not _Conv._conv_forward:
            return self.forward(in_order(input, order)), None
        return self._convolved(order, input, self.weight, self.bias)

    @without_routing
    def forward(self, input: Tensor) -> Tensor:
        return self._conv_forward(input, self.weight, self.bias)

    _ordering_forward = forward


class Conv1d(_Conv, nn.Conv1d):
    """`torch.nn.Conv1d` for any mix of real and complex. The padding may also be "causal", or "same" with a stride."""

    _operation = staticmethod(_operators.conv1d)


class Conv2d(_Conv, nn.Conv2d):
    """`torch.nn.Conv2d` for any mix of real and complex. The padding may also be "causal", or "same" with a stride."""

    _operation = staticmethod(_operators.conv2d)


class Conv3d(_Conv, nn.Conv3d):
    """`torch.nn.Conv3d` for any mix of real and complex. The padding may also be "causal", or "same" with a stride."""

    _operation = staticmethod(_operators.conv3d)


class _ConvTranspose(AnyOrder):
    _convolve: ClassVar[Callable[..., Tensor]]
    _output_padding: Callable[..., list[int]]
    accuracy: Accuracy = None
    kernel_size: tuple[int, ...]
    weight: Tensor

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Dims,
        stride: Dims = 1,
        padding: Dims = 0,
        output_padding: Dims = 0,
        groups: int = 1,
        bias: bool = True,
        dilation: Dims = 1,
        padding_mode: Literal["zeros"] = "zeros",
        device: Device = None,
        dtype: torch.dtype | None = None,
        *,
        accuracy: Accuracy = None,
    ) -> None:
        geometry = kernel_size, stride, padding, output_padding
        super().__init__(in_channels, out_channels, *geometry, groups, bias, dilation, padding_mode, device, dtype)
        self.accuracy = accuracy

    def _forward_in_any_order(
        self, order: Order | None, input: Tensor, output_size: list[int] | None = None
    ) -> tuple[Tensor, Order | None]:
        weight, bias, axes = self.weight, self.bias, len(self.kernel_size)
        output_padding = self._output_padding(
            input, output_size, self.stride, self.padding, self.kernel_size, axes, self.dilation
        )
        geometry = self.stride, self.padding, output_padding, self.groups, self.dilation
        is_handed_back = is_foreign(input, weight, bias) or _is_faster_in_pytorch(self, input, weight)
        if is_handed_back and has_one_dtype(input, weight, bias):
            convolve = (F.conv_transpose1d, F.conv_transpose2d, F.conv_transpose3d)[axes - 1]
            return convolve(in_order(input, order), weight, bias, *geometry), None
        output = self._convolve(input, weight, bias, *geometry, accuracy=self.accuracy)
        return output, batch_order(output, input, order, weight)

    @without_routing
    def forward(self, input: Tensor, output_size: list[int] | None = None) -> Tensor:
        return in_order(*self._forward_in_any_order(None, input, output_size))

    _ordering_forward = forward


class ConvTranspose1d(_ConvTranspose, nn.ConvTranspose1d):
    """`torch.nn.ConvTranspose1d` for any mix of real and complex."""

    _convolve = staticmethod(functional.conv_transpose1d)


class ConvTranspose2d(_ConvTranspose, nn.ConvTranspose2d):
    """`torch.nn.ConvTranspose2d` for any mix of real and complex."""

    _convolve = staticmethod(functional.conv_transpose2d)


class ConvTranspose3d(_ConvTranspose, nn.ConvTranspose3d):
    """`torch.nn.ConvTranspose3d` for any mix of real and complex."""

    _convolve = staticmethod(functional.conv_transpose3d)


class _SpectralConv(nn.Module):
    _convolve: ClassVar[Callable[..., Tensor]]
    _axes: ClassVar[int]

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        n_modes: Dims,
        bias: bool = True,
        device: Device = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        """`dtype` is that of the fields and the bias. The weight is complex, and one-sided for a real dtype."""
        super().__init__()
        self.in_channels, self.out_channels = in_channels, out_channels
        self.n_modes = (n_modes,) * self._axes if isinstance(n_modes, int) else tuple(n_modes)
        if len(self.n_modes) != self._axes or min(in_channels, out_channels, *self.n_modes) < 1:
            raise ValueError(
                f"{type(self).__name__}: the channel counts and {self._axes} counts of modes must be positive, "
                f"but are {in_channels}, {out_channels} and {n_modes}"
            )
        dtype = dtype or torch.get_default_dtype()
        self.onesided = not dtype.is_complex
        # The library chooses the modes and the order in memory. A sample shows both, and needs little memory.
        sample = run(_operators.SpectralConv_empty(2, 2, self.n_modes, self._drawn_as(dtype)))
        shape = (out_channels, in_channels, *sample.shape[2:])
        order = sorted(range(sample.dim()), key=sample.stride)[::-1]
        self.weight = nn.Parameter(torch.empty_permuted(shape, order, device=device, dtype=dtype.to_complex()))
        self.bias = nn.Parameter(torch.empty(out_channels, device=device, dtype=dtype)) if bias else None
        self.reset_parameters()

    def _drawn_as(self, dtype: torch.dtype) -> str:
        """The library's name for a dtype of the layer's domain that holds all the digits of this one."""
        return ("f" if self.onesided else "cf") + ("64" if dtype.to_real() == torch.float64 else "32")

    def reset_parameters(self) -> None:
        """Draws as the C++ layer does, with a seed from PyTorch: uniformly, with E|w|^2 = 1 / (3 in_channels)."""
        if self.weight.is_meta:
            return
        sizes = self.in_channels, self.out_channels, self.n_modes
        weight, bias = run_all(
            _operators.SpectralConv_drawn(*sizes, self._drawn_as(self.weight.dtype)), draw_seed(torch.device("cpu"))
        )
        with torch.no_grad():
            self.weight.copy_(weight)
            if self.bias is not None:
                self.bias.copy_(bias)

    @without_routing
    def forward(self, input: Tensor) -> Tensor:
        return self._convolve(input, self.weight, self.bias, self.onesided)

    def extra_repr(self) -> str:
        return f"{self.in_channels}, {self.out_channels}, n_modes={self.n_modes}, bias={self.bias is not None}"


class SpectralConv1d(_SpectralConv):
    """The Fourier neural operator's layer, for [N, C, L]."""

    _convolve, _axes = staticmethod(functional.spectral_conv1d), 1


class SpectralConv2d(_SpectralConv):
    """The Fourier neural operator's layer, for [N, C, H, W]."""

    _convolve, _axes = staticmethod(functional.spectral_conv2d), 2


class SpectralConv3d(_SpectralConv):
    """The Fourier neural operator's layer, for [N, C, D, H, W]."""

    _convolve, _axes = staticmethod(functional.spectral_conv3d), 3
