// The scatter primitive, and the gradient of each way to combine values.
#include <argand/core/precision.hpp>
#include <argand/kernels/copy.hpp>
#include <argand/ops/arithmetic.hpp>
#include <argand/ops/compare.hpp>
#include <argand/ops/complex.hpp>
#include <argand/ops/detail/gather.hpp>
#include <argand/ops/detail/scatter.hpp>
#include <argand/tensor/apply.hpp>
#include <argand/tensor/creation.hpp>

#include <bit>

namespace argand::detail {
namespace {

enum Position : std::uint8_t { table_input, index_input, values_input };

/// Calls the kernel. `result` has the dtype that the values are combined in.
void combine(std::string_view op, const ScatterSettings& how, const Tensor& table, const Tensor& index,
             const Tensor& values, const View& result, const View& cofactors = {}) {
  kernels::copy(view_of(table), result);
  const Tensor items = converted_sparingly(values, result.dtype);
  const View entries = reach_of(result, how.dim, index.shape());
  kernels::scatter({{entries, view_of(index), view_of(items), how.dim, op}, how.combiner, how.include_self, cofactors});
}

bool chooses(Combiner combiner) { return combiner == Combiner::max || combiner == Combiner::min; }

/// The backward pass of one scatter. Each rule gives the gradients of the table, the index and the values.
class ScatterGradient {
 public:
  ScatterGradient(const GradientContext& back, const ScatterSettings& how)
      : back_(back),
        grad_(back.grad()),
        index_(back.input(index_input)),
        dim_(how.dim),
        include_self_(how.include_self) {}

  Gradients of_replacement() const {
    Gradients gradients(3);
    if (back_.needs(table_input)) gradients[table_input] = cleared(grad_);
    if (back_.needs(values_input)) {
      const Tensor step = steps();
      gradients[values_input] = for_winners(sent(Combiner::replace, constant(-1, grad_.shape()), step), step);
    }
    return gradients;
  }

  Gradients of_sum(const Tensor& share) const {
    Gradients gradients(3);
    if (back_.needs(table_input)) gradients[table_input] = include_self_ ? share : cleared(share);
    if (back_.needs(values_input)) gradients[values_input] = fetched(share);
    return gradients;
  }

  Gradients of_mean() const {
    const Tensor counts =
        sent(Combiner::sum, constant(include_self_ ? 1 : 0, grad_.shape()), constant(1, index_.shape()));
    return of_sum(wide(grad_) / where(counts == 0, 1, counts));
  }

  /// A value's cofactor is the product of the other factors of its entry. Nothing is divided, so zeros are no problem.
  Gradients of_product(bool fused) const {
    const Tensor grad = wide(grad_);
    const Tensor& table = back_.input(table_input);
    const Tensor& values = back_.input(values_input);
    const ScatterSettings product{dim_, grad.dtype(), Combiner::product, include_self_};
    Gradients gradients(3);
    if (back_.needs(table_input)) {
      gradients[table_input] =
          include_self_ ? grad * conj(scatter(op, product, constant(1, grad.shape()), index_, values)) : cleared(grad);
    }
    if (back_.needs(values_input)) {
      const Tensor cofactors =
          fused ? kernel_cofactors(product, table, values) : composed_cofactors(product, table, values);
      gradients[values_input] = fetched(grad) * conj(cofactors);
    }
    return gradients;
  }

  /// Equal real values are interchangeable, so they share the gradient. Among complex ones it goes to the first.
  Gradients of_extreme() const {
    const Tensor& result = back_.result();
    const auto is_chosen = [](const Tensor& x, const Tensor& best) { return logical_or(x == best, ne(x, x)); };
    const Tensor is_best = is_chosen(back_.input(table_input), result);
    const Tensor kept = include_self_ ? is_best : cleared(is_best);
    const Tensor chosen = is_chosen(back_.input(values_input), fetched(result));
    if (is_complex(result.dtype())) {
      const int64_t never = index_.size(dim_);
      const Tensor step = steps();
      const Tensor firsts = sent(Combiner::min, where(kept, -1, never), where(chosen, step, never));
      return {where(kept, grad_, 0), {}, for_winners(firsts, step)};
    }
    const Tensor share = wide(grad_) / sent(Combiner::sum, kept, chosen);
    return {where(kept, share, 0), {}, where(chosen, fetched(share), 0)};
  }

 private:
  static constexpr std::string_view op = "backward";

  static Tensor wide(const Tensor& x) { return x.to(widened(x.dtype())); }
  Tensor constant(int64_t value, const Shape& shape) const {
    return full({}, value, i64, index_.device()).expand(shape);
  }

  /// The position of each value along the indexed dimension.
  Tensor steps() const {
    const Shape line = inserted(repeated(index_.dim() - 1, 1), dim_, index_.size(dim_));
    return arange(index_.size(dim_), i64, index_.device()).reshape(line).expand(index_.shape());
  }
  /// Gives each value its entry of the table.
  Tensor fetched(const Tensor& table) const { return gather(op, table, dim_, index_, "index", view_of(table).order()); }
  /// Combines integers into a table, by the same index.
  Tensor sent(Combiner combiner, const Tensor& table, const Tensor& values) const {
    return scatter(op, {dim_, i64, combiner}, table, index_, values);
  }
  /// The table with zeros in the entries that the index names.
  Tensor cleared(const Tensor& table) const {
    return scatter(op, {dim_, table.dtype(), Combiner::replace}, table, index_, constant(0, index_.shape()));
  }
  /// Each entry's gradient goes to the value at the step that `winners` gives for it.
  Tensor for_winners(const Tensor& winners, const Tensor& step) const {
    return where(fetched(winners) == step, fetched(grad_), 0);
  }

  Tensor kernel_cofactors(const ScatterSettings& product, const Tensor& table, const Tensor& values) const {
    Tensor cofactors = allocate_like(view_of(values), product.dtype);
    const Tensor unused = allocate_like(view_of(table), product.dtype);
    combine(op, product, table, index_, values, view_of(unused), view_of(cofactors));
    return cofactors;
  }

  /// The values of an entry are split in two by a binary digit of their positions, and each takes the product of the
  /// other half. The next digit splits the halves in turn, until every value is alone. A group is known by the position
  /// of its last member, so the tables are only twice as large as the index.
  Tensor composed_cofactors(const ScatterSettings& product, const Tensor& table, const Tensor& values) const {
    const int64_t count = index_.size(dim_);
    const Tensor factors = values.to(product.dtype);
    const Tensor ones = constant(1, inserted(erased(index_.shape(), dim_), dim_, 2 * count));
    const Tensor step = steps();
    Tensor cofactors = (include_self_ ? fetched(table) : constant(1, index_.shape())).to(product.dtype);
    Tensor group = fetched(sent(Combiner::replace, constant(0, table.shape()), step));
    Tensor lower_digits = step;
    for (auto unit = static_cast<int64_t>(std::bit_ceil<std::uint64_t>(count) / 2); unit > 0; unit /= 2) {
      const Tensor digit = (lower_digits >= unit).to(i64);
      const Tensor half = 2 * group + digit;
      const Tensor products = scatter(op, {dim_, product.dtype, Combiner::product}, ones, half, factors);
      cofactors = cofactors * gather(op, products, dim_, 2 * group + 1 - digit);
      group = gather(op, scatter(op, {dim_, i64, Combiner::replace}, ones, half, step), dim_, half);
      lower_digits = lower_digits - unit * digit;
    }
    return cofactors;
  }

  const GradientContext& back_;
  const Tensor& grad_;
  const Tensor& index_;
  int dim_;
  bool include_self_;
};

struct Scatter : ScatterSettings {
  static constexpr std::string_view name = "scatter";
  Fields fields() { return {{"dim", dim}, {"dtype", dtype}, {"combiner", combiner}, {"include_self", include_self}}; }

  TensorSpec infer(const Inputs& in) const { return TensorSpec::like(in.view(table_input), dtype); }
  void run(const Inputs& in, const Tensor& out) const {
    const bool rounds = combiner != Combiner::replace && widened(dtype) != dtype;
    const Tensor result = rounds ? allocate_like(view_of(out), widened(dtype)) : out;
    combine(in.op(), *this, in[table_input], in[index_input], in[values_input], view_of(result));
    if (rounds) kernels::copy(view_of(result), view_of(out));
  }
  void save(const Saver& save) const {
    chooses(combiner) || combiner == Combiner::product ? save.all_inputs() : save.input(index_input);
    if (chooses(combiner)) save.result();
  }
  Gradients gradient(const GradientContext& back) const {
    const ScatterGradient rules(back, *this);
    switch (combiner) {
      case Combiner::replace: return rules.of_replacement();
      case Combiner::sum: return rules.of_sum(back.grad());
      case Combiner::mean: return rules.of_mean();
      case Combiner::product: return rules.of_product(false);
      default: return rules.of_extreme();
    }
  }
  Gradients fused_gradient(const GradientContext& back) const {
    return combiner == Combiner::product ? ScatterGradient(back, *this).of_product(true) : gradient(back);
  }
};

}  // namespace

Tensor scatter(std::string_view op, const ScatterSettings& settings, const Tensor& table, const Tensor& index,
               const Tensor& values) {
  if (!chooses(settings.combiner)) return apply(op, Scatter{settings}, table, index, values);
  // The gradient finds the chosen elements by their values, so those must not change on the way to the result.
  return apply(op, Scatter{settings}, table.to(settings.dtype), index, values.to(settings.dtype));
}

}  // namespace argand::detail
