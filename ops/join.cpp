#include <argand/kernels/copy.hpp>
#include <argand/ops/detail/table.hpp>
#include <argand/ops/join.hpp>
#include <argand/tensor/apply.hpp>

namespace argand {

using namespace detail;

namespace {

/// A list of any length that needs no system allocator, so that streams can join tensors.
struct Sizes : RecycledVector<int64_t> {};

}  // namespace

template <>
struct detail::Codec<Sizes> {
  static Value encode(const Sizes& sizes) { return std::vector<int64_t>(sizes.begin(), sizes.end()); }
  static Sizes decode(const Value& value) {
    const auto& sizes = std::get<std::vector<int64_t>>(value);
    return {RecycledVector<int64_t>(sizes.begin(), sizes.end())};
  }
};

namespace {

struct Concatenate {
  static constexpr std::string_view name = "cat";
  int64_t dim = 0;
  /// Each input's size along `dim`, which tells the gradient where to cut.
  Sizes sizes{};
  Fields fields() { return {{"dim", dim}, {"sizes", sizes}}; }

  TensorSpec infer(const Inputs& in) const {
    const View& first = in.view(0);
    const int axis = checked_dim(in.op(), dim, first.rank());
    TensorSpec result = TensorSpec::of(first);
    result.shape[axis] = 0;
    for (std::size_t i = 0; i < in.size(); ++i) {
      const View& view = in.view(i);
      require_same_device(in.op(), first, view);
      if (view.rank() != first.rank() || erased(view.shape, axis) != erased(first.shape, axis)) {
        fail(in.op(), "shapes may differ only in dimension {}, but tensor 0 has {} and tensor {} has {}", dim,
             first.shape, i, view.shape);
      }
      if (i >= sizes.size() || view.shape[axis] != sizes[i]) {
        fail(in.op(), "tensor {} (shape {}) lacks the size that was listed for dimension {}", i, view.shape, dim);
      }
      result.dtype = promote_types(result.dtype, view.dtype);
      result.shape[axis] += sizes[i];
      checked_count(in.op(), result.shape);
    }
    return result;
  }
  void run(const Inputs& in, const Tensor& out) const {
    const View& result = view_of(out);
    const int axis = checked_dim(in.op(), dim, result.rank());
    int64_t start = 0;
    for (std::size_t i = 0; i < in.size(); start += sizes[i++]) {
      kernels::copy(in.view(i), result.slice(axis, start, sizes[i]));
    }
  }
  Gradients gradient(const GradientContext& back) const {
    Gradients gradients(back.input_count());
    int64_t start = 0;
    for (std::size_t i = 0; i < gradients.size(); start += sizes[i++]) {
      if (back.needs(i)) gradients[i] = back.grad().slice(dim, start, start + sizes[i]);
    }
    return gradients;
  }
};

const View& first_of(std::string_view op, const std::vector<Tensor>& tensors) {
  if (tensors.empty()) fail(op, "at least one tensor is needed");
  return view_of(op, tensors.front());
}

Tensor concatenate(std::string_view op, const std::vector<Tensor>& tensors, int64_t dim) {
  const int axis = checked_dim(op, dim, first_of(op, tensors).rank());
  Concatenate join{dim};
  join.sizes.reserve(tensors.size());
  for (const Tensor& tensor : tensors) {
    // `infer` refuses a tensor that lacks the dimension.
    const Shape& shape = view_of(op, tensor).shape;
    join.sizes.push_back(axis < shape.size() ? shape[axis] : 0);
  }
  return apply(op, join, tensors);
}

}  // namespace

Tensor cat(const std::vector<Tensor>& tensors, int64_t dim) {
  // As in PyTorch, the shape [0] fits any other, so that a loop can start from it.
  const auto fits_any = [](const Tensor& tensor) { return view_of("cat", tensor).shape == Shape{0}; };
  const auto model = std::ranges::find_if_not(tensors, fits_any);
  if (model == tensors.end() || std::ranges::none_of(tensors, fits_any)) return concatenate("cat", tensors, dim);
  Shape nothing = model->shape();
  nothing[checked_dim("cat", dim, nothing.size())] = 0;
  std::vector<Tensor> shaped = tensors;
  for (Tensor& tensor : shaped) {
    if (fits_any(tensor)) tensor = tensor.reshape(nothing);
  }
  return concatenate("cat", shaped, dim);
}

Tensor stack(const std::vector<Tensor>& tensors, int64_t dim) {
  const Shape& shape = first_of("stack", tensors).shape;
  const int axis = checked_dim("stack", dim, shape.size() + 1);
  std::vector<Tensor> layers;
  for (const Tensor& tensor : tensors) {
    if (view_of("stack", tensor).shape != shape) {
      fail("stack", "shapes must be equal, but tensor 0 has {} and tensor {} has {}", shape, layers.size(),
           tensor.shape());
    }
    layers.push_back(tensor.unsqueeze(axis));
  }
  return concatenate("stack", layers, axis);
}

}  // namespace argand

namespace argand::table {

void list_join(Table& table) {
  table.add<Tensor(const std::vector<Tensor>&, int64_t)>("cat", cat, {"tensors", {"dim", 0}});
  table.add<Tensor(const std::vector<Tensor>&, int64_t)>("stack", stack, {"tensors", {"dim", 0}});
}

}  // namespace argand::table
