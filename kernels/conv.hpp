#pragma once

#include <argand/core/accuracy.hpp>
#include <argand/core/view.hpp>

#include <array>
#include <cstdint>

namespace argand::detail {
class DerivedCache;
}

namespace argand::kernels {

using detail::View;

/// The most bytes of workspace that an implementation may use, whatever the size of the activations.
inline constexpr int64_t conv_workspace_limit = 256'000'000;

/// The geometry of one spatial axis. Output position o and tap t meet input position
/// o * stride + t * dilation - padding. The input is zero outside its bounds, and the padding at the far end follows
/// from the output's size.
struct ConvAxis {
  /// The input positions from a window's first tap to its last.
  constexpr int64_t extent(int64_t taps) const { return (taps - 1) * dilation + 1; }
  /// The input positions under the windows of so many consecutive outputs, padding included.
  constexpr int64_t covered(int64_t outputs, int64_t taps) const { return (outputs - 1) * stride + extent(taps); }

  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t padding = 0;
};

/// Names one of a convolution's three operands.
enum class ConvOperand : std::uint8_t { none, input, weight, output };

/// One pass of a convolution (a cross-correlation), which computes one operand from the other two. Computing `output`
/// is the forward pass, `input` is the data gradient or a transposed convolution, and `weight` is the weight gradient.
///
/// There are always three spatial axes; unused leading ones have size 1. Dtypes, strides and rounding are as in
/// GemmProblem.
struct ConvProblem {
  View input{};   ///< [N, C, D, H, W]
  View weight{};  ///< [O, C / groups, d, h, w]
  View output{};  ///< [N, O, D', H', W']
  /// The optional bias has one value for each channel of a computed `input` or `output`. It is real if the operands
  /// that are read are.
  View bias{};
  std::array<ConvAxis, 3> axes{};
  int64_t groups = 1;
  ConvOperand computed = ConvOperand::output;
  /// The operand that is read conjugated: `input` or `output` if the weight is computed, else `weight` or `none`.
  ConvOperand conjugated = ConvOperand::none;
  Accuracy accuracy = Accuracy::checked;
  /// A cache for transformed weights. It is null unless the weight is read, and the cache is known to be emptied
  /// whenever the weight changes.
  detail::DerivedCache* weight_cache = nullptr;

  const View& result() const {
    if (computed == ConvOperand::weight) return weight;
    return computed == ConvOperand::input ? input : output;
  }
};

void conv(const ConvProblem& problem);

}  // namespace argand::kernels
