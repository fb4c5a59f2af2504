#pragma once

#include <argand/tensor/tensor.hpp>

#include <optional>
#include <span>

// A conversion may round a value that is read or written, but may not make it infinite or saturate it.
namespace argand::detail {

/// The index of the first finite number that is too large for a floating dtype.
std::optional<int64_t> find_overflow(std::span<const double> numbers, DType dtype);

/// The first value of a tensor that is too large for `dtype`, as text. Both are floating, or neither is.
std::optional<std::string> find_overflow(const Tensor& values, DType dtype);

}  // namespace argand::detail
