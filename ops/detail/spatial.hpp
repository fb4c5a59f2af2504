#pragma once

#include <argand/tensor/impl.hpp>

// What convolution, pooling and framing share: options with a value for each axis, the arithmetic of sliding windows,
// and the kernels' five-dimensional views.
namespace argand::detail {

/// Expands an option that has one value, or one for each axis, to `axes` values. Throws if one is below `least`.
inline Shape per_axis(std::string_view op, std::string_view name, const Shape& values, int axes, int64_t least) {
  if (values.size() != 1 && values.size() != axes) {
    fail(op, "{} needs one value, or one for each of the {} spatial dimensions, but is {}", name, axes, values);
  }
  for (const int64_t value : values) {
    if (value < least) fail(op, "{} must be at least {}, but is {}", name, least, values);
    if (value > max_elements) fail(op, "{} {} overflows the limit of 2^56", name, values);
  }
  return values.size() == 1 ? repeated(axes, values[0]) : values;
}

/// Whether the input lacks the batch dimension. Throws unless it is [N, C, ...] or [C, ...] with `axes` non-empty axes.
inline bool is_unbatched(std::string_view op, const Tensor& x, int axes) {
  const Shape& shape = view_of(op, x).shape;
  if (shape.size() != axes + 1 && shape.size() != axes + 2) {
    const std::string_view names = std::array{"L", "H, W", "D, H, W"}[axes - 1];
    fail(op, "the input must be [N, C, {}] or [C, {}], but has shape {}", names, names, shape);
  }
  if (product(part(shape, shape.size() - axes, shape.size())) == 0) {
    fail(op, "the spatial sizes must be positive, but the input has shape {}", shape);
  }
  return shape.size() == axes + 1;
}

/// Views [N, C, ...] as [N, C, D, H, W], by adding leading spatial axes of size 1.
inline View with_three_axes(const View& view) {
  View result = view;
  const int added = 5 - view.rank();
  for (int i = 0; i < added; ++i) {
    result.shape.push_back(0);
    result.strides.push_back(0);
  }
  for (int dim = 4; dim >= 2; --dim) {
    result.shape[dim] = dim - added >= 2 ? view.shape[dim - added] : 1;
    result.strides[dim] = dim - added >= 2 ? view.strides[dim - added] : 0;
  }
  return result;
}

/// How many positions a dilated kernel spans.
inline int64_t kernel_extent(std::string_view op, int64_t kernel, int64_t dilation) {
  return checked_multiply(op, kernel - 1, dilation) + 1;
}

/// How many windows of `extent` positions, one every `stride`, fit into `size` positions. It is below 1 if none fits.
inline int64_t windows_in(int64_t size, int64_t extent, int64_t stride) { return floor_div(size - extent, stride) + 1; }

/// The reverse of `windows_in`: how many positions `count` windows span.
inline int64_t windows_span(std::string_view op, int64_t count, int64_t extent, int64_t stride) {
  return checked_multiply(op, count - 1, stride) + extent;
}

/// The windows in dimension `dim` of the input, which is padded by `padding` positions in all. With `ceil_mode`, the
/// last window may be incomplete. Throws if there is none.
inline int64_t count_windows(std::string_view op, const Shape& input, int dim, int64_t padding, int64_t extent,
                             int64_t stride, bool ceil_mode = false) {
  const int64_t count = windows_in(input[dim] + padding + (ceil_mode ? stride - 1 : 0), extent, stride);
  if (count < 1) {
    fail(op, "the kernel spans {} positions, but dimension {} of the input (shape {}) has only {} with its padding",
         extent, dim, input, input[dim] + padding);
  }
  return count;
}

}  // namespace argand::detail
