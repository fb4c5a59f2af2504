"""Normalisation. A layer without parameters leaves real input to PyTorch."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.modules import batchnorm, instancenorm
from torch.types import Device

from .. import _operators, functional
from .._acceleration.fallback import has_one_dtype, is_foreign, is_real
from .._acceleration.mode import without_routing
from .._bridge import run_all
from .._strides import Order, batch_order, in_order, row_major
from ..functional._norm import run_tracking
from ._casting import KeepsDtypes, widened
from ._order import AnyOrder

__all__ = [
    "BatchNorm1d",
    "BatchNorm2d",
    "BatchNorm3d",
    "GroupNorm",
    "InstanceNorm1d",
    "InstanceNorm2d",
    "InstanceNorm3d",
    "LayerNorm",
    "RMSNorm",
]


def _is_for_pytorch(layer: nn.Module, input: Tensor) -> bool:
    """PyTorch has no complex norms, so the operators take those whatever the call."""
    if not is_real(input):
        return False
    state = [x for x in (*layer.parameters(), *layer.buffers()) if x.is_floating_point() or x.is_complex()]
    return not state or (is_foreign(input, *state) and has_one_dtype(input, *state))


class _Tracking(KeepsDtypes, AnyOrder):
    """The running statistics have 32 bits or more. The variance is real, and so is a weight of 2x2 matrices."""

    def _dtype_for(self, tensor: Tensor, asked: torch.dtype) -> torch.dtype:
        if tensor is self.running_var:
            return widened(asked).to_real()
        if tensor is self.running_mean:
            return widened(asked)
        return asked.to_real() if tensor.dim() == 3 else asked


class _BatchNorm(_Tracking, batchnorm._BatchNorm):
    # A layer that `accelerate` has adopted keeps the shapes of its parameters, and so cannot whiten.
    whiten: bool = False

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = True,
        track_running_stats: bool = True,
        device: Device = None,
        dtype: torch.dtype | None = None,
        *,
        bias: bool = True,
        whiten: bool | None = None,
    ) -> None:
        """It whitens by default if `dtype` is complex, and then `weight` and `running_var` are real [C, 2, 2]."""
        is_complex = dtype is not None and dtype.is_complex
        if whiten and not is_complex:
            raise ValueError(
                f"{type(self).__name__}: whiten=True needs a complex dtype when the layer is made, since it sets the "
                f"shapes of the parameters, but the dtype is {dtype}"
            )
        super().__init__(num_features, eps, momentum, affine, track_running_stats, device, dtype)
        if not bias:
            self.register_parameter("bias", None)
        self.whiten = is_complex if whiten is None else whiten
        if self.whiten:
            matrices = torch.empty(num_features, 2, 2, device=device, dtype=dtype)
            if affine:
                self.weight = nn.Parameter(matrices)
            if track_running_stats:
                self.running_var = matrices.clone()
        self._correct_dtypes()
        self.reset_parameters()

    def reset_running_stats(self) -> None:
        super().reset_running_stats()
        if self.whiten and self.running_var is not None:
            _, variance = run_all(_operators.batch_norm_whitening())
            self.running_var.copy_(variance)

    def reset_parameters(self) -> None:
        # This does not call PyTorch's method, which in its older releases needs a bias.
        self.reset_running_stats()
        with torch.no_grad():
            if self.affine and self.whiten:
                weight, _ = run_all(_operators.batch_norm_whitening())
                self.weight.copy_(weight)
            elif self.affine:
                self.weight.fill_(1)
            if self.bias is not None:
                self.bias.zero_()

    def _forward_in_any_order(self, order: Order | None, input: Tensor) -> tuple[Tensor, Order | None]:
        if _is_for_pytorch(self, input):
            return super().forward(in_order(input, order)), None
        self._check_input_dim(input)
        # As in PyTorch, clearing `track_running_stats` keeps the buffers that the layer has out of training.
        is_frozen = self.training and not self.track_running_stats
        state = (None,) * 3 if is_frozen else (self.running_mean, self.running_var, self.num_batches_tracked)
        operation = _operators.batch_norm_tracked(self.training, self.momentum, self.eps, self.whiten)
        output = run_tracking(operation, self.training, input, state, self.weight, self.bias)
        return output, batch_order(output, input, order)

    @without_routing
    def forward(self, input: Tensor) -> Tensor:
        return in_order(*self._forward_in_any_order(None, input))

    _ordering_forward = forward

    def extra_repr(self) -> str:
        options: str = super().extra_repr()
        return f"{options}, whiten={self.whiten}" if "whiten" in vars(self) else options


class BatchNorm1d(_BatchNorm, nn.BatchNorm1d):
    """`torch.nn.BatchNorm1d`, which with a complex dtype whitens the two parts."""


class BatchNorm2d(_BatchNorm, nn.BatchNorm2d):
    """`torch.nn.BatchNorm2d`, which with a complex dtype whitens the two parts."""


class BatchNorm3d(_BatchNorm, nn.BatchNorm3d):
    """`torch.nn.BatchNorm3d`, which with a complex dtype whitens the two parts."""


class _InstanceNorm(_Tracking, instancenorm._InstanceNorm):
    def reset_running_stats(self) -> None:
        self._correct_dtypes()  # PyTorch's constructor ends here, having given them the parameters' dtype
        super().reset_running_stats()

    def _normalized(self, input: Tensor) -> Tensor:
        return functional.instance_norm(
            input,
            self.running_mean,
            self.running_var,
            self.weight,
            self.bias,
            self.training or not self.track_running_stats,
            self.momentum or 0.0,
            self.eps,
        )

    @without_routing
    def _apply_instance_norm(self, input: Tensor) -> Any:
        if _is_for_pytorch(self, input):
            return super()._apply_instance_norm(input)
        return in_order(self._normalized(input), row_major(input.dim()))

    def _forward_in_any_order(self, order: Order | None, input: Tensor) -> tuple[Tensor, Order | None]:
        # PyTorch's `forward` checks the shape, and deals with an input that is no batch.
        if is_real(input) or input.dim() != self._get_no_batch_dim() + 1 or input.size(1) != self.num_features:
            return self.forward(in_order(input, order)), None
        return self._normalized(input), row_major(input.dim())

    _ordering_forward = instancenorm._InstanceNorm.forward


class InstanceNorm1d(_InstanceNorm, nn.InstanceNorm1d):
    """`torch.nn.InstanceNorm1d`, with the variance as the mean of |z - mean|^2."""


class InstanceNorm2d(_InstanceNorm, nn.InstanceNorm2d):
    """`torch.nn.InstanceNorm2d`, with the variance as the mean of |z - mean|^2."""


class InstanceNorm3d(_InstanceNorm, nn.InstanceNorm3d):
    """`torch.nn.InstanceNorm3d`, with the variance as the mean of |z - mean|^2."""


class GroupNorm(AnyOrder, nn.GroupNorm):
    """`torch.nn.GroupNorm`, with the variance as the mean of |z - mean|^2."""

    def _forward_in_any_order(self, order: Order | None, input: Tensor) -> tuple[Tensor, Order | None]:
        if _is_for_pytorch(self, input):
            return super().forward(in_order(input, order)), None
        output = functional.group_norm(input, self.num_groups, self.weight, self.bias, self.eps)
        return output, batch_order(output, input, order)

    @without_routing
    def forward(self, input: Tensor) -> Tensor:
        return in_order(*self._forward_in_any_order(None, input))

    _ordering_forward = forward


class LayerNorm(nn.LayerNorm):
    """`torch.nn.LayerNorm`, with the variance as the mean of |z - mean|^2."""

    @without_routing
    def forward(self, input: Tensor) -> Tensor:
        if _is_for_pytorch(self, input):
            return super().forward(input)
        return functional.layer_norm(input, self.normalized_shape, self.weight, self.bias, self.eps).contiguous()


class RMSNorm(nn.RMSNorm):
    """Divides by the root of the mean of |z|^2, where `torch.nn.RMSNorm` takes that of z^2."""

    @without_routing
    def forward(self, x: Tensor) -> Tensor:
        if _is_for_pytorch(self, x):
            return super().forward(x)
        output = functional.rms_norm(x, self.normalized_shape, self.weight, self.eps)
        return in_order(output, batch_order(output, x, None))
