#pragma once

#include <argand/kernels/conv.hpp>

namespace argand::kernels::cpu {

/// Estimates how long a convolution takes by each way of summing directly: the cycles of the busiest thread,
/// within about a quarter. TileCost does the same for Fourier tiles.
class ConvCost {
 public:
  explicit ConvCost(const ConvProblem& problem);

  double direct() const;
  double im2col() const;
  /// Infinite where it does not support the problem.
  double implicit() const;
  /// Not of a weight gradient, whose time on oneDNN follows no such model.
  double doubled() const;
  /// The least of our own kernels that support the problem.
  double own() const;

 private:
  /// Cycles for each unit of work.
  struct Prices {
    double multiply_add;
    double wide_multiply_add;
    /// A tap's value of one channel at one position.
    double patch_element;
    double activation_element;
    double weight_element;
    /// A line of taps at one position.
    double patch_line;
    /// A multiply-add over the length of the output's rows.
    double row_start;
    /// A tap on one row of the output, with its edges.
    double row_tap;
  };

  double cycles(const Prices& prices, double multiply_adds) const;
  double call_cycles(double total) const;
  double vectors(double numbers) const;

  const ConvProblem& problem_;
  double lanes_;
  /// Whether vectors have 64 bytes.
  bool wide_;
  double taps_;
  double positions_;
  /// The channels of a group that are read with their neighbours, and those on the other side.
  double read_;
  double written_;
  /// Taps times channels read, at all positions and in all groups.
  double patch_elements_;
  /// The correlations that a data gradient's strides split it into.
  double phases_ = 1;
  /// Real products in a complex one, over 4.
  double complexity_;
};

}  // namespace argand::kernels::cpu
