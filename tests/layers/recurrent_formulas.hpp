#pragma once

#include <argand/tests/support/testing.hpp>

namespace argand::testing {

/// One direction of a GRU or an LSTM, written with other operations. `x` is [L, N, features], and the state's parts are
/// [N, H]. A GRU passes the cell state on unchanged.
inline RecurrentResult<LSTMState> recur_by_formulas(bool is_lstm, const Tensor& x, const LSTMState& state,
                                                    const RecurrentWeights& weights, bool reversed = false) {
  Tensor h = state.h;
  Tensor c = state.c;
  const auto block = [units = h.size(1)](const Tensor& sums, int i) {
    return sums.slice(1, i * units, (i + 1) * units);
  };
  std::vector<Tensor> outputs(x.size(0));
  for (int64_t step = 0; step < x.size(0); ++step) {
    const int64_t t = reversed ? x.size(0) - 1 - step : step;
    const Tensor from_x = dense(x[t], weights.weight_ih, weights.bias_ih);
    const Tensor from_h = dense(h, weights.weight_hh, weights.bias_hh);
    const Tensor gates = sigmoid((from_x + from_h).real());
    if (is_lstm) {
      c = block(gates, 1) * c + block(gates, 0) * ctanh(block(from_x + from_h, 2));
      h = block(gates, 3) * ctanh(c);
    } else {
      h = (1 - block(gates, 1)) * ctanh(block(from_x, 2) + block(gates, 0) * block(from_h, 2)) + block(gates, 1) * h;
    }
    outputs[t] = h;
  }
  return {stack(outputs), {h, c}};
}

}  // namespace argand::testing
