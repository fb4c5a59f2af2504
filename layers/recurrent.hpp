#pragma once

#include <argand/init/init.hpp>
#include <argand/layers/module.hpp>
#include <argand/ops/recurrent.hpp>

// These layers call `gru` and `lstm`. Their parameters have PyTorch's names, such as "weight_ih_l0" and
// "bias_hh_l1_reverse".
namespace argand {

namespace detail {

/// The base of GRU and LSTM, which differ in the type of their state.
template <class State>
class RecurrentLayer : public Module {
 public:
  struct Options {
    detail::ByName by_name{};
    int64_t num_layers = 1;
    bool bias = true;
    /// Whether the input and the output, but not the states, are [N, L, features] instead of [L, N, features].
    bool batch_first = false;
    /// The dropout probability for the output of every layer but the last, in training.
    double dropout = 0;
    bool bidirectional = false;
    Device device{};
    DType dtype = f32;
    /// Any but the standard scheme applies to each gate's block of a weight.
    Init init = Init::standard;
  };

  /// Returns the output, starting from a state of zeros.
  Tensor forward(const Tensor& x) const override { return forward(x, State()).output; }
  /// Returns the output and the final state, starting from `state`. `{}` stands for zeros.
  RecurrentResult<State> forward(const Tensor& x, const State& state) const;

  using Module::operator();
  RecurrentResult<State> operator()(const Tensor& x, const State& state) const { return forward(x, state); }

  /// Returns the weights layer by layer, with the forward direction first.
  const std::vector<RecurrentWeights>& weights() const { return weights_; }

 protected:
  RecurrentLayer(int64_t input_size, int64_t hidden_size, const Options& options);

 private:
  friend struct StreamRules;

  std::vector<RecurrentWeights> weights_;
  RecurrentOptions options_;
};

extern template class RecurrentLayer<Tensor>;
extern template class RecurrentLayer<LSTMState>;

}  // namespace detail

/// A gated recurrent unit maps [L, N, input_size] to [L, N, directions x hidden_size]. Its state is one tensor.
class GRU : public detail::RecurrentLayer<Tensor> {
 public:
  GRU(int64_t input_size, int64_t hidden_size, const Options& options = {})
      : RecurrentLayer(input_size, hidden_size, options) {}
  template <class A, class B>
    requires detail::NotAllIntegers<A, B>
  GRU(A input_size, B hidden_size, const Options& options = {}) = delete;

  GRU clone() const { return argand::clone(*this); }
};

/// A long short-term memory maps [L, N, input_size] to [L, N, directions x hidden_size]. Its state is the pair {h, c}.
class LSTM : public detail::RecurrentLayer<LSTMState> {
 public:
  LSTM(int64_t input_size, int64_t hidden_size, const Options& options = {})
      : RecurrentLayer(input_size, hidden_size, options) {}
  template <class A, class B>
    requires detail::NotAllIntegers<A, B>
  LSTM(A input_size, B hidden_size, const Options& options = {}) = delete;

  LSTM clone() const { return argand::clone(*this); }
};

}  // namespace argand
