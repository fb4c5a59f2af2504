#pragma once

#include <argand/tensor/tensor.hpp>

#include <string_view>

namespace argand::detail {

/// The first `count` of the i64 positions that sort x stably along `dim`. Both numbers must be valid.
Tensor argsort(std::string_view op, const Tensor& x, int dim, int64_t count, bool descending);

}  // namespace argand::detail
