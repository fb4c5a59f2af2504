#include <argand/tensor/apply.hpp>
#include <argand/tensor/slice.hpp>

#include <fmt/ranges.h>

namespace argand {

using namespace detail;

namespace {

/// Pieces of `length` entries, of which the last may be shorter.
std::vector<Tensor> equal_pieces(std::string_view op, const Tensor& x, int axis, int64_t length, int64_t count) {
  const int64_t size = x.size(axis);
  std::vector<Tensor> pieces;
  pieces.reserve(count);
  for (int64_t i = 0; i < count; ++i) {
    pieces.push_back(apply(op, Slice{axis, i * length, std::min(length, size - i * length)}, x));
  }
  return pieces;
}

}  // namespace

View Slice::view(const Inputs& in) const {
  const View& whole = in.view(0);
  const int64_t size = whole.shape[checked_dim(in.op(), dim, whole.rank())];
  if (start < 0 || step < 1 || length < 0 || length > ceil_div(size - start, step)) {
    fail(in.op(), "{} entries from {}, {} apart, do not fit dimension {} of the shape {}", length, start, step, dim,
         whole.shape);
  }
  return of(whole);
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
  return apply("slice", Slice{axis, first, ceil_div(std::max<int64_t>(clamped(end) - first, 0), step), step}, *this);
}

Tensor Tensor::select(int64_t dim, int64_t index) const {
  const View& view = view_of("select", *this);
  const int axis = checked_dim("select", dim, view.rank());
  const int64_t size = view.shape[axis];
  if (index < -size || index >= size) {
    fail("select", "the index {} is out of range for dimension {} of the shape {}", index, dim, view.shape);
  }
  return apply("select", Slice{axis, index < 0 ? index + size : index, 1, 1, true}, *this);
}

std::vector<Tensor> split(const Tensor& x, int64_t size, int64_t dim) {
  const Shape& shape = view_of("split", x).shape;
  const int axis = checked_dim("split", dim, shape.size());
  if (size < 0 || (size == 0 && shape[axis] > 0)) {
    fail("split", "the size must be positive, but is {} for dimension {} of the shape {}", size, dim, shape);
  }
  return equal_pieces("split", x, axis, size, shape[axis] == 0 ? 1 : ceil_div(shape[axis], size));
}

std::vector<Tensor> split(const Tensor& x, const std::vector<int64_t>& sizes, int64_t dim) {
  const Shape& shape = view_of("split", x).shape;
  const int axis = checked_dim("split", dim, shape.size());
  std::vector<Tensor> pieces;
  int64_t start = 0;
  for (const int64_t size : sizes) {
    if (size < 0 || size > shape[axis] - start) break;
    pieces.push_back(apply("split", Slice{axis, start, size}, x));
    start += size;
  }
  if (pieces.size() < sizes.size() || start != shape[axis]) {
    fail("split", "the sizes {} must be 0 or more and add up to {}, the size of dimension {} of the shape {}", sizes,
         shape[axis], dim, shape);
  }
  return pieces;
}

std::vector<Tensor> split(const Tensor& x, std::initializer_list<int64_t> sizes, int64_t dim) {
  return split(x, std::vector(sizes), dim);
}

std::vector<Tensor> chunk(const Tensor& x, int64_t chunks, int64_t dim) {
  const Shape& shape = view_of("chunk", x).shape;
  const int axis = checked_dim("chunk", dim, shape.size());
  if (chunks < 1) fail("chunk", "the number of chunks must be positive, but is {}", chunks);
  const int64_t length = ceil_div(shape[axis], chunks);
  return equal_pieces("chunk", x, axis, length, length == 0 ? chunks : ceil_div(shape[axis], length));
}

std::vector<Tensor> unbind(const Tensor& x, int64_t dim) {
  const Shape& shape = view_of("unbind", x).shape;
  const int axis = checked_dim("unbind", dim, shape.size());
  std::vector<Tensor> entries;
  entries.reserve(shape[axis]);
  for (int64_t i = 0; i < shape[axis]; ++i) entries.push_back(apply("unbind", Slice{axis, i, 1, 1, true}, x));
  return entries;
}

}  // namespace argand
