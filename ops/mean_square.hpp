#pragma once

#include <argand/tensor/tensor.hpp>

#include <string_view>

namespace argand::detail {

/// The mean of |a - b|^2 for tensors of one shape, in 32 bits or more. It overflows only if the result does.
Tensor mean_squared_distance(std::string_view op, const Tensor& a, const Tensor& b);

}  // namespace argand::detail
