#pragma once

#include <argand/ops/pad.hpp>

namespace argand::detail {

/// Non-negative amounts for every dimension of a tensor.
struct Borders {
  Shape before;
  Shape after;
  PadMode mode = PadMode::zeros;
};

Tensor add_borders(std::string_view op, const Tensor& x, const Borders& borders, const Scalar& value = {});

/// The adjoint: adds each border element to the one that it would be a copy of, in 32 bits or more.
Tensor fold_borders(std::string_view op, const Tensor& padded, const Borders& borders);

}  // namespace argand::detail
