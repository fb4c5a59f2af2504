"""One step of a GRU or an LSTM. The gates are complex: each is the sigmoid of both parts.

A step is small, so it uses PyTorch's functions, which are cheaper to call than ours.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from .._noise import noise_for
from .._registry import register
from .common import kind, named, on_parts, serves

State = tuple[Tensor, ...]


def _gru_update(from_input: Tensor, from_state: Tensor, state: State) -> State:
    (h,) = state
    sizes = [2 * h.shape[1], h.shape[1]]
    (x_gates, x_new), (h_gates, h_new) = from_input.split(sizes, 1), from_state.split(sizes, 1)
    reset, update = on_parts(torch.sigmoid, x_gates + h_gates).chunk(2, 1)
    new = on_parts(torch.tanh, x_new + reset * h_new)
    return (new + update * (h - new),)


def _lstm_update(from_input: Tensor, from_state: Tensor, state: State) -> State:
    h, c = state
    gates, candidate = (from_input + from_state).split([3 * h.shape[1], h.shape[1]], 1)
    admit, keep, emit = on_parts(torch.sigmoid, gates).chunk(3, 1)
    c = keep * c + admit * on_parts(torch.tanh, candidate)
    return emit * on_parts(torch.tanh, c), c


def gates_of(cell: Any) -> tuple[list[Any], list[Any], Callable[[Tensor, Tensor, State], State]]:
    """The linear layers of the input and those of the state, in the order in which the update reads their results."""
    letters, update = ("rzn", _gru_update) if hasattr(cell, "w_ir") else ("ifog", _lstm_update)
    of_input, of_state = ([getattr(cell, f"w_{source}{letter}").linear for letter in letters] for source in "ih")
    return of_input, of_state, update


def cell_obstacle(cell: Any) -> str | None:
    if kind(cell) == "UnitaryRNNCell":
        return None if kind(cell.nonlinearity) == "AdaptiveModReLU" else "has an activation of your own"
    if cell.batchnorm:
        return "has batch norms between its products"
    gates = [child for name, child in cell.named_children() if name.startswith("w_")]
    is_plain = all(kind(gate) == kind(getattr(gate, "linear", None)) == "Linear" for gate in gates)
    is_plain = is_plain and (kind(cell.sigmoid), kind(cell.tanh)) == ("CSigmoid", "CTanh")
    return None if is_plain and len({gate.linear.bias is None for gate in gates}) == 1 else "has layers of your own"


def _one_step(cell: Any, x: Tensor, state: Sequence[Tensor] | None, tensors: int) -> Any:
    """The weights are not stacked, since autograd would keep a copy of them for each step."""
    of_input, of_state, update = gates_of(cell)
    weight = of_input[0].weight
    if cell.batchnorm or not serves(x) or x.dtype != weight.dtype or x.dim() != 2 or x.shape[1] != weight.shape[1]:
        return NotImplemented
    shape = (x.shape[0], cell.hidden_size)
    state = (x.new_zeros(shape),) * tensors if state is None else tuple(state)
    if len(state) != tensors or any(part.shape != shape or part.dtype != x.dtype for part in state):
        return NotImplemented
    from_input, from_state = (
        torch.cat([F.linear(source, linear.weight, linear.bias) for linear in linears], 1)
        for source, linears in ((x, of_input), (state[0], of_state))
    )
    state = update(from_input, from_state, state)
    return state if tensors > 1 else state[0]


def _cell_samples(cell: Any) -> list[Any]:
    h = noise_for(cell, 3, cell.hidden_size)
    return [(noise_for(cell, 3, cell.input_size), h if hasattr(cell, "w_ir") else (h, h.flip(0)))]


@register(*named("GRUCell"), samples=_cell_samples, obstacle=cell_obstacle)
def gru_cell(layer: Any, input: Tensor, hx: Tensor | None = None) -> Any:
    return _one_step(layer, input, None if hx is None else [hx], 1)


@register(*named("LSTMCell"), samples=_cell_samples, obstacle=cell_obstacle)
def lstm_cell(layer: Any, input: Tensor, hx: Sequence[Tensor] | None = None) -> Any:
    return _one_step(layer, input, hx, 2)
