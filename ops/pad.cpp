#include <argand/core/precision.hpp>
#include <argand/kernels/copy.hpp>
#include <argand/kernels/elementwise.hpp>
#include <argand/kernels/reduce.hpp>
#include <argand/ops/detail/borders.hpp>
#include <argand/ops/detail/table.hpp>
#include <argand/tensor/apply.hpp>

namespace argand {

using namespace detail;

std::array<PaddedRun, 3> detail::padded_runs(PadMode mode, int64_t size, int64_t before, int64_t after) {
  const PaddedRun inner{0, size, 0, 1};
  switch (mode) {
    case PadMode::reflect: return {{{-before, before, before, -1}, inner, {size, after, size - 2, -1}}};
    case PadMode::circular: return {{{-before, before, size - before, 1}, inner, {size, after, 0, 1}}};
    default: return {{{-before, before, 0, 0}, inner, {size, after, size - 1, 0}}};
  }
}

int64_t detail::fewest_to_pad(PadMode mode, int64_t amount) {
  if (amount == 0 || mode == PadMode::zeros) return 0;
  if (mode == PadMode::replicate) return 1;
  return mode == PadMode::reflect ? amount + 1 : amount;
}

void detail::check_border(std::string_view op, PadMode mode, const Shape& shape, int dim, int64_t amount) {
  if (const int64_t missing = fewest_to_pad(mode, amount) - shape[dim]; missing > 0) {
    const int64_t most = shape[dim] == 0 ? 0 : amount - missing;
    fail(op, "{} padding can add at most {} to an end of dimension {} of the shape {}, not {}", to_string(mode), most,
         dim, shape, amount);
  }
}

void detail::add_into(const View& total, const View& terms) {
  Tensor sums;
  if (terms.shape != total.shape) {
    sums = allocate_like(total, total.dtype);
    kernels::reduce({kernels::Reducer::sum, terms, view_of(sums)});
  }
  kernels::elementwise(kernels::Formula::Add, {total, sums.defined() ? view_of(sums) : terms}, total);
}

namespace {

/// The amounts of padding, none of them negative, for every dimension of a tensor.
struct Borders {
  Shape before{};
  Shape after{};
  PadMode mode = PadMode::zeros;
  Fields fields() { return {{"before", before}, {"after", after}, {"mode", mode}}; }
};

/// The padded view without the borders of dimension `first` and later.
View without_borders(View view, const Borders& borders, int first) {
  for (int dim = first; dim < view.rank(); ++dim) {
    view = view.slice(dim, borders.before[dim], view.shape[dim] - borders.before[dim] - borders.after[dim]);
  }
  return view;
}

/// Calls `visit(border, sources)` for both ends of one dimension. Earlier dimensions are taken with their borders,
/// which is what fills the corners.
template <class Visit>
void for_each_end(const View& padded, const Borders& borders, int dim, const Visit& visit) {
  const int64_t before = borders.before[dim];
  const int64_t after = borders.after[dim];
  if (before == 0 && after == 0) return;
  const View view = without_borders(padded, borders, dim + 1);
  const std::array runs = padded_runs(borders.mode, view.shape[dim] - before - after, before, after);
  for (const PaddedRun& run : {runs.front(), runs.back()}) {
    if (run.length == 0) continue;
    const View border = view.slice(dim, before + run.first, run.length);
    visit(border, borders.mode == PadMode::zeros ? View() : run.sources(view, dim, -before));
  }
}

/// Adds each border element to the one that it is a copy of, in 32 bits or more, and drops the borders.
Tensor fold_borders(const Tensor& padded, const Borders& borders) {
  const bool copies = borders.mode != PadMode::zeros;
  const Tensor sums = copies ? converted(view_of(padded), widened(padded.dtype())) : padded;
  for (int dim = padded.dim() - 1; copies && dim >= 0; --dim) {
    for_each_end(view_of(sums), borders, dim,
                 [](const View& border, const View& sources) { add_into(sources, border); });
  }
  return alias(sums, without_borders(view_of(sums), borders, 0));
}

struct Pad {
  static constexpr std::string_view name = "pad";
  Borders borders{};
  /// What fills the borders in the mode `zeros`.
  Scalar value{};
  Fields fields() {
    Fields all = borders.fields();
    all.emplace_back("value", value);
    return all;
  }

  TensorSpec infer(const Inputs& in) const {
    TensorSpec spec = TensorSpec::of(in.view(0));
    for (int dim = 0; dim < spec.shape.size(); ++dim) {
      check_border(in.op(), borders.mode, in.view(0).shape, dim, std::max(borders.before[dim], borders.after[dim]));
      spec.shape[dim] += borders.before[dim] + borders.after[dim];
    }
    return spec;
  }
  void run(const Inputs& in, const Tensor& out) const {
    kernels::copy(in.view(0), without_borders(view_of(out), borders, 0));
    for (int dim = 0; dim < out.dim(); ++dim) {
      for_each_end(view_of(out), borders, dim, [&](const View& border, const View& sources) {
        borders.mode == PadMode::zeros ? kernels::fill(border, value) : kernels::copy(sources, border);
      });
    }
  }
  Gradients gradient(const GradientContext& back) const;
  /// Gives a view of the sums, which spares a copy.
  Gradients fused_gradient(const GradientContext& back) const { return {fold_borders(back.grad(), borders)}; }
};

/// The adjoint of Pad.
struct FoldBorders {
  static constexpr std::string_view name = "fold_borders";
  Borders borders{};
  Fields fields() { return borders.fields(); }

  TensorSpec infer(const Inputs& in) const {
    return TensorSpec::like(without_borders(in.view(0), borders, 0), widened(in.view(0).dtype));
  }
  void run(const Inputs& in, const Tensor& out) const {
    kernels::copy(view_of(fold_borders(in[0], borders)), view_of(out));
  }
  Gradients gradient(const GradientContext& back) const { return {apply(back.op(), Pad{borders}, back.grad())}; }
};

Gradients Pad::gradient(const GradientContext& back) const {
  return {apply(back.op(), FoldBorders{borders}, back.grad())};
}

}  // namespace

std::string_view to_string(PadMode mode) {
  switch (mode) {
    case PadMode::zeros: return "zeros";
    case PadMode::reflect: return "reflect";
    case PadMode::replicate: return "replicate";
    default: return "circular";
  }
}

Tensor pad(const Tensor& x, const Shape& amounts, const PadOptions& options) {
  const View& view = view_of("pad", x);
  if (amounts.size() % 2 != 0 || amounts.size() > 2 * view.rank()) {
    fail("pad", "the amounts {} must be pairs, at most one for each dimension of the shape {}", amounts, view.shape);
  }
  require_convertible("pad", options.value.dtype(), view.dtype);
  if (options.mode != PadMode::zeros && options.value.value() != 0.0) {
    fail("pad", "{} padding takes no value", to_string(options.mode));
  }
  Borders borders{repeated(view.rank(), 0), repeated(view.rank(), 0), options.mode};
  for (int64_t i = 0; i < amounts.size(); i += 2) {
    const int64_t dim = view.rank() - 1 - i / 2;
    const int64_t before = checked_multiply("pad", amounts[i], 1);
    const int64_t after = checked_multiply("pad", amounts[i + 1], 1);
    if (view.shape[dim] + std::min<int64_t>(before, 0) + std::min<int64_t>(after, 0) < 0) {
      fail("pad", "the amounts {} crop more than dimension {} of the shape {} has", amounts, dim, view.shape);
    }
    borders.before[dim] = std::max<int64_t>(before, 0);
    borders.after[dim] = std::max<int64_t>(after, 0);
  }
  const auto cropped = [&](Tensor tensor) {
    for (int64_t i = 0; i < amounts.size(); i += 2) {
      if (amounts[i] >= 0 && amounts[i + 1] >= 0) continue;
      const int64_t dim = view.rank() - 1 - i / 2;
      tensor =
          tensor.slice(dim, std::max<int64_t>(-amounts[i], 0), tensor.size(dim) + std::min<int64_t>(amounts[i + 1], 0));
    }
    return tensor;
  };
  // As in PyTorch, what is cropped can still be reflected, but does not wrap around.
  if (options.mode == PadMode::circular) return apply("pad", Pad{borders}, cropped(x));
  return cropped(apply("pad", Pad{borders, options.value}, x));
}

}  // namespace argand

namespace argand::table {

template <>
Members members_of(PadOptions& o) {
  return {{"mode", o.mode}, {"value", o.value}};
}

void list_pad(Table& table) { table.add("pad", pad, {"input", "pad"}); }

}  // namespace argand::table
