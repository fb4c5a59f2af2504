"""Linear state-space layers with a diagonal, complex state: h[t] = poles h[t - 1] + B x[t], y[t] = C h[t] + D x[t]."""

import math

import torch
from torch import Tensor, nn
from torch.types import Device

from .. import functional
from .._acceleration.fallback import is_foreign
from .._autocast import COMPLEX_DTYPES, complex_precision
from ._casting import KeepsDtypes, widened

__all__ = ["LRU", "S4D"]


# Dynamo cannot trace a dtype's own `to_complex` and `to_real`.
_COMPLEX = {real: real.to_complex() for real in (torch.bfloat16, torch.float32, torch.float64)} | COMPLEX_DTYPES


def _in_precision_of(model: Tensor, x: Tensor) -> Tensor:
    precision = model.real.dtype
    return x.to(_COMPLEX[precision] if x.is_complex() else precision)


def _read_out(states: Tensor, weights: Tensor, is_real: bool) -> Tensor:
    """The product of [..., rows, S] and the transpose of [..., outputs, S], or its real part for half the work."""
    if is_real:
        states, weights = (torch.view_as_real(z).flatten(-2) for z in (states, weights.conj_physical()))
    return functional.matmul(states, weights.mT)


def _causal_product(rows: Tensor, triangular: Tensor) -> Tensor:
    """The product of rows of steps and upper triangular matrices.

    The zeros of those would carry an infinite or NaN input back in time, so such an input is left out of the product,
    and makes the results NaN from its step on.
    """
    # The CPU can see cheaply that there is none. A GPU would have to be waited for, and a tracer has no values.
    has_values = rows.is_cpu and not torch.compiler.is_compiling() and not is_foreign(rows)
    if has_values and rows.detach().sum().isfinite():
        return functional.matmul(rows, triangular)
    zero_or_nan = rows.detach() * 0
    product = functional.matmul(torch.where(zero_or_nan == 0, rows, 0), triangular)
    spoiled = functional.cumsum(zero_or_nan, -1)
    # The factor spreads a NaN to both parts.
    return product + (spoiled * (1 + 1j) if product.is_complex() else spoiled)


class _StateSpace(KeepsDtypes):
    D: Tensor

    def __init__(
        self, features: int, state_shape: tuple[int, ...], batch_first: bool, device: Device, dtype: torch.dtype | None
    ) -> None:
        super().__init__()
        self.features, self.state_size, self.batch_first = features, state_shape[-1], batch_first
        if features < 1 or self.state_size < 1:
            raise self._error(f"features and state_size must be positive, but are {features} and {self.state_size}")
        self._state_shape = state_shape
        self.D = nn.Parameter(torch.empty(features, device=device, dtype=dtype))

    def _error(self, rule: str) -> ValueError:
        return ValueError(f"{type(self).__name__}: {rule}")

    def _dtype_for(self, tensor: Tensor, asked: torch.dtype) -> torch.dtype:
        return asked.to_complex() if tensor.is_complex() else asked.to_real()

    def _empty(self, *shape: int, is_complex: bool = False) -> nn.Parameter:
        dtype = self.D.dtype.to_complex() if is_complex else self.D.dtype.to_real()
        return nn.Parameter(torch.empty(shape, device=self.D.device, dtype=dtype))

    @staticmethod
    def _draw_normal(parameter: Tensor, variance: float = 1) -> None:
        parameter.copy_(math.sqrt(variance) * torch.randn_like(parameter, dtype=widened(parameter.dtype)))

    def _respond(self, x: Tensor, state: Tensor | None, is_real: bool) -> tuple[Tensor, Tensor]:
        """C h and the final state, for an input [N, L, features] in the precision of the arithmetic."""
        raise NotImplementedError

    def extra_repr(self) -> str:
        return f"{self.features}, {self.state_size}" + ", batch_first=True" * self.batch_first

    def forward(self, input: Tensor, state: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """The output, which is real if the layer and the input are, and the final state, with 32 bits or more."""
        is_batched = input.dim() == 3
        if input.dim() not in (2, 3) or input.size(-1) != self.features:
            leading, features = "N, L" if self.batch_first else "L, N", self.features
            raise self._error(
                f"the input must be [{leading}, {features}] or [L, {features}], but is {list(input.shape)}"
            )
        x = (input if self.batch_first else input.transpose(0, 1)) if is_batched else input.unsqueeze(0)
        shape = (x.size(0),) * is_batched + self._state_shape
        if state is not None and state.shape != shape:
            raise self._error(
                f"the state must be {list(shape)} for the input {list(input.shape)}, but is {list(state.shape)}"
            )

        precision = torch.promote_types(input.real.dtype, self.D.real.dtype)
        arithmetic = widened(precision)
        state_dtype = _COMPLEX[arithmetic]
        # PyTorch's autocast leaves complex values alone, and ours has a complex dtype that trains only for float16.
        is_real = not (input.is_complex() or self.D.is_complex())
        may_round = is_real or complex_precision(input.device.type) == torch.float16
        if may_round and torch.is_autocast_enabled(input.device.type) and precision != torch.float64:
            precision = torch.get_autocast_dtype(input.device.type)
        x = x.to(state_dtype if x.is_complex() else arithmetic)
        output = x * _in_precision_of(x, self.D)
        start = None if state is None else state.to(state_dtype).reshape(x.size(0), *self._state_shape)
        if x.numel() == 0:
            last = x.new_zeros(shape, dtype=state_dtype) if start is None else start
        else:
            with torch.autocast(input.device.type, enabled=False):
                response, last = self._respond(x, start, is_real)
            output = output + response
        output = output.to(_COMPLEX[precision] if output.is_complex() else precision)
        output = (output if self.batch_first else output.transpose(0, 1)) if is_batched else output.squeeze(0)
        return output, last.reshape(shape)


class LRU(_StateSpace):
    """The linear recurrent unit of Orvieto and others (2023). The state is [N, state_size].

    The poles start spread evenly over the ring between `r_min` and `r_max`, with phases from 0 to `max_phase`.
    """

    def __init__(
        self,
        features: int,
        state_size: int,
        *,
        r_min: float = 0.0,
        r_max: float = 1.0,
        max_phase: float = 2 * math.pi,
        batch_first: bool = False,
        device: Device = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        super().__init__(features, (state_size,), batch_first, device, dtype)
        if not 0 <= r_min <= r_max <= 1:
            raise self._error(f"the radii must have 0 <= r_min <= r_max <= 1, but are {r_min} and {r_max}")
        if not 0 < max_phase < math.inf:
            raise self._error(f"max_phase must be positive and finite, but is {max_phase}")
        self.r_min, self.r_max, self.max_phase = r_min, r_max, max_phase
        self.nu_log, self.theta_log, self.gamma_log = (self._empty(state_size) for _ in range(3))
        self.B = self._empty(state_size, features, is_complex=True)
        self.C = self._empty(features, state_size, is_complex=True)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        with torch.no_grad():
            radial, angular = torch.rand(2, self.state_size, dtype=torch.float64)
            # The logarithms must be finite, so no pole starts at 0, on the unit circle or on the real axis.
            squared_radius = (self.r_min**2 + (self.r_max**2 - self.r_min**2) * radial).clamp(1e-12, 1 - 1e-12)
            self.nu_log.copy_((-0.5 * squared_radius.log()).log())
            self.theta_log.copy_((self.max_phase * (1 - angular)).log())
            self.gamma_log.copy_(0.5 * (1 - squared_radius).log())
            self._draw_normal(self.B, 1 / self.features)
            self._draw_normal(self.C, (1 if self.D.is_complex() else 2) / self.state_size)
            self._draw_normal(self.D)

    def poles(self) -> Tensor:
        """These are [state_size], in double precision."""
        return torch.complex(-self.nu_log.double().exp(), self.theta_log.double().exp()).exp()

    def _respond(self, x: Tensor, state: Tensor | None, is_real: bool) -> tuple[Tensor, Tensor]:
        weight = _in_precision_of(x, self.B) * _in_precision_of(x, self.gamma_log).exp().unsqueeze(1)
        states = functional.linear_scan(_in_precision_of(x, self.poles()), functional.linear(x, weight), 1, state)
        return _read_out(states, _in_precision_of(x, self.C), is_real), states[:, -1].clone()


class S4D(_StateSpace):
    """The diagonal state-space layer of Gu and others (2022). The state is [N, features, state_size].

    `state_size` counts complex modes, which start as in S4D-Lin. Each feature's step starts log-uniformly between
    `dt_min` and `dt_max`.
    """

    _LONGEST_CHUNK = 64

    def __init__(
        self,
        features: int,
        state_size: int,
        *,
        dt_min: float = 0.001,
        dt_max: float = 0.1,
        batch_first: bool = False,
        device: Device = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        super().__init__(features, (features, state_size), batch_first, device, dtype)
        if not 0 < dt_min <= dt_max < math.inf:
            raise self._error(f"the steps must be finite with 0 < dt_min <= dt_max, but are {dt_min} and {dt_max}")
        self.dt_min, self.dt_max = dt_min, dt_max
        self.log_dt = self._empty(features)
        self.log_A_real, self.A_imag = self._empty(features, state_size), self._empty(features, state_size)
        self.C = self._empty(features, state_size, is_complex=True)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        with torch.no_grad():
            place = torch.rand(self.features, dtype=torch.float64)
            self.log_dt.copy_(math.log(self.dt_min) + math.log(self.dt_max / self.dt_min) * place)
            self.log_A_real.fill_(math.log(0.5))
            # The real part supplies each mode's conjugate. A complex layer needs its own negative frequencies.
            lowest = -(self.state_size // 2) if self.D.is_complex() else 0
            self.A_imag.copy_(math.pi * torch.arange(lowest, lowest + self.state_size, dtype=torch.float64))
            self._draw_normal(self.C)
            self._draw_normal(self.D)

    def _sampled(self) -> tuple[Tensor, Tensor]:
        """The poles and the input's weights under zero-order hold, in double precision."""
        a = torch.complex(-self.log_A_real.double().exp(), self.A_imag.double())
        change = torch.expm1(a * self.log_dt.double().exp().unsqueeze(1))
        return change + 1, change / a

    def poles(self) -> Tensor:
        """These are [features, state_size], in double precision."""
        return self._sampled()[0]

    def _respond(self, x: Tensor, state: Tensor | None, is_real: bool) -> tuple[Tensor, Tensor]:
        """Convolves each chunk of time with the impulse response. The past enters through the state before it."""
        pad = torch.nn.functional.pad
        poles, input_weights, output_weights = (_in_precision_of(x, z).unsqueeze(1) for z in (*self._sampled(), self.C))
        batch, length, features = x.shape
        chunks = math.ceil(length / self._LONGEST_CHUNK)
        steps = math.ceil(length / chunks)
        chunked = (
            pad(x.permute(2, 0, 1), (0, chunks * steps - length)).contiguous().view(features, batch, chunks, steps)
        )

        powers = functional.cumprod(pad(poles.expand(-1, steps, -1), (0, 0, 1, 0), value=1), 1)
        impulse_states = powers[:, :-1] * input_weights
        to_end = impulse_states.flip(1)
        response = _read_out(impulse_states, output_weights, is_real).squeeze(2)
        toeplitz = pad(response, (steps - 1, 0)).unfold(1, steps, 1).flip(1)

        # The first step of this scan passes the given state on, so it gives the state before each chunk.
        decay = pad(powers[:, None, -1:].expand(-1, -1, chunks - 1, -1), (0, 0, 1, 0), value=1)
        added = functional.matmul(pad(chunked[:, :, :-1], (0, 0, 1, 0)).flatten(1, 2), to_end)
        added = added.reshape(features, batch, chunks, self.state_size)
        before = functional.linear_scan(decay, added, 2, None if state is None else state.transpose(0, 1))
        output = _causal_product(chunked.flatten(1, 2), toeplitz)
        output = output + _read_out(before.flatten(1, 2), powers[:, 1:] * output_weights, is_real)

        rest = length - (chunks - 1) * steps
        last = before[:, :, -1] * powers[:, rest, None] + functional.matmul(chunked[:, :, -1, :rest], to_end[:, -rest:])
        return output.reshape(features, batch, -1)[..., :length].permute(1, 2, 0), last.transpose(0, 1)
