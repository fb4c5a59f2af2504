#pragma once

#include <argand/kernels/conv.hpp>

#include <functional>

// Cuts a convolution into smaller ones, to bound its workspace or to share it among threads.
namespace argand::kernels {

/// The positions from `first` up to, but not including, `last`.
struct Span {
  int64_t size() const { return last - first; }

  int64_t first;
  int64_t last;
};

/// The part of one spatial axis that a piece covers.
struct AxisPiece {
  /// The operand `cut`, which is the input or the output, keeps the positions `kept`. The other keeps those that they
  /// meet, which may be none.
  AxisPiece(const ConvAxis& axis, int64_t taps, int64_t input_size, int64_t output_size, ConvOperand cut, Span kept);

  Span inputs;
  Span outputs;
  /// The piece's own padding, which may be negative.
  int64_t padding;
};

/// Cuts the input or the output into boxes of at most `most_positions` (samples times spatial positions), and calls
/// `visit` with the convolution on each. There the other activation is narrowed to what the box touches, which may be
/// nothing. A box of a channels-last tensor is dense.
void for_each_piece(const ConvProblem& problem, ConvOperand cut, int64_t most_positions,
                    const std::function<void(const ConvProblem&)>& visit);

}  // namespace argand::kernels
