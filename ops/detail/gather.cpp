// Gathering, and adding into zeros by index. The two are each other's gradients.
#include <argand/core/precision.hpp>
#include <argand/kernels/copy.hpp>
#include <argand/kernels/index.hpp>
#include <argand/ops/compare.hpp>
#include <argand/ops/detail/gather.hpp>
#include <argand/tensor/apply.hpp>

namespace argand::detail {
namespace {

/// Adds values into a table of zeros, in 32 bits or more. The inputs are the values and the index.
struct GatherGradient {
  static constexpr std::string_view name = "gather_gradient";
  int dim = 0;
  Shape shape{};
  Shape order{};
  /// An entry along `dim` that stays zero.
  std::optional<int64_t> constant_entry{};
  Fields fields() { return {{"dim", dim}, {"shape", shape}, {"order", order}, {"constant_entry", constant_entry}}; }

  TensorSpec infer(const Inputs& in) const { return {shape, widened(in.view(0).dtype), in.view(0).device, order}; }
  void run(const Inputs& in, const Tensor& out) const {
    const View& table = view_of(out);
    const Tensor values = converted_sparingly(in[0], table.dtype);
    kernels::fill(table, 0);
    kernels::scatter({{reach_of(table, dim, in.view(1).shape), in.view(1), view_of(values), dim, in.op()}});
    if (constant_entry) kernels::fill(table.select(dim, *constant_entry), 0);
  }
  static void save(const Saver& save) { save.input(1); }
  Gradients gradient(const GradientContext& back) const {
    const Tensor& index = back.input(1);
    const Tensor values = gather(back.op(), back.grad(), dim, index, "index", back.input_spec(0).order);
    return {constant_entry ? where(index == *constant_entry, 0, values) : values, {}};
  }
};

/// The inputs are the table and the index.
struct Gather {
  static constexpr std::string_view name = "gather";
  int dim = 0;
  Shape order{};
  std::string noun = "index";
  /// An entry along `dim` that gets no gradient.
  std::optional<int64_t> constant_entry{};
  Fields fields() { return {{"dim", dim}, {"order", order}, {"noun", noun}, {"constant_entry", constant_entry}}; }

  TensorSpec infer(const Inputs& in) const {
    const View& table = in.view(0);
    const View& index = in.view(1);
    require_same_device(in.op(), table, index);
    if (table.shape[dim] == 0 && index.count() > 0) fail(in.op(), "every {} is outside [0, 0)", noun);
    return {index.shape, table.dtype, table.device, order};
  }
  void run(const Inputs& in, const Tensor& out) const {
    const View& index = in.view(1);
    kernels::gather({reach_of(in.view(0), dim, index.shape), index, view_of(out), dim, in.op(), noun});
  }
  static void save(const Saver& save) { save.input(1); }
  Gradients gradient(const GradientContext& back) const {
    const TensorSpec table = back.input_spec(0);
    const GatherGradient adjoint{dim, table.shape, table.order, constant_entry};
    return {apply("backward", adjoint, back.grad(), back.input(1)), {}};
  }
};

/// Converts each distinct element once: the result has size 1 in the dimensions that the input is broadcast along.
struct ConvertDistinct {
  static constexpr std::string_view name = "convert_distinct";
  DType dtype = i64;
  Fields fields() { return {{"dtype", dtype}}; }

  static View distinct(View x) {
    for (int dim = 0; dim < x.rank(); ++dim) {
      if (x.strides[dim] == 0 && x.shape[dim] > 1) x.shape[dim] = 1;
    }
    return x;
  }
  TensorSpec infer(const Inputs& in) const {
    TensorSpec result = TensorSpec::like(distinct(in.view(0)), dtype);
    result.differentiable = false;
    return result;
  }
  static void run(const Inputs& in, const Tensor& out) { kernels::copy(distinct(in.view(0)), view_of(out)); }
};

}  // namespace

void require_indices(std::string_view op, DType dtype) {
  if (dtype == boolean) {
    fail<TypeError>(op,
                    "indices must be i32 or i64, and a boolean mask is no index; pass the positions where it is true, "
                    "or choose elements with where(mask, a, b)");
  }
  if (dtype != i32 && dtype != i64) {
    fail<TypeError>(op, "indices must be i32 or i64, not {}; if these are positions, convert with to(i64)", dtype);
  }
}

Tensor gather(std::string_view op, const Tensor& table, int dim, const Tensor& index, std::string_view noun,
              const Shape& order) {
  return apply(op, Gather{dim, order, std::string(noun)}, table, index);
}

Tensor gather_rows(std::string_view op, const Tensor& table, const Tensor& index, std::optional<int64_t> constant_row) {
  return apply(op, Gather{.constant_entry = constant_row}, table, index);
}

Tensor converted_sparingly(const Tensor& x, DType dtype) {
  return x.dtype() == dtype ? x : apply("to", ConvertDistinct{dtype}, x).expand(x.shape());
}

View reach_of(View table, int dim, const Shape& index) {
  const int64_t limit = table.shape[dim];
  table.shape = index;
  table.shape[dim] = limit;
  return table;
}

}  // namespace argand::detail
