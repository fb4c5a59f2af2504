#pragma once

#include <argand/core/view.hpp>

#include <cstdint>
#include <span>

namespace argand::kernels {

using detail::View;

enum class Norm : std::uint8_t { euclidean, largest_modulus, largest_part };

/// This factor brings the norm of any finite elements back into the range of their type.
inline constexpr double norm_reduction = 0x1p-64;

/// Clipping to this limit multiplies arrays by min(1, limit / (norm + epsilon)).
struct NormLimit {
  /// Whether the two numbers are for the norm times `norm_reduction`, rather than for the norm.
  bool is_reduced = false;
  double limit = 0;
  double epsilon = 0;
};

/// Computes one norm of all the elements of several arrays, in one pass. It overflows or underflows only if the result
/// does, and is not finite if any element is not.
struct TotalNormProblem {
  Norm norm;
  /// The inputs are floating and not all empty, and each is dense in an order of its own.
  std::span<const View* const> inputs;
  /// The output is two f32 or, if any input has 64 bits, two f64. The first is the norm. The second is the norm times
  /// `norm_reduction`, which does not overflow.
  const View& output;
  /// If there are any, a second pass writes each input here, scaled to the limit. They follow the rules of
  /// RescaleProblem's outputs.
  std::span<const View* const> clipped{};
  NormLimit limit{};

  /// Returns whether the parts are measured together. Otherwise a complex array counts as twice as many real numbers.
  bool couples_parts(const View& input) const { return norm == Norm::largest_modulus && is_complex(input.dtype); }
};

void total_norm(const TotalNormProblem& problem);

}  // namespace argand::kernels
