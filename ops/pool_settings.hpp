#pragma once

#include <argand/ops/pool.hpp>

#include <string_view>

namespace argand::detail {

/// Checked options with a value for each axis, as far as they do not depend on the input.
struct PoolSettings {
  PoolSettings(std::string_view op, int axes, const Dims& kernel_size, const MaxPoolOptions& options);
  PoolSettings(std::string_view op, int axes, const Dims& kernel_size, const AvgPoolOptions& options);

  Shape kernel;
  Shape stride;
  Shape padding;
  Shape dilation;
  bool ceil_mode;
  bool count_padding = false;
};

}  // namespace argand::detail
