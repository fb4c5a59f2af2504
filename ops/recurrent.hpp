#pragma once

#include <argand/tensor/random.hpp>
#include <argand/tensor/tensor.hpp>

#include <vector>

// These are the recurrent networks GRU and LSTM, with PyTorch's formulas. If any operand is complex, a gate is the
// sigmoid of the real part, and tanh acts on each part.
//
// The input is [L, N, features], or [L, features] without a batch. A state is [layers x directions, N, hidden], or
// lacks N too; an undefined one stands for zeros.
namespace argand {

/// The weights of one layer in one direction. Their rows form G blocks, one for each gate, in PyTorch's order: r, z, n
/// for a GRU, and i, f, g, o for an LSTM.
struct RecurrentWeights {
  Tensor weight_ih;  ///< [G x hidden, features]
  Tensor weight_hh;  ///< [G x hidden, hidden]
  Tensor bias_ih{};  ///< [G x hidden], or undefined
  Tensor bias_hh{};
};

struct RecurrentOptions {
  detail::ByName by_name{};
  /// The dropout probability for the output of every layer but the last. It always applies, so pass 0 outside training.
  double dropout = 0;
  /// If true, each layer has two sets of weights, and the second runs from the end of the sequence to its start.
  bool bidirectional = false;
  /// Whether the input and the output, but not the states, are [N, L, features].
  bool batch_first = false;
  Generator generator = default_generator();
};

/// The state of an LSTM consists of the hidden state h and the cell state c.
struct LSTMState {
  Tensor h;
  Tensor c;
};

template <class State>
struct RecurrentResult {
  /// The last layer's hidden state at every step, with directions x hidden features.
  Tensor output;
  /// The state after the last step. Pass it to the next call to continue the sequence.
  State state;
};

// These run a network over a whole sequence. `weights` goes layer by layer, with the forward direction first.
RecurrentResult<Tensor> gru(const Tensor& x, const Tensor& state, const std::vector<RecurrentWeights>& weights,
                            const RecurrentOptions& options = {});
RecurrentResult<LSTMState> lstm(const Tensor& x, const LSTMState& state, const std::vector<RecurrentWeights>& weights,
                                const RecurrentOptions& options = {});

}  // namespace argand
