// The indexing functions check their arguments, and bring them into the one form that gather and scatter take.
#include <argand/core/precision.hpp>
#include <argand/ops/arithmetic.hpp>
#include <argand/ops/detail/gather.hpp>
#include <argand/ops/detail/pointwise.hpp>
#include <argand/ops/detail/scatter.hpp>
#include <argand/ops/detail/table.hpp>
#include <argand/ops/index.hpp>
#include <argand/tensor/autocast.hpp>
#include <argand/tensor/creation.hpp>
#include <argand/tensor/impl.hpp>

#include <cmath>

namespace argand {

using namespace detail;

namespace {

/// As in PyTorch, a tensor without dimensions is indexed as one of size 1.
Tensor with_a_dimension(const Tensor& x) { return x.dim() == 0 ? x.unsqueeze(0) : x; }

/// A table, and indices into one of its dimensions.
struct Indexing {
  Indexing(std::string_view name, const Tensor& x, int64_t along, const Tensor& indices) : op(name) {
    const View& source = view_of(op, x);
    const View& given = view_of(op, indices);
    require_same_device(op, source, given);
    require_indices(op, given.dtype);
    table = with_a_dimension(x);
    dim = checked_dim(op, along, table.dim());
    if (table.size(dim) == 0 && given.count() > 0) {
      fail(op, "every index is out of range, since dimension {} of the shape {} is empty", along, source.shape);
    }
    index = with_a_dimension(converted_sparingly(indices, i64));
  }

  /// Prepares for one index for each element. An empty index may have any shape.
  void pair_elements() {
    if (index.numel() == 0) {
      index = index.reshape(repeated(table.dim(), 0));
    } else if (!fits_within(table.shape(), dim)) {
      fail(op, "the index (shape {}) must have the rank of the input (shape {}), and be no larger outside dimension {}",
           index.shape(), table.shape(), dim);
    }
  }

  /// Broadcasts an index that names whole slices along `dim` to one for each element.
  void pair_slices() {
    if (index.dim() > 1) fail(op, "the index must have one dimension, but its shape is {}", index.shape());
    const int64_t count = index.numel();
    // No kernel would read the indices of empty slices, so this gather checks their range.
    if (table.numel() == 0) detail::gather(op, zeros({}, boolean, table.device()).expand({table.size(dim)}), 0, index);
    index = index.reshape(inserted(repeated(table.dim() - 1, 1), dim, count))
                .expand(inserted(erased(table.shape(), dim), dim, count));
  }

  /// The result has the memory order of the table.
  Tensor gather() const { return detail::gather(op, table, dim, index, "index", view_of(table).order()); }

  /// The elements of `src` that have an index.
  Tensor values_from(const Tensor& src) const {
    require_same_device(op, view_of(table), view_of(op, src));
    Tensor values = with_a_dimension(src);
    if (index.numel() == 0) return values.flatten().slice(0, 0, 0).reshape(index.shape());
    if (!fits_within(values.shape(), -1)) {
      fail(op, "the index (shape {}) must have the rank of src (shape {}), and be no larger", index.shape(),
           src.shape());
    }
    for (int axis = 0; axis < index.dim(); ++axis) {
      if (values.size(axis) > index.size(axis)) values = values.slice(axis, 0, index.size(axis));
    }
    return values;
  }

  bool fits_within(const Shape& shape, int except) const {
    if (shape.size() != index.dim()) return false;
    for (int axis = 0; axis < shape.size(); ++axis) {
      if (axis != except && index.size(axis) > shape[axis]) return false;
    }
    return true;
  }

  std::string_view op;
  Tensor table;
  int dim = 0;
  Tensor index;
};

Tensor in_shape(const Tensor& x, const Shape& shape) { return x.shape() == shape ? x : x.reshape(shape); }

/// Whether the number needs no promotion. Masks and one-hot vectors then keep their dtype, however it is written.
bool holds_exactly(DType dtype, const Scalar& number) {
  const double value = number.value().real();
  const double most = dtype == boolean ? 1 : std::numeric_limits<std::int32_t>::max();
  return !is_complex(number.dtype()) && value == std::floor(value) && value <= most &&
         value >= (dtype == boolean ? 0 : -most);
}

Tensor scatter_elements(std::string_view op, const Tensor& x, int64_t dim, const Tensor& index, const Operand& src,
                        Combiner combiner, bool include_self = true) {
  Indexing at(op, x, dim, index);
  at.pair_elements();
  DType dtype = !src.is_tensor() && holds_exactly(x.dtype(), src.number()) ? x.dtype() : result_dtype({x, src});
  if (combiner == Combiner::sum || combiner == Combiner::product) dtype = autocast_wide(dtype);
  if (combiner == Combiner::mean && dtype == boolean) {
    fail<TypeError>(op, "boolean values have no mean; convert with to(f32)");
  }
  const Tensor values = src.is_tensor() ? at.values_from(src.tensor())
                                        : full({}, src.number(), dtype, x.device()).expand(at.index.shape());
  return in_shape(scatter(op, {at.dim, dtype, combiner, include_self}, at.table, at.index, values), x.shape());
}

Combiner combiner_for(ScatterReduction reduce) {
  switch (reduce) {
    case ScatterReduction::sum: return Combiner::sum;
    case ScatterReduction::prod: return Combiner::product;
    case ScatterReduction::mean: return Combiner::mean;
    case ScatterReduction::max: return Combiner::max;
    case ScatterReduction::min: return Combiner::min;
  }
  fail("scatter_reduce", "{} is not a ScatterReduction", static_cast<int>(reduce));
}

}  // namespace

Tensor gather(const Tensor& x, int64_t dim, const Tensor& index) {
  Indexing at("gather", x, dim, index);
  at.pair_elements();
  return in_shape(at.gather(), index.shape());
}

Tensor index_select(const Tensor& x, int64_t dim, const Tensor& index) {
  Indexing at("index_select", x, dim, index);
  if (x.dim() == 0 && index.numel() != 1) {
    fail(at.op, "an input without dimensions takes exactly one index, not {}", index.numel());
  }
  at.pair_slices();
  const Tensor result = at.gather();
  return x.dim() == 0 ? result.reshape({}) : result;
}

Tensor embedding(const Tensor& indices, const Tensor& weight, const EmbeddingOptions& options) {
  constexpr std::string_view op = "embedding";
  const Shape shape = view_of(op, weight).shape;
  if (shape.size() != 2) fail(op, "the weight must be [rows, features], but its shape is {}", shape);
  const std::optional<int64_t> padding = options.padding_idx;
  if (padding && (*padding < -shape[0] || *padding >= shape[0])) {
    fail(op, "padding_idx {} is outside the {} rows of the weight", *padding, shape[0]);
  }
  Indexing at(op, weight, 0, indices);
  if (indices.dim() == Shape::max_rank) fail(op, "the shape {} leaves no dimension for the features", indices.shape());
  at.index = at.index.flatten();
  at.pair_slices();
  const std::optional<int64_t> constant_row = padding && *padding < 0 ? *padding + shape[0] : padding;
  return in_shape(gather_rows(op, weight, at.index, constant_row), joined(indices.shape(), {shape[1]}));
}

Tensor scatter(const Tensor& x, int64_t dim, const Tensor& index, const Operand& src) {
  return scatter_elements("scatter", x, dim, index, src, Combiner::replace);
}

Tensor scatter_add(const Tensor& x, int64_t dim, const Tensor& index, const Tensor& src) {
  return scatter_elements("scatter_add", x, dim, index, src, Combiner::sum);
}

Tensor scatter_reduce(const Tensor& x, int64_t dim, const Tensor& index, const Tensor& src, ScatterReduction reduce,
                      const ScatterReduceOptions& options) {
  return scatter_elements("scatter_reduce", x, dim, index, src, combiner_for(reduce), options.include_self);
}

Tensor index_add(const Tensor& x, int64_t dim, const Tensor& index, const Tensor& source,
                 const IndexAddOptions& options) {
  Indexing at("index_add", x, dim, index);
  require_same_device(at.op, view_of(x), view_of(at.op, source));
  at.pair_slices();
  Tensor values = with_a_dimension(source);
  if (source.dim() != x.dim() || values.shape() != at.index.shape()) {
    fail(at.op,
         "the source (shape {}) must be like the input (shape {}), but with one slice along dimension {} for "
         "each of the {} indices",
         source.shape(), x.shape(), dim, index.numel());
  }
  DType dtype = result_dtype({x, source});
  if (const Scalar& alpha = options.alpha; is_floating(alpha.dtype()) || alpha.integer() != 1) {
    dtype = result_dtype({x, source, alpha});
    if (alpha.value() != 1.0) values = values.to(widened(dtype)) * alpha;
  }
  return in_shape(scatter(at.op, {at.dim, autocast_wide(dtype)}, at.table, at.index, values), x.shape());
}

}  // namespace argand

namespace argand::table {

template <>
Members members_of(EmbeddingOptions& o) {
  return {{"padding_idx", o.padding_idx}};
}

template <>
Members members_of(ScatterReduceOptions& o) {
  return {{"include_self", o.include_self}};
}

template <>
Members members_of(IndexAddOptions& o) {
  return {{"alpha", o.alpha}};
}

template <class... Rest>
using Indexing = Tensor(const Tensor&, int64_t, const Tensor&, Rest...);

void list_index(Table& table) {
  table.add<Indexing<>>("gather", gather, {"input", "dim", "index"});
  table.add<Indexing<>>("index_select", index_select, {"input", "dim", "index"});
  table.add("embedding", embedding, {"input", "weight"});
  table.add<Indexing<const Operand&>>("scatter", scatter, {"input", "dim", "index", "src"});
  table.add<Indexing<const Tensor&>>("scatter_add", scatter_add, {"input", "dim", "index", "src"});
  table
      .add<Indexing<const Tensor&, ScatterReduction, const ScatterReduceOptions&>>(
          "scatter_reduce", scatter_reduce, {"input", "dim", "index", "src", "reduce"})
      .summarize("For amax and amin, complex values go by modulus.");
  table.add<Indexing<const Tensor&, const IndexAddOptions&>>("index_add", index_add,
                                                             {"input", "dim", "index", "source"});
}

}  // namespace argand::table
