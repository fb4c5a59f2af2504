#pragma once

#include <argand/core/accuracy.hpp>
#include <argand/kernels/recurrence.hpp>
#include <argand/ops/recurrent.hpp>
#include <argand/tensor/apply.hpp>

#include <string_view>

namespace argand::detail {

using kernels::CellKind;

constexpr std::string_view name_of(CellKind kind) { return kind == CellKind::gru ? "gru" : "lstm"; }
/// The blocks of rows in each weight.
constexpr int weight_blocks(CellKind kind) { return kind == CellKind::gru ? 3 : 4; }

/// One GRU or LSTM layer in one direction.
///
/// The inputs must already be known to go together:
///   sequence              [L, N, features]  it has the precision of the state
///   initial               [parts, N, H]     the hidden state and, for an LSTM, the cell; the results have its dtype
///   weight_ih, weight_hh  [blocks x H, features] and [blocks x H, H]
///   bias_ih, bias_hh      [blocks x H]      optional
/// The results are:
///   output  [L, N, H]             the hidden state after each step
///   last    [parts, N, H]         the state after the last step
///   states  [parts, L + 1, N, H]  the state between any two steps, only with `keeps_steps`
///   sums    [L, N, 4 H]           the arguments of the activations, only with `keeps_steps`
/// kernels/recurrence.hpp has the details.
struct Recurrence {
  static constexpr std::string_view name = "recurrence";
  enum Input : std::uint8_t { sequence, initial, weight_ih, weight_hh, bias_ih, bias_hh };
  enum Result : std::uint8_t { output, last, states, sums };

  CellKind kind{};
  bool reversed = false;
  /// Whether the batch is the output's outermost dimension in memory.
  bool batch_major = false;
  /// The gradient needs the states and the sums.
  bool keeps_steps = false;
  Accuracy accuracy = Accuracy::checked;
  Fields fields() {
    return {{"kind", kind},
            {"reversed", reversed},
            {"batch_major", batch_major},
            {"keeps_steps", keeps_steps},
            {"accuracy", accuracy}};
  }

  TensorSpecs infer(const Inputs& in) const;
  void run(const Inputs& in, const Results& out) const;
  void save(const Saver& save) const;
  Gradients gradient(const GradientContext& back) const;
  Gradients fused_gradient(const GradientContext& back) const;
};

/// Applies a Recurrence with the given kind, direction and memory order, and gives its output and last state.
RecurrentResult<Tensor> recurrence(Recurrence layer, const Tensor& sequence, const Tensor& initial,
                                   const RecurrentWeights& weights);

}  // namespace argand::detail
