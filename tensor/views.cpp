// Views that rearrange all the elements of a tensor, or take one plane. Slices are in slice.cpp.
#include <argand/kernels/copy.hpp>
#include <argand/tensor/apply.hpp>

#include <optional>

namespace argand {

using namespace detail;

namespace {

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

/// The strides that view real pairs as complex numbers, if the pairs are adjacent and aligned.
std::optional<Shape> paired_strides(const View& view) {
  Shape strides = erased(view.strides, view.rank() - 1);
  bool paired = view.strides.back() == 1;
  for (int dim = 0; dim < strides.size(); ++dim) {
    paired = paired && (strides[dim] % 2 == 0 || view.shape[dim] == 1);
    strides[dim] /= 2;
  }
  return paired || view.count() == 0 ? std::optional(strides) : std::nullopt;
}

struct Reshape {
  static constexpr std::string_view name = "reshape";
  Shape shape;
  Fields fields() { return {{"shape", shape}}; }

  View view(const Inputs& in) const {
    const View& x = in.view(0);
    const std::optional<Shape> strides = product(shape) == x.count() ? reshaped_strides(x, shape) : std::nullopt;
    if (!strides) fail(in.op(), "the shape {} with strides {} has no view of shape {}", x.shape, x.strides, shape);
    return {x.data, x.dtype, x.device, shape, *strides};
  }
  static Gradients gradient(const GradientContext& back) { return {back.grad().reshape(back.input_shape(0))}; }
};

struct Permute {
  static constexpr std::string_view name = "permute";
  Shape dims;
  Fields fields() { return {{"dims", dims}}; }

  View view(const Inputs& in) const {
    const View& x = in.view(0);
    Shape order;
    unsigned named = 0;
    for (const int64_t dim : dims) {
      order.push_back(checked_dim(in.op(), dim, x.rank()));
      named |= 1U << order.back();
    }
    if (dims.size() != x.rank() || named + 1 != 1U << x.rank()) {
      fail(in.op(), "{} must name each dimension of the shape {} once", dims, x.shape);
    }
    return x.permute(order);
  }
  Gradients gradient(const GradientContext& back) const {
    Shape inverse = dims;
    for (int i = 0; i < dims.size(); ++i) inverse[dims[i]] = i;
    return {back.grad().permute(inverse)};
  }
};

struct Expand {
  static constexpr std::string_view name = "expand";
  Shape shape;
  Fields fields() { return {{"shape", shape}}; }

  View view(const Inputs& in) const {
    const View& x = in.view(0);
    Shape sizes = shape;
    for (int i = 1; i <= std::min(x.rank(), sizes.size()); ++i) {
      if (sizes[-i] == -1) sizes[-i] = x.shape[-i];
    }
    checked_count(in.op(), sizes);
    if (!broadcasts_to(x.shape, sizes)) fail(in.op(), "the shape {} does not broadcast to {}", x.shape, shape);
    return x.broadcast_to(sizes);
  }
  /// The backward pass sums every gradient down to its input's shape.
  static Gradients gradient(const GradientContext& back) { return {back.grad()}; }
};

/// The real (0) or imaginary (1) parts of a complex tensor.
struct Plane {
  static constexpr std::string_view name = "plane";
  int index = 0;
  Fields fields() { return {{"index", index}}; }

  View view(const Inputs& in) const {
    const View& z = in.view(0);
    if (!is_complex(z.dtype))
      fail<TypeError>(in.op(), "a {} tensor has no imaginary part to view; use zeros_like", z.dtype);
    return z.plane(index);
  }
  Gradients gradient(const GradientContext& back) const;
};

/// The adjoint of Plane: a complex tensor whose other plane is zero.
struct FromPlane {
  static constexpr std::string_view name = "from_plane";
  int index = 0;
  Shape order;
  Fields fields() { return {{"index", index}, {"order", order}}; }

  TensorSpec infer(const Inputs& in) const {
    const View& x = in.view(0);
    return {x.shape, complex_dtype(x.dtype), x.device, order};
  }
  void run(const Inputs& in, const Tensor& out) const {
    kernels::fill(view_of(out), 0);
    kernels::copy(in.view(0), view_of(out).plane(index));
  }
  Gradients gradient(const GradientContext& back) const { return {apply(back.op(), Plane{index}, back.grad())}; }
};

Gradients Plane::gradient(const GradientContext& back) const {
  return {apply(back.op(), FromPlane{index, back.input_spec(0).order}, back.grad())};
}

struct ViewAsReal {
  static constexpr std::string_view name = "view_as_real";

  static View view(const Inputs& in) {
    const View& z = in.view(0);
    if (!is_complex(z.dtype)) fail<TypeError>(in.op(), "a complex dtype is needed, not {}", z.dtype);
    return z.as_real();
  }
  static Gradients gradient(const GradientContext& back) { return {view_as_complex(back.grad())}; }
};

struct ViewAsComplex {
  static constexpr std::string_view name = "view_as_complex";

  static const View& checked(std::string_view op, const Tensor& pairs) {
    const View& x = view_of(op, pairs);
    if (is_complex(x.dtype) || !is_floating(x.dtype))
      fail<TypeError>(op, "a real floating dtype is needed, not {}", x.dtype);
    if (x.rank() == 0 || x.shape.back() != 2)
      fail(op, "the last dimension must have size 2, but the shape is {}", x.shape);
    return x;
  }
  static View view(const Inputs& in) {
    const View& x = checked(in.op(), in[0]);
    const std::optional<Shape> strides = paired_strides(x);
    if (!strides) fail(in.op(), "the strides {} allow no complex view", x.strides);
    return {x.data, complex_dtype(x.dtype), x.device, erased(x.shape, x.rank() - 1), *strides};
  }
  static Gradients gradient(const GradientContext& back) { return {view_as_real(back.grad())}; }
};

}  // namespace

Tensor Tensor::reshape(const Shape& shape) const {
  const View& view = view_of("reshape", *this);
  const Reshape reshape{resolve_sizes(view, shape)};
  return reshaped_strides(view, reshape.shape) ? apply("reshape", reshape, *this)
                                               : apply("reshape", reshape, contiguous());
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

Tensor Tensor::permute(const Shape& dims) const { return apply("permute", Permute{dims}, *this); }

Tensor Tensor::transpose(int64_t dim0, int64_t dim1) const {
  const int rank = view_of("transpose", *this).rank();
  Shape order = row_major_order(rank);
  std::swap(order[checked_dim("transpose", dim0, rank)], order[checked_dim("transpose", dim1, rank)]);
  return permute(order);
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

Tensor Tensor::expand(const Shape& shape) const { return apply("expand", Expand{shape}, *this); }

Tensor Tensor::real() const {
  return is_complex(view_of("real", *this).dtype) ? apply("real", Plane{0}, *this) : *this;
}
Tensor Tensor::imag() const { return apply("imag", Plane{1}, *this); }

Tensor view_as_real(const Tensor& x) { return apply("view_as_real", ViewAsReal(), x); }

Tensor view_as_complex(const Tensor& x) {
  constexpr std::string_view op = "view_as_complex";
  return paired_strides(ViewAsComplex::checked(op, x)) ? apply(op, ViewAsComplex(), x)
                                                       : apply(op, ViewAsComplex(), x.contiguous());
}

}  // namespace argand
