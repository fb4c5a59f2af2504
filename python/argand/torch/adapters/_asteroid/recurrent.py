"""`SingleRNN`, the recurrent layer of DCCRNet, DPRNN and LSTM-TasNet."""

from typing import Any

from torch import Tensor, nn

from ... import functional
from .._real_layers import is_real_for, real_noise_for
from .._registry import register


def _obstacle(layer: Any) -> str | None:
    rnn = layer.rnn
    return None if type(rnn) in (nn.LSTM, nn.GRU) and not rnn.proj_size else "is no plain LSTM or GRU"


@register(
    "asteroid.masknn.SingleRNN",
    samples=lambda layer: [real_noise_for(layer, 2, 3, layer.rnn.input_size)],
    obstacle=_obstacle,
)
def single_rnn(layer: Any, inp: Tensor) -> Any:
    rnn = layer.rnn
    drops = rnn.training and rnn.dropout > 0 and rnn.num_layers > 1
    if _obstacle(layer) or drops or inp.dim() != 3 or inp.shape[2] != rnn.input_size:
        return NotImplemented
    weights = [weight for direction in rnn.all_weights for weight in direction]
    if not is_real_for(weights[0], inp):
        return NotImplemented
    run = functional.lstm if type(rnn) is nn.LSTM else functional.gru
    return run(inp, None, weights, rnn.bias, rnn.num_layers, 0.0, False, rnn.bidirectional, rnn.batch_first)[0]
