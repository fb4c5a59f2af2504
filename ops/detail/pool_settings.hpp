#pragma once

#include <argand/ops/pool.hpp>

#include <string_view>

namespace argand::detail {

/// The options of a sliding window, with a value for each axis. The constructors check all that does not depend on the
/// input.
struct PoolSettings {
  PoolSettings() = default;
  PoolSettings(std::string_view op, int axes, const Dims& kernel_size, const MaxPoolOptions& options);
  PoolSettings(std::string_view op, int axes, const Dims& kernel_size, const AvgPoolOptions& options);
  PoolSettings(std::string_view op, int axes, double norm_type, const Dims& kernel_size, const LPPoolOptions& options);

  Shape kernel;
  Shape stride;
  Shape padding;
  Shape dilation;
  bool ceil_mode = false;
  bool count_padding = false;
};

/// The spatial sizes of the result. Throws unless the input fits the settings.
Shape pooled_size(std::string_view op, const Tensor& x, const PoolSettings& settings);

}  // namespace argand::detail
