#include <argand/kernels/copy.hpp>
#include <argand/tensor/autograd.hpp>
#include <argand/tensor/impl.hpp>

#include <optional>

namespace argand {

using namespace detail;

namespace {

/// A view of all of `base`, whose gradient `undo` rearranges.
template <class Undo>
Tensor rearranged(const char* op, const Tensor& base, const View& view, Undo undo) {
  Tensor result = alias(base, view);
  if (!needs_record(base)) return result;
  return record_op(op, std::move(result), {base}, {},
                   [undo](const Backward& back) { return Gradients{undo(back.grad())}; });
}

/// The elements of `base` that `pick` chooses; the others get a zero gradient.
template <class Pick>
Tensor picked(const char* op, const Tensor& base, Pick pick) {
  const View& whole = view_of(base);
  Tensor result = alias(base, pick(whole));
  if (!needs_record(base)) return result;
  return record_op(op, std::move(result), {base}, {},
                   [pick, shape = whole.shape, order = whole.order(), dtype = whole.dtype](const Backward& back) {
                     const Tensor gradient = allocate_zeros(shape, dtype, back.grad().device(), order);
                     kernels::copy(view_of(back.grad()), pick(view_of(gradient)));
                     return Gradients{gradient};
                   });
}

Shape resolve_sizes(const View& view, Shape shape) {
  int64_t* unknown = std::ranges::find(shape, -1);
  const Shape asked = shape;
  if (unknown != shape.end()) {
    *unknown = 1;
    if (std::ranges::count(shape, -1) > 0) fail("reshape", "only one size can be -1, but the shape is {}", asked);
    const int64_t known = checked_count("reshape", shape);
    if (known == 0) fail("reshape", "the -1 in {} could be any size, since another size is 0", asked);
    *unknown = view.count() / known;
  }
  if (checked_count("reshape", shape) != view.count()) {
    fail("reshape", "the shape {} cannot hold the {} elements of {}", asked, view.count(), view.shape);
  }
  return shape;
}

/// Strides that give `shape` to the same elements, if there are any: no new dimension may straddle a gap in memory.
std::optional<Shape> reshaped_strides(const View& view, const Shape& shape) {
  Shape strides = dense_strides(shape, row_major_order(shape.size()));
  if (view.count() == 0) return strides;
  int next = view.rank() - 1;
  int64_t left = 1;  // the unspent length of an evenly spaced run of old elements
  int64_t stride = 1;
  for (int dim = shape.size() - 1; dim >= 0; --dim) {
    for (; left % shape[dim] != 0; --next) {
      if (view.shape[next] == 1) continue;
      if (left == 1) stride = view.strides[next];
      if (view.strides[next] != stride * left) return std::nullopt;
      left *= view.shape[next];
    }
    strides[dim] = stride;
    stride *= shape[dim];
    left /= shape[dim];
  }
  return strides;
}

}  // namespace

Tensor Tensor::reshape(const Shape& shape) const {
  const View& view = view_of("reshape", *this);
  const Shape sizes = resolve_sizes(view, shape);
  const std::optional<Shape> strides = reshaped_strides(view, sizes);
  if (!strides) return contiguous().reshape(sizes);
  return rearranged("reshape", *this, {view.data, view.dtype, view.device, sizes, *strides},
                    [original = view.shape](const Tensor& grad) { return grad.reshape(original); });
}

Tensor Tensor::flatten(int64_t start_dim, int64_t end_dim) const {
  const Shape& sizes = view_of("flatten", *this).shape;
  const int first = checked_dim("flatten", start_dim, std::max(sizes.size(), 1));
  const int last = checked_dim("flatten", end_dim, std::max(sizes.size(), 1));
  if (sizes.empty()) return reshape({1});
  if (first > last) fail("flatten", "start_dim {} comes after end_dim {} in the shape {}", start_dim, end_dim, sizes);
  const Shape outside = joined(part(sizes, 0, first), part(sizes, last + 1, sizes.size()));
  return reshape(inserted(outside, first, product(part(sizes, first, last + 1))));
}

Tensor Tensor::permute(const Shape& dims) const {
  const View& view = view_of("permute", *this);
  Shape order;
  Shape inverse = repeated(view.rank(), -1);
  for (const int64_t dim : dims) {
    order.push_back(checked_dim("permute", dim, view.rank()));
    inverse[order.back()] = order.size() - 1;
  }
  if (dims.size() != view.rank() || std::ranges::count(inverse, -1) > 0) {
    fail("permute", "{} must name each dimension of the shape {} once", dims, view.shape);
  }
  return rearranged("permute", *this, view.permute(order),
                    [inverse](const Tensor& grad) { return grad.permute(inverse); });
}

Tensor Tensor::transpose(int64_t dim0, int64_t dim1) const {
  const int rank = view_of("transpose", *this).rank();
  Shape order = row_major_order(rank);
  std::swap(order[checked_dim("transpose", dim0, rank)], order[checked_dim("transpose", dim1, rank)]);
  return permute(order);
}

Tensor Tensor::slice(int64_t dim, int64_t start, int64_t end, int64_t step) const {
  const View& view = view_of("slice", *this);
  const int axis = checked_dim("slice", dim, view.rank());
  if (step < 1) fail("slice", "the step must be positive, but is {}", step);
  const int64_t size = view.shape[axis];
  const auto clamped = [size](int64_t position) {
    return std::clamp<int64_t>(position < 0 ? position + size : position, 0, size);
  };
  const int64_t first = clamped(start);
  const int64_t length = ceil_div(std::max<int64_t>(clamped(end) - first, 0), step);
  return picked("slice", *this, [=](const View& whole) { return whole.slice(axis, first, length, step); });
}

Tensor Tensor::select(int64_t dim, int64_t index) const {
  const View& view = view_of("select", *this);
  const int axis = checked_dim("select", dim, view.rank());
  const int64_t size = view.shape[axis];
  if (index < -size || index >= size) {
    fail("select", "the index {} is out of range for dimension {} of the shape {}", index, dim, view.shape);
  }
  const int64_t position = index < 0 ? index + size : index;
  return picked("select", *this, [=](const View& whole) { return whole.select(axis, position); });
}

Tensor Tensor::unsqueeze(int64_t dim) const {
  const Shape& sizes = view_of("unsqueeze", *this).shape;
  return reshape(inserted(sizes, checked_dim("unsqueeze", dim, sizes.size() + 1), 1));
}

Tensor Tensor::squeeze(int64_t dim) const {
  const Shape& sizes = view_of("squeeze", *this).shape;
  const int axis = checked_dim("squeeze", dim, sizes.size());
  return sizes[axis] == 1 ? reshape(erased(sizes, axis)) : *this;
}

Tensor Tensor::expand(const Shape& shape) const {
  const View& view = view_of("expand", *this);
  Shape sizes = shape;
  for (int i = 1; i <= std::min(view.rank(), sizes.size()); ++i) {
    if (sizes[sizes.size() - i] == -1) sizes[sizes.size() - i] = view.shape[view.rank() - i];
  }
  checked_count("expand", sizes);
  if (!broadcasts_to(view.shape, sizes)) fail("expand", "the shape {} does not broadcast to {}", view.shape, shape);
  return rearranged("expand", *this, view.broadcast_to(sizes), [](const Tensor& grad) { return grad; });
}

Tensor Tensor::real() const {
  if (!is_complex(view_of("real", *this).dtype)) return *this;
  return picked("real", *this, [](const View& whole) { return whole.plane(0); });
}

Tensor Tensor::imag() const {
  if (!is_complex(view_of("imag", *this).dtype)) {
    fail<TypeError>("imag", "a {} tensor has no imaginary part to view; use zeros_like", dtype());
  }
  return picked("imag", *this, [](const View& whole) { return whole.plane(1); });
}

Tensor view_as_real(const Tensor& x) {
  const View& view = view_of("view_as_real", x);
  if (!is_complex(view.dtype)) fail<TypeError>("view_as_real", "a complex dtype is needed, not {}", view.dtype);
  return rearranged("view_as_real", x, view.as_real(), view_as_complex);
}

Tensor view_as_complex(const Tensor& x) {
  const View& view = view_of("view_as_complex", x);
  if (is_complex(view.dtype) || !is_floating(view.dtype)) {
    fail<TypeError>("view_as_complex", "a real floating dtype is needed, not {}", view.dtype);
  }
  if (view.rank() == 0 || view.shape.back() != 2) {
    fail("view_as_complex", "the last dimension must have size 2, but the shape is {}", view.shape);
  }
  View pairs = view.select(view.rank() - 1, 0);
  pairs.dtype = complex_dtype(view.dtype);
  bool paired = view.strides.back() == 1 || view.count() == 0;
  for (int dim = 0; dim < pairs.rank(); ++dim) {
    paired = paired && (pairs.strides[dim] % 2 == 0 || pairs.shape[dim] == 1 || view.count() == 0);
    pairs.strides[dim] /= 2;
  }
  return paired ? rearranged("view_as_complex", x, pairs, view_as_real) : view_as_complex(x.contiguous());
}

}  // namespace argand
