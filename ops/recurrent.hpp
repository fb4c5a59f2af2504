#pragma once

#include <argand/tensor/random.hpp>
#include <argand/tensor/tensor.hpp>

#include <vector>

// Recurrent networks with PyTorch's formulas. If anything is complex, a gate is the sigmoid of the real part, and tanh
// acts on each part. The input is [L, N, features], or [L, features] without a batch. A state is
// [layers x directions, N, hidden], or lacks N too; an undefined one stands for zeros.
namespace argand {

/// Of one layer in one direction. The G blocks of rows are PyTorch's: r, z, n for a GRU, and i, f, g, o for an LSTM.
struct RecurrentWeights {
  Tensor weight_ih;  ///< [G x hidden, features]
  Tensor weight_hh;  ///< [G x hidden, hidden]
  Tensor bias_ih{};  ///< [G x hidden], or undefined
  Tensor bias_hh{};
};

struct RecurrentOptions {
  detail::ByName by_name{};
  /// Of the output of every layer but the last. It always applies: pass 0 outside training.
  double dropout = 0;
  /// Each layer then has two sets of weights, the second of which runs from the end to the start.
  bool bidirectional = false;
  /// Whether the input and the output, but not the states, are [N, L, features].
  bool batch_first = false;
  Generator generator = default_generator();
};

struct LSTMState {
  Tensor h;
  Tensor c;
};

template <class State>
struct RecurrentResult {
  /// The last layer's hidden state at every step, with directions x hidden features.
  Tensor output;
  /// After the last step. Passed to the next call, it continues the sequence.
  State state;
};

RecurrentResult<Tensor> gru(const Tensor& x, const Tensor& state, const std::vector<RecurrentWeights>& weights,
                            const RecurrentOptions& options = {});
RecurrentResult<LSTMState> lstm(const Tensor& x, const LSTMState& state, const std::vector<RecurrentWeights>& weights,
                                const RecurrentOptions& options = {});

}  // namespace argand
