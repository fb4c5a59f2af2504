#pragma once

#include <argand/core/view.hpp>

#include <cstdint>

namespace argand::kernels {

using detail::View;

enum class CellKind : std::uint8_t { gru, lstm };

/// The element-wise part of one time step of a GRU or an LSTM with H units, or its gradient. The matrix products are
/// done by the caller.
///
/// All views have one dtype of 32 bits or more, are aligned to an element, and have a last stride of 1. A row of sums
/// (the gates' pre-activations) has four blocks of H: for a GRU those of r and z, then W_hn h + b_hn, then that of n;
/// for an LSTM those of i, f, g and o. A state is [parts, N, H], with the hidden state and, for an LSTM, the cell
/// state.
struct CellProblem {
  CellKind kind{};
  /// The sums are [N, 4 H]. A step finds W_hh h in the first blocks, and the gradient finds what the step has kept.
  View sums{};
  /// The states before and after the step.
  View before{}, after{};

  // A step writes `after`.

  /// The input's share of the sums, [N, blocks x H].
  View projected{};
  /// The bias b_hh is optional, and is [blocks x H].
  View bias{};
  /// Whether the step also completes `sums`. The activations are cheaper to compute again than to keep.
  bool keeps_sums = false;

  // The gradient writes `for_sums`, and adds to `for_before` what does not pass through W_hh.

  /// The cotangents of the sums and the states.
  View for_sums{}, for_before{}, for_after{};
  /// The cotangent that reaches the hidden state `after` through the next step's W_hh. It is optional, is [N, H], and
  /// is added to `for_after`.
  View through_weight{};

  bool is_gradient() const { return static_cast<bool>(for_sums); }
  int64_t batch() const { return after.shape[1]; }
  int64_t units() const { return after.shape[2]; }
};

void cell(const CellProblem& problem);

}  // namespace argand::kernels
