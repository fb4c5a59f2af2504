#pragma once

#include <argand/core/view.hpp>
#include <argand/ops/pad.hpp>

// What `pad` and padded convolution share.
namespace argand::detail {

/// Throws unless the mode can continue dimension `dim` of `shape` by `amount`.
void check_border(std::string_view op, PadMode mode, const Shape& shape, int dim, int64_t amount);

/// total += terms, summed over the dimensions in which `total` has size 1.
void add_into(const View& total, const View& terms);

}  // namespace argand::detail
