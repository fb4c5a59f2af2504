#pragma once

#include <argand/tensor/tensor.hpp>

#include <deque>
#include <optional>
#include <string>
#include <string_view>

namespace argand::detail {

/// Collects the values of a table's cells for a dtype, without damaging any of them.
class TableValues {
 public:
  /// Without a dtype, the values are f64, or cf64 if one of them is complex.
  explicit TableValues(std::optional<DType> dtype) : dtype_(dtype) {}

  /// Adds a cell's value, or returns why it cannot. The reason follows the cell's text in a message.
  std::optional<std::string> add(std::string_view cell);
  Tensor take(const Shape& shape) const;

 private:
  std::optional<std::string> add_integer(std::string_view cell, double rounded, DType dtype);

  std::optional<DType> dtype_;
  // Unlike a vector, a deque grows without copying.
  std::deque<int64_t> integers_;
  std::deque<double> reals_;
  /// It ends with the last complex cell.
  std::deque<double> imaginaries_;
};

}  // namespace argand::detail
