"""Recurrent layers, which the package runs gate by gate and step by step.

Their gates are complex, so the library's fused kernels do not apply. Here one product projects the inputs of all steps,
and each step takes one more for all its gates. A step is small, so it uses PyTorch's cheaper calls.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from ... import functional as AF
from .._noise import noise_for
from .._registry import register
from .common import kind, named, serves
from .modulus import cuts_off_the_floor

State = tuple[Tensor, ...]
# Takes the projected input of a step and the state. The first tensor of the next state is the step's output.
Step = Callable[[Tensor, State], State]


def _on_parts(function: Callable[[Tensor], Tensor], z: Tensor) -> Tensor:
    return torch.view_as_complex(function(torch.view_as_real(z)))


def _stacked(cell: Any, prefix: str, gates: str) -> tuple[Tensor, Tensor | None]:
    """The weights and the biases of several gates' linear layers, as those of one."""
    linears = [getattr(cell, f"w_{prefix}{gate}").linear for gate in gates]
    bias = None if linears[0].bias is None else torch.cat([linear.bias for linear in linears])
    return torch.cat([linear.weight for linear in linears]), bias


def _gru(cell: Any, x: Tensor) -> tuple[Tensor, Step]:
    weight, bias = _stacked(cell, "h", "rzn")
    sizes = [2 * cell.hidden_size, cell.hidden_size]

    def step(projected: Tensor, state: State) -> State:
        (h,) = state
        x_gates, x_new = projected.split(sizes, 1)
        h_gates, h_new = torch.nn.functional.linear(h, weight, bias).split(sizes, 1)
        reset, update = _on_parts(torch.sigmoid, x_gates + h_gates).chunk(2, 1)
        new = _on_parts(torch.tanh, x_new + reset * h_new)
        return (new + update * (h - new),)

    return AF.linear(x, *_stacked(cell, "i", "rzn")), step


def _lstm(cell: Any, x: Tensor) -> tuple[Tensor, Step]:
    (x_weight, x_bias), (weight, bias) = _stacked(cell, "i", "ifog"), _stacked(cell, "h", "ifog")
    sizes, transposed = [3 * cell.hidden_size, cell.hidden_size], weight.t()

    def step(projected: Tensor, state: State) -> State:
        h, c = state
        gates, candidate = torch.addmm(projected, h, transposed).split(sizes, 1)
        admit, keep, emit = _on_parts(torch.sigmoid, gates).chunk(3, 1)
        c = keep * c + admit * _on_parts(torch.tanh, candidate)
        return emit * _on_parts(torch.tanh, c), c

    return AF.linear(x, x_weight, None if bias is None or x_bias is None else x_bias + bias), step


def _unitary(cell: Any, x: Tensor) -> tuple[Tensor, Step]:
    transposed, bias = cell.unitary_matrix().t(), cell.nonlinearity.activation_mag.bias
    is_fused = cuts_off_the_floor(bias)

    def step(projected: Tensor, state: State) -> State:
        z = torch.addmm(projected, state[0], transposed)
        return (AF.modrelu(z, bias) if is_fused else cell.nonlinearity(z),)

    return cell.V(x), step


_CELLS = {"GRUCell": _gru, "LSTMCell": _lstm, "UnitaryRNNCell": _unitary}


def _is_plain(cell: Any) -> bool:
    """Whether a cell has only the children that the package gives it, and no batch norms."""
    if kind(cell) == "UnitaryRNNCell":
        return kind(cell.nonlinearity) == "AdaptiveModReLU"
    if kind(cell) not in _CELLS or cell.batchnorm or (kind(cell.sigmoid), kind(cell.tanh)) != ("CSigmoid", "CTanh"):
        return False
    gates = [child for name, child in cell.named_children() if name.startswith("w_")]
    if not all(kind(gate) == "Linear" and kind(getattr(gate, "linear", None)) == "Linear" for gate in gates):
        return False
    return len({gate.linear.bias is None for gate in gates}) == 1


def _directions(layer: Any) -> Sequence[Any]:
    """A list of cells for each direction, with one cell for each level."""
    if kind(layer) == "UnitaryRNN":
        return [layer.cells]
    return [layer.cells_fwd, layer.cells_bwd] if layer.bidirectional else [layer.cells_fwd]


def _obstacle(layer: Any) -> str | None:
    is_plain = all(_is_plain(cell) for cells in _directions(layer) for cell in cells)
    return None if is_plain else "has cells with batch norms or with layers of your own"


def _run(layer: Any, x: Tensor, initial: Sequence[Tensor] | None, tensors: int) -> Any:
    """The outputs and the final state. A state is one tensor or two, each [levels * directions, batch, hidden]."""
    directions = _directions(layer)
    if not serves(x, *layer.parameters()) or x.dim() != 3 or x.shape[2] != layer.input_size or _obstacle(layer):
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
            projected, step = _CELLS[kind(cells[level])](cells[level], x)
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
