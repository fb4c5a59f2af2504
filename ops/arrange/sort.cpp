// The kernel finds only positions. A gather then moves the values, and gives the gradient.
#include <argand/kernels/sort.hpp>
#include <argand/ops/arithmetic.hpp>
#include <argand/ops/arrange/detail/argsort.hpp>
#include <argand/ops/arrange/sort.hpp>
#include <argand/ops/compare.hpp>
#include <argand/ops/detail/distances.hpp>
#include <argand/ops/detail/finite.hpp>
#include <argand/ops/detail/gather.hpp>
#include <argand/ops/detail/table.hpp>
#include <argand/ops/math/predicates.hpp>
#include <argand/tensor/apply.hpp>

#include <cmath>

namespace argand {

using namespace detail;

namespace {

/// Gives the moduli that `max` compares, so that the two agree on ties. A line is halved if one of its moduli would
/// overflow, and a value with a NaN part counts as NaN even if its other part is infinite.
Tensor modulus_keys(std::string_view op, const Tensor& z, int dim) {
  Tensor moduli = wide_modulus(op, z);
  if (is_known_finite(moduli)) return moduli;
  const Tensor halves = wide_modulus(op, z * 0.5);
  const Tensor overflows = any(logical_and(moduli == INFINITY, halves < INFINITY), dim, {.keepdim = true});
  return where(isnan(z), NAN, where(overflows, halves, moduli));
}

struct Argsort {
  static constexpr std::string_view name = "argsort";
  int dim = 0;
  int64_t count = 0;
  bool descending = false;
  Fields fields() { return {{"dim", dim}, {"count", count}, {"descending", descending}}; }

  TensorSpec infer(const Inputs& in) const {
    TensorSpec spec = TensorSpec::like(in.view(0), i64);
    spec.shape[dim] = count;
    return spec;
  }
  void run(const Inputs& in, const Tensor& out) const {
    const Tensor keys = is_complex(in.view(0).dtype) ? modulus_keys(in.op(), in[0], dim) : in[0];
    kernels::sort({view_of(keys), view_of(out), dim, descending});
  }
};

/// The first k entries of each sorted line, or all of them.
ValuesAndIndices sorted_entries(std::string_view op, const Tensor& x, int64_t dim, std::optional<int64_t> k,
                                bool descending) {
  const Shape shape = view_of(op, x).shape;
  const Tensor lines = shape.empty() ? x.unsqueeze(0) : x;
  const int axis = checked_dim(op, dim, lines.dim());
  const int64_t count = k.value_or(lines.size(axis));
  if (count < 0 || count > lines.size(axis)) {
    fail(op, "k must be from 0 to {}, the size of dimension {} of the shape {}, but is {}", lines.size(axis), dim,
         shape, count);
  }
  const Tensor indices = argsort(op, lines, axis, count, descending);
  const Tensor values = gather(op, lines, axis, indices, "index", view_of(indices).order());
  if (shape.empty() && count == 1) return {values.reshape({}), indices.reshape({})};
  return {values, indices};
}

}  // namespace

Tensor detail::argsort(std::string_view op, const Tensor& x, int dim, int64_t count, bool descending) {
  return apply(op, Argsort{dim, count, descending}, x);
}

ValuesAndIndices sort(const Tensor& x, int64_t dim, const SortOptions& options) {
  return sorted_entries("sort", x, dim, std::nullopt, options.descending);
}

ValuesAndIndices topk(const Tensor& x, int64_t k, const TopkOptions& options) {
  return sorted_entries("topk", x, options.dim, k, options.largest);
}

}  // namespace argand

namespace argand::table {

template <>
Members members_of(SortOptions& o) {
  return {{"descending", o.descending}};
}

template <>
Members members_of(TopkOptions& o) {
  return {{"dim", o.dim}, {"largest", o.largest}};
}

void list_sort(Table& table) {
  table.add<ValuesAndIndices(const Tensor&, int64_t, const SortOptions&)>("sort", sort, {"input", {"dim", -1}});
  table.add<ValuesAndIndices(const Tensor&, int64_t, const TopkOptions&)>("topk", topk, {"input", "k"});
}

}  // namespace argand::table
