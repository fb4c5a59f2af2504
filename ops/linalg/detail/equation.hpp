#pragma once

#include <argand/core/shape.hpp>

#include <array>
#include <string>
#include <string_view>
#include <vector>

namespace argand::detail {

/// An einsum equation that has been checked against the shapes of its operands. Each dimension has a label of one
/// character: its letter, or a small number if an ellipsis stands for it.
struct Equation {
  /// Throws ValueError for an equation that is malformed or does not fit the shapes.
  Equation(std::string_view text, const std::vector<Shape>& shapes);

  /// The size after broadcasting.
  int64_t size(char label) const { return sizes[static_cast<unsigned char>(label)]; }
  Shape shape(std::string_view labels) const;

  std::vector<std::string> inputs;
  std::string output;
  std::array<int64_t, 128> sizes{};
};

}  // namespace argand::detail
