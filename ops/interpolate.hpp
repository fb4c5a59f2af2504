#pragma once

#include <argand/tensor/tensor.hpp>

#include <concepts>
#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>

namespace argand {

/// An argument that is one factor or a list of them: `2` or `{2, 0.5}`.
class ScaleFactors {
 public:
  ScaleFactors() = default;
  ScaleFactors(std::vector<double> values) : values_(std::move(values)) {}
  template <std::convertible_to<double> First, std::convertible_to<double>... Rest>
    requires(!std::same_as<First, bool> && (!std::same_as<Rest, bool> && ...))
  ScaleFactors(First first, Rest... rest) : values_{static_cast<double>(first), static_cast<double>(rest)...} {}

  const std::vector<double>& values() const { return values_; }

 private:
  std::vector<double> values_;
};

enum class InterpolateMode : std::uint8_t {
  /// Output j copies input floor(j r), where r is the input's size over the output's, or 1 / scale_factor.
  nearest,
  /// Interpolates linearly along every axis, like PyTorch's linear, bilinear and trilinear modes.
  linear,
};

/// Exactly one of `size` and `scale_factor` is needed, with one value or one for each spatial dimension.
struct InterpolateOptions {
  detail::ByName by_name{};
  Dims size{};
  /// The output's size is the input's size times this factor, rounded down.
  ScaleFactors scale_factor{};
  InterpolateMode mode = InterpolateMode::nearest;
  /// If true, `linear` aligns the centres of the first and the last samples instead of their outer edges.
  bool align_corners = false;
};

/// Resamples x [N, C, ...] along its one to three spatial dimensions, and keeps its memory order.
Tensor interpolate(const Tensor& x, const InterpolateOptions& options);

namespace detail {

/// Checks the options as far as they do not depend on the input.
void check_interpolation(std::string_view op, const InterpolateOptions& options);

}  // namespace detail
}  // namespace argand
