"""Recurrent layers, which the package runs gate by gate and step by step.

Their gates are complex, so the library's fused kernels do not apply. Here one product projects the inputs of all steps,
and each step takes one more for all its gates.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from ... import functional as AF
from .._activations import with_signed_zeros
from .._noise import noise_for
from .._registry import accuracy_of, register
from .cells import State, cell_obstacle, gates_of
from .common import kind, named, serves
from .modulus import cuts_off_the_floor

# Takes the projected input of a step and the state. The first tensor of the next state is the step's output.
Step = Callable[[Tensor, State], State]


def _stacked(linears: list[Any]) -> tuple[Tensor, Tensor | None]:
    bias = None if linears[0].bias is None else torch.cat([linear.bias for linear in linears])
    return torch.cat([linear.weight for linear in linears]), bias


def _prepared(cell: Any, x: Tensor) -> tuple[Tensor, Step]:
    """The projections of all steps' inputs, and the function of one step."""
    if kind(cell) != "UnitaryRNNCell":
        of_input, of_state, update = gates_of(cell)
        weight, bias = _stacked(of_state)
        projections = AF.linear(x, *_stacked(of_input), accuracy=accuracy_of(cell))
        return projections, lambda projected, state: update(projected, F.linear(state[0], weight, bias), state)
    transposed, threshold = cell.unitary_matrix().t(), cell.nonlinearity.activation_mag.bias
    is_fused = cuts_off_the_floor(threshold)

    def step(projected: Tensor, state: State) -> State:
        z = torch.addmm(projected, state[0], transposed)
        return (with_signed_zeros(AF.modrelu(z, threshold), z) if is_fused else cell.nonlinearity(z),)

    return cell.V(x), step


def _directions(layer: Any) -> Sequence[Any]:
    """A list of cells for each direction, with one cell for each level."""
    if hasattr(layer, "cells"):
        return [layer.cells]
    return [layer.cells_fwd, layer.cells_bwd] if layer.bidirectional else [layer.cells_fwd]


def _obstacle(layer: Any) -> str | None:
    cells = [cell for cells in _directions(layer) for cell in cells]
    if any(kind(cell) not in ("GRUCell", "LSTMCell", "UnitaryRNNCell") for cell in cells):
        return "has cells of your own"
    return next(filter(None, map(cell_obstacle, cells)), None)


def _run(layer: Any, x: Tensor, initial: Sequence[Tensor] | None, tensors: int) -> Any:
    """The outputs and the final state. A state is one tensor or two, each [levels * directions, batch, hidden]."""
    directions = _directions(layer)
    if not serves(x, *layer.parameters()) or x.dim() != 3 or x.shape[2] != layer.input_size:
        return NotImplemented
    x = x.transpose(0, 1) if layer.batch_first else x
    shape = (layer.num_layers * len(directions), x.shape[1], layer.hidden_size)
    if initial is None:
        initial = [x.new_zeros(shape)] * tensors
    if len(initial) != tensors or any(part.shape != shape or part.dtype != x.dtype for part in initial):
        return NotImplemented
    finals: list[State] = []
    for level in range(layer.num_layers):
        sequences = []
        for direction, cells in enumerate(directions):
            projected, step = _prepared(cells[level], x)
            state, outputs, order = tuple(part[len(finals)] for part in initial), [], -1 if direction else 1
            for row in projected.unbind()[::order]:
                state = step(row, state)
                outputs.append(state[0])
            sequences.append(torch.stack(outputs[::order]))
            finals.append(state)
        x = torch.cat(sequences, -1) if len(sequences) > 1 else sequences[0]
        if layer.drop is not None and level < layer.num_layers - 1:
            x = layer.drop(x)
    final = tuple(torch.stack(parts) for parts in zip(*finals, strict=True))
    return x.transpose(0, 1) if layer.batch_first else x, final if tensors > 1 else final[0]


def _samples(layer: Any) -> list[Tensor]:
    return [noise_for(layer, 3, 3, layer.input_size)]


@register(*named("GRU", "UnitaryRNN"), samples=_samples, obstacle=_obstacle)
def with_one_state(layer: Any, input: Tensor, hx: Tensor | None = None) -> Any:
    return _run(layer, input, None if hx is None else [hx], 1)


@register(*named("LSTM"), samples=_samples, obstacle=_obstacle)
def lstm(layer: Any, input: Tensor, hx: Sequence[Tensor] | None = None) -> Any:
    return _run(layer, input, hx, 2)
