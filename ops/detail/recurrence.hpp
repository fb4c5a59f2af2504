#pragma once

#include <argand/core/accuracy.hpp>
#include <argand/kernels/cell.hpp>
#include <argand/tensor/apply.hpp>

#include <string_view>

namespace argand::detail {

using kernels::CellKind;

constexpr std::string_view name_of(CellKind kind) { return kind == CellKind::gru ? "gru" : "lstm"; }
/// The blocks of rows in each weight.
constexpr int weight_blocks(CellKind kind) { return kind == CellKind::gru ? 3 : 4; }

/// The sequential part of one GRU or LSTM layer in one direction.
///
/// The inputs have one precision of 32 bits or more, and must already be known to go together:
///   projected  [L, N, blocks x H]  the input's share of every step
///   initial    [parts, N, H]       the hidden state and, for an LSTM, the cell; the results have its dtype
///   weight     [blocks x H, H]
///   bias       [blocks x H]        optional
/// The results are:
///   states     [parts, L + 1, N, H]  the state between any two steps; the initial one is first, or last if reversed
///   sums       [L, N, 4 H]           the arguments of the activations (kernels/cell.hpp), only with `keeps_sums`
struct Recurrence {
  static constexpr std::string_view name = "recurrence";
  enum Input : std::uint8_t { projected, initial, weight, bias };
  enum Result : std::uint8_t { states, sums };

  CellKind kind{};
  bool reversed = false;
  /// The gradient needs the sums.
  bool keeps_sums = false;
  Accuracy accuracy = Accuracy::checked;
  Fields fields() {
    return {{"kind", kind}, {"reversed", reversed}, {"keeps_sums", keeps_sums}, {"accuracy", accuracy}};
  }

  TensorSpecs infer(const Inputs& in) const;
  void run(const Inputs& in, const Results& out) const;
  void save(const Saver& save) const;
  Gradients gradient(const GradientContext& back) const;
  Gradients fused_gradient(const GradientContext& back) const;

  /// The time at which step number `step` of `length` runs.
  int64_t time(int64_t step, int64_t length) const { return reversed ? length - 1 - step : step; }
  // These give the places among the states before and after the step at a time.
  int64_t before(int64_t time) const { return reversed ? time + 1 : time; }
  int64_t after(int64_t time) const { return reversed ? time : time + 1; }
  int64_t start(int64_t length) const { return reversed ? length : 0; }

  /// The gradients of all inputs, from the cotangents of all steps' sums and of the initial state.
  Gradients input_gradients(const GradientContext& back, const Tensor& for_sums, const Tensor& for_initial) const;
};

/// Applies a Recurrence, and gives its states.
Tensor recurrence(CellKind kind, bool reversed, const Tensor& projected, const Tensor& initial, const Tensor& weight,
                  const Tensor& bias);

}  // namespace argand::detail
