#pragma once

#include <argand/kernels/cpu/conv/conv_prices.hpp>

namespace argand::kernels::cpu {

/// Counts the work of each kernel that sums directly, and prices it with conv_prices.hpp. An estimate gives the cycles
/// of the busiest thread, within about a quarter. TileCost does the same for Fourier tiles.
class ConvCost {
 public:
  explicit ConvCost(const ConvProblem& problem);

  double direct() const;
  /// The same for a real layer on which that kernel was measured to beat a packed GEMM.
  double real_direct() const;
  double depthwise() const;
  double implicit() const;
  /// With three or with four multiplications for a complex product, whichever is faster and accurate enough.
  double im2col() const;
  /// For an output or an input, on oneDNN.
  double doubled() const;
  /// For a real layer with few channels on oneDNN, which was measured to be as fast as either kind of GEMM.
  double narrow_onednn() const;
  /// The multiply-adds alone, on all threads, for a layer on which oneDNN comes close to the peak rate.
  double at_peak_rate() const;
  /// The same in bf16, for a processor that multiplies it.
  double at_bf16_rate() const;

 private:
  /// The vector multiply-adds of a kernel whose lanes are all in use.
  double full_multiply_adds() const;
  double with_full_lanes(const SumPrices& prices) const;
  /// The cycles of all threads together, without the call.
  double total(const SumPrices& prices, double multiply_adds, double element_share = 1) const;
  double price(const ByPass& prices) const { return prices.of(problem_); }
  double vectors(double numbers) const;

  const ConvProblem& problem_;
  double lanes_;
  /// Whether vectors have 64 bytes.
  bool wide_;
  double taps_;
  /// The output positions of all samples and groups.
  double positions_;
  /// The elements of the input and the output together, and those of the weight.
  double activations_;
  double weights_;
  /// The channels of a group that are read with their neighbours, and those on the other side.
  double read_;
  double written_;
  /// The taps times the channels that are read, at all positions.
  double patch_elements_;
  /// The number of correlations that a data gradient's strides split it into.
  double phases_ = 1;
  /// The real multiplications in one product, as a share of the four in a complex one.
  double complexity_;
};

}  // namespace argand::kernels::cpu
