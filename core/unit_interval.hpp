#pragma once

#include <argand/core/check.hpp>

namespace argand::detail {

/// Throws unless a probability or a share lies in [0, 1]. NaN is refused too.
inline void require_unit_interval(std::string_view op, std::string_view name, double value) {
  if (!(value >= 0 && value <= 1)) fail(op, "{} must lie in [0, 1], but is {}", name, value);
}

}  // namespace argand::detail
