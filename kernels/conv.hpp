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

/// No implementation uses more, whatever the size of the activations.
inline constexpr int64_t conv_workspace_limit = 256'000'000;

/// Output position o and tap t meet input position o * stride + t * dilation - padding. Outside, the input is zero;
/// the padding at the far end follows from the output's size.
struct ConvAxis {
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t padding = 0;
};

/// The operand to compute from the other two.
enum class ConvOperand : std::uint8_t { none, input, weight, output };

/// The three sums over the products that a cross-correlation pairs up: computing `output` is the forward pass,
/// `input` the data gradient or a transposed convolution, and `weight` the weight gradient.
///
/// There are always three spatial axes; unused leading ones have size 1. Dtypes, strides and rounding are as for GEMM.
struct ConvProblem {
  View input{};   ///< [N, C, D, H, W]
  View weight{};  ///< [O, C / groups, d, h, w]
  View output{};  ///< [N, O, D', H', W']
  /// Optional; one value for each channel of a computed `input` or `output`. Real if the operands that are read are.
  View bias{};
  std::array<ConvAxis, 3> axes{};
  int64_t groups = 1;
  ConvOperand computed = ConvOperand::output;
  /// The operand that is read conjugated: `input` or `output` if the weight is computed, else `weight` or `none`.
  ConvOperand conjugated = ConvOperand::none;
  Accuracy accuracy = Accuracy::checked;
  /// Null unless the weight is read, and this cache is known to be emptied whenever the weight changes.
  detail::DerivedCache* weight_cache = nullptr;

  const View& result() const {
    if (computed == ConvOperand::weight) return weight;
    return computed == ConvOperand::input ? input : output;
  }
};

void conv(const ConvProblem& problem);

}  // namespace argand::kernels
