#pragma once

#include <argand/core/accuracy.hpp>
#include <argand/core/view.hpp>
#include <argand/kernels/cell.hpp>

namespace argand::detail {
class DerivedCache;
}

namespace argand::kernels {

using detail::View;

/// One of a recurrent layer's two affine maps, which give the input's and the hidden state's shares of the sums.
struct GateWeights {
  /// The weight is [blocks x H, features], and the optional bias is [blocks x H]. They may have any floating dtypes.
  /// The gradient does not read the bias.
  View weight{}, bias{};
  /// Where a kernel may keep what it derives from the weight. It is optional.
  detail::DerivedCache* cache = nullptr;
  /// The optional gradients are row-major. They have the state's precision, and are complex if the parameter is.
  View for_weight{}, for_bias{};
};

/// One direction of a GRU or LSTM layer with H units over a whole sequence, or its gradient. kernels/cell.hpp describes
/// the states and the sums.
///
/// The state's dtype has 32 bits or more, and is complex if any operand is. The input and its gradient have that
/// precision, and all other sequences and states have that dtype. What is only read may have any strides.
struct RecurrenceProblem {
  CellKind kind{};
  /// Whether the steps run from the last time to the first.
  bool reversed = false;
  bool is_gradient = false;
  Accuracy accuracy = Accuracy::checked;

  /// The input is [L, N, features].
  View input{};
  GateWeights from_input{}, from_hidden{};
  /// The forward pass writes these two if they are given, and the gradient reads them. Both are row-major. The states
  /// between the steps are [parts, L + 1, N, H], with the initial one first, or last if reversed. The sums are
  /// [L, N, 4 H], and those of gates have no meaningful imaginary part.
  View states{}, sums{};

  // The forward pass writes `output` and `last`.

  /// The states before the first step and after the last are [parts, N, H]. They may be the very same view.
  View initial{}, last{};
  /// The hidden state after each step is [L, N, H], with a last stride of 1.
  View output{};

  // The gradient needs a step at least. It writes the gradients that are given, here and in the weights.

  /// Each cotangent is optional.
  View for_output{}, for_last{};
  /// These gradients are row-major.
  View for_input{}, for_initial{};

  int64_t length() const { return input.shape[0]; }
  int64_t batch() const { return input.shape[1]; }
  int64_t features() const { return input.shape[2]; }
  int64_t units() const { return from_hidden.weight.shape[1]; }
  int64_t state_parts() const { return kind == CellKind::gru ? 1 : 2; }
  DType state_dtype() const { return result().dtype; }
  const View& result() const { return is_gradient ? states : last; }
};

void recurrence(const RecurrenceProblem& problem);

/// Says where the steps of a sequence lie in time, and among the states.
struct StepOrder {
  int64_t length;
  bool reversed;

  int64_t time(int64_t step) const { return reversed ? length - 1 - step : step; }
  // These give the places of the states before and after the step at a time.
  int64_t before(int64_t time) const { return reversed ? time + 1 : time; }
  int64_t after(int64_t time) const { return reversed ? time : time + 1; }
  // These give the places of the initial and the last state.
  int64_t start() const { return reversed ? length : 0; }
  int64_t end() const { return reversed ? 0 : length; }
};

}  // namespace argand::kernels
