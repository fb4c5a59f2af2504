#include <argand/core/check.hpp>
#include <argand/kernels/profile/work.hpp>

#include <cctype>
#include <cmath>

namespace argand::kernels {
namespace {

using detail::erased;

/// Elements that a view repeats, by broadcasting or in overlapping frames, count once.
double bytes_of(const View* view) {
  if (view == nullptr || !*view) return 0;
  int64_t bytes = element_size(view->dtype);
  for (int dim = 0; dim < view->rank(); ++dim) bytes *= view->strides[dim] == 0 ? 1 : view->shape[dim];
  const detail::Extent extent(*view);
  return static_cast<double>(std::min<int64_t>(bytes, extent.end - extent.begin));
}

double bytes_of(std::span<const View* const> views) {
  double bytes = 0;
  for (const View* view : views) bytes += bytes_of(view);
  return bytes;
}

double bytes_of(std::initializer_list<const View*> views) { return bytes_of(std::span(views)); }

std::string text_of(const View& view) { return fmt::format("{} {}", view.dtype, view.shape); }

std::string text_of(const View& first, std::string_view joint, const View& second) {
  return fmt::format("{} {} {}", text_of(first), joint,
                     second.dtype == first.dtype ? to_string(second.shape) : text_of(second));
}

/// Returns how many of the three spatial axes are unused, since they have size 1 in both views.
int unused_axes(const View& a, const View& b) {
  int count = 0;
  while (count < 2 && a.shape[2 + count] == 1 && b.shape[2 + count] == 1) ++count;
  return count;
}

View without_axes(View view, int count) {
  for (int i = 0; i < count; ++i) view = view.select(2, 0);
  return view;
}

/// Returns the flops of one multiply-add. A real operand or result halves the 8 of a complex one.
double flops_per_term(const View& a, const View& b, const View& c) {
  if (is_complex(a.dtype) && is_complex(b.dtype) && is_complex(c.dtype)) return 8;
  return int{is_complex(a.dtype)} + int{is_complex(b.dtype)} + int{is_complex(c.dtype)} == 2 ? 4 : 2;
}

double transform_flops(const View& signals, int64_t length, bool real) {
  const auto points = static_cast<double>(length);
  return (real ? 2.5 : 5) * points * std::log2(points) *
         static_cast<double>(detail::product(erased(signals.shape, signals.rank() - 1)));
}

/// Converts a name to snake case, so "ModRelu" gives "mod_relu".
std::string name_of(Formula formula) {
#define ARGAND_NAME(name) #name,
  static constexpr std::string_view names[] = {ARGAND_FOR_EACH_FORMULA(ARGAND_NAME)};
#undef ARGAND_NAME
  std::string name;
  for (const unsigned char letter : names[static_cast<int>(formula)]) {
    if (std::isupper(letter) != 0 && !name.empty()) name += '_';
    name += static_cast<char>(std::tolower(letter));
  }
  return name;
}

std::string name_of(const ConvProblem& problem, bool transposed) {
  const std::string name = transposed ? "conv_transpose" : "conv";
  if (problem.computed == ConvOperand::weight) return name + " weight gradient";
  return problem.conjugated == ConvOperand::weight ? name + " data gradient" : name;
}

/// Gradients are told from forward passes by what they conjugate.
bool is_transposed(const ConvProblem& problem) {
  if (problem.computed == ConvOperand::weight) return problem.conjugated == ConvOperand::output;
  return (problem.computed == ConvOperand::input) != (problem.conjugated == ConvOperand::weight);
}

}  // namespace

Work work_of(const CopyProblem& problem) {
  const auto& [source, target] = problem;
  return {"copy", text_of(source, "to", target), bytes_of({&source, &target})};
}

Work work_of(const FillProblem& problem) { return {"fill", text_of(problem.target), bytes_of(&problem.target)}; }

Work work_of(const ElementwiseProblem& problem) {
  Work work{name_of(problem.formula) + (problem.gradient ? " gradient" : ""), text_of(problem.first_output())};
  for (const Input& input : problem.inputs) work.bytes += bytes_of(input.view);
  for (const View* output : problem.outputs) work.bytes += bytes_of(output);
  return work;
}

Work work_of(const ReduceProblem& problem) {
  constexpr std::array names = {"sum", "max", "min", "argmax", "argmin"};
  return {names.at(static_cast<int>(problem.reducer)), text_of(problem.input, "to", problem.output),
          bytes_of({&problem.input, &problem.output})};
}

Work work_of(const DistanceProblem& problem) {
  return {"sum of squared distances", text_of(problem.input, "to", problem.output),
          bytes_of({&problem.input, &problem.centre, &problem.output})};
}

Work work_of(const SoftmaxProblem& problem) {
  return {fmt::format("{}softmax{}", problem.logarithm ? "log_" : "", problem.cotangent ? " gradient" : ""),
          fmt::format("{} along {}", text_of(problem.output), problem.dim),
          bytes_of({&problem.input, &problem.second_input(), &problem.output, &problem.unrounded})};
}

// A GRU's gradient does not read the later state, and an LSTM touches only the cell of the earlier one.
Work work_of(const CellProblem& problem) {
  const bool is_gru = problem.kind == CellKind::gru;
  const View hidden = problem.after.select(0, 0);
  Work work{fmt::format("{} cell{}", is_gru ? "gru" : "lstm", problem.is_gradient() ? " gradient" : ""),
            text_of(hidden)};
  if (problem.is_gradient()) {
    work.bytes = (is_gru ? 3 : 4) * bytes_of(&hidden) +
                 bytes_of({&problem.sums, &problem.for_sums, &problem.for_after, &problem.through_weight});
  } else {
    work.bytes = 2 * bytes_of(&problem.projected) +
                 bytes_of({&hidden, &problem.after, &problem.bias, problem.keeps_sums ? &problem.sums : nullptr});
  }
  return work;
}

// A table counts only with as many entries as there are values.
Work work_of(const IndexProblem& problem) {
  const double values = bytes_of(&problem.values);
  return {"gather", text_of(problem.values, "from", problem.table),
          values + std::min(values, bytes_of(&problem.table)) + bytes_of(&problem.index)};
}

Work work_of(const ScatterProblem& problem) {
  return {"scatter", text_of(problem.values, "into", problem.table),
          work_of(static_cast<const IndexProblem&>(problem)).bytes + bytes_of(&problem.cofactors)};
}

Work work_of(const GemmProblem& problem) {
  const double terms = static_cast<double>(problem.c.count()) * static_cast<double>(problem.a.shape.back());
  return {problem.conjugate_a || problem.conjugate_b ? "matmul gradient" : "matmul",
          text_of(problem.a, "by", problem.b), bytes_of({&problem.a, &problem.b, &problem.c, &problem.bias}),
          terms * flops_per_term(problem.a, problem.b, problem.c)};
}

Work work_of(const ConvProblem& problem) {
  const bool transposed = is_transposed(problem);
  const View& x = transposed ? problem.output : problem.input;
  const int unused = unused_axes(x, problem.weight);
  std::string operands = text_of(without_axes(x, unused), "with", without_axes(problem.weight, unused));
  for (const auto& [name, field] : {std::pair("stride", &ConvAxis::stride), {"dilation", &ConvAxis::dilation}}) {
    Shape values;
    for (int axis = unused; axis < 3; ++axis) values.push_back(problem.axes[axis].*field);
    if (std::ranges::max(values) > 1) operands += fmt::format(", {} {}", name, values);
  }
  const double terms = static_cast<double>(problem.output.count()) *
                       static_cast<double>(detail::product(erased(problem.weight.shape, 0)));
  return {name_of(problem, transposed), operands,
          bytes_of({&problem.input, &problem.weight, &problem.output, &problem.bias}),
          terms * flops_per_term(problem.input, problem.weight, problem.output)};
}

Work work_of(const PoolProblem& problem) {
  constexpr std::array names = {"avg_pool", "avg_pool gradient", "max_pool", "max_pool gradient"};
  const int unused = unused_axes(problem.input, problem.output);
  return {names.at(static_cast<int>(problem.pooling)),
          text_of(without_axes(problem.input, unused), "to", without_axes(problem.output, unused)),
          bytes_of({&problem.input, &problem.output, &problem.indices})};
}

Work work_of(const PositionsProblem& problem) {
  return {"positions", text_of(problem.sources), bytes_of({&problem.sources, &problem.weights})};
}

Work work_of(const NormProblem& problem) {
  const double x = bytes_of(&problem.x);
  const double cotangent = bytes_of(&problem.cotangent);
  const double result = bytes_of(&problem.result);
  const double tables = bytes_of({&problem.frames, &problem.affines});
  const auto work = [&](const char* name, double bytes) { return Work{name, text_of(problem.x), bytes}; };
  switch (problem.step) {
    case NormStep::means: return work("normalize means", x);
    case NormStep::scales: return work("normalize scales", 2 * bytes_of(&problem.pivots));
    case NormStep::moments: return work("normalize moments", x);
    case NormStep::frames: return work("normalize tables", tables);
    case NormStep::apply: return work("normalize", x + result);
    case NormStep::gradient_sums: return work("normalize gradient sums", x + cotangent);
    case NormStep::slopes: return work("normalize gradient tables", tables);
    default: return work("normalize gradient", x + cotangent + result);
  }
}

Work work_of(const RandomProblem& problem) { return {"random", text_of(problem.output), bytes_of(&problem.output)}; }

Work work_of(const FftProblem& problem) {
  return {problem.inverse ? "ifft" : "fft", text_of(problem.input, "to", problem.output),
          bytes_of({&problem.input, &problem.output, &problem.window}),
          transform_flops(problem.output, problem.length, problem.real_input() || problem.real_output())};
}

Work work_of(const SpectrumProblem& problem) {
  return {problem.gradient ? "spectrogram gradient" : "spectrogram", text_of(problem.frames, "to", problem.levels),
          bytes_of({&problem.frames, &problem.window, &problem.filters, &problem.levels, &problem.gradient}),
          transform_flops(problem.frames, problem.length, !is_complex(problem.frames.dtype))};
}

Work work_of(const StepProblem& problem) {
  constexpr std::array names = {"sgd step", "adam step", "rmsprop step"};
  Work work{names.at(static_cast<int>(problem.rule)), fmt::format("{} tensors", problem.parameters.size())};
  for (const StepArrays& arrays : problem.parameters) {
    const double read_and_written = bytes_of({arrays.weight, arrays.average, arrays.velocity, arrays.root});
    work.bytes += 2 * read_and_written + bytes_of({arrays.gradient, arrays.rounded});
  }
  return work;
}

Work work_of(const TotalNormProblem& problem) {
  return {problem.clipped.empty() ? "total_norm" : "clip_to_norm", fmt::format("{} tensors", problem.inputs.size()),
          bytes_of(problem.inputs) + bytes_of(problem.clipped)};
}

Work work_of(const RescaleProblem& problem) {
  constexpr std::array names = {"unscale", "clip_to_norm", "clip_to_value"};
  return {names.at(static_cast<int>(problem.kind)), fmt::format("{} tensors", problem.inputs.size()),
          bytes_of(problem.inputs) + bytes_of(problem.outputs)};
}

Work work_of(const LossScaleProblem& problem) {
  return {"loss scale update", text_of(problem.scale),
          2 * bytes_of({&problem.scale, &problem.clean_iterations, &problem.peaks})};
}

// The counts are the leading terms. Those of the iterative methods are typical ones.
Work work_of(const FactorProblem& problem) {
  constexpr std::array names = {"lu", "cholesky", "qr", "eigh", "svd"};
  const View& a = problem.a;
  const auto k = static_cast<double>(std::min(a.shape[1], a.shape[2]));
  const auto l = static_cast<double>(std::max(a.shape[1], a.shape[2]));
  const std::array terms = {k / 3, k / 6, 2 * (l - k / 3), 3 * k, 3 * l + 4 * k};
  const auto kind = static_cast<int>(problem.kind);
  return {names.at(kind), text_of(a), bytes_of({&a, &problem.left, &problem.right, &problem.values, &problem.pivots}),
          flops_per_term(a, a, a) * static_cast<double>(a.shape[0]) * k * k * terms.at(kind)};
}

Work work_of(const SolveProblem& problem) {
  const View& a = problem.a;
  const bool is_triangular = problem.form == MatrixForm::lower || problem.form == MatrixForm::upper;
  double terms = static_cast<double>(problem.b.shape[2]) / (is_triangular ? 2 : 1);
  if (problem.form == MatrixForm::general) terms += static_cast<double>(a.shape[1]) / 3;
  return {is_triangular ? "solve_triangular" : "solve", text_of(a, "for", problem.b),
          bytes_of({&a, &problem.b, &problem.x, &problem.factors, &problem.pivots}),
          flops_per_term(a, a, a) * static_cast<double>(a.count()) * terms};
}

Work work_of(const ScanProblem& problem) {
  const View& output = problem.output;
  const int64_t terms = problem.is_filter() ? problem.taps() + problem.order() : 1;
  return {
      problem.is_filter() ? "filter" : "scan", fmt::format("{} along {}", text_of(output), problem.dim),
      bytes_of({&problem.factors, &problem.terms, &problem.initial, &problem.feedforward, &problem.feedback, &output}),
      flops_per_term(problem.is_filter() ? problem.feedforward : problem.factors, output, output) *
          static_cast<double>(output.count() * terms)};
}

Work work_of(const SortProblem& problem) {
  return {"sort", fmt::format("{} along {}", text_of(problem.input), problem.dim),
          bytes_of({&problem.input, &problem.output})};
}

Work work_of(const RecurrenceProblem& problem) {
  const GateWeights& input = problem.from_input;
  const GateWeights& hidden = problem.from_hidden;
  const View& state = problem.result();
  const auto rows = static_cast<double>(problem.length() * problem.batch());
  const auto product = [&](const View& operand, const GateWeights& map) {
    return rows * static_cast<double>(map.weight.count()) * flops_per_term(operand, map.weight, state);
  };
  Work work{fmt::format("{}{}", problem.kind == CellKind::gru ? "gru" : "lstm", problem.is_gradient ? " gradient" : ""),
            fmt::format("{} to {} units", text_of(problem.input), problem.units()),
            bytes_of({&problem.input, &input.weight, &input.bias, &input.for_weight, &input.for_bias, &hidden.weight,
                      &hidden.bias, &hidden.for_weight, &hidden.for_bias, &problem.states, &problem.sums,
                      &problem.initial, &problem.last, &problem.output, &problem.for_output, &problem.for_last,
                      &problem.for_input, &problem.for_initial})};
  const int input_products = problem.is_gradient ? (problem.for_input ? 1 : 0) + (input.for_weight ? 1 : 0) : 1;
  work.flops = input_products * product(problem.input, input) + (hidden.for_weight ? 2 : 1) * product(state, hidden);
  return work;
}

// The gradient has two products for each of the forward pass, and computes the scores again unless they were kept.
// Scores that causality hides are counted too.
Work work_of(const AttentionProblem& problem) {
  const int64_t depth = problem.query.shape.back();
  const int64_t width = problem.value.shape.back();
  const double scores = static_cast<double>(problem.output.count()) / static_cast<double>(width) *
                        static_cast<double>(problem.key.shape[-2]);
  return {problem.cotangent ? "attention gradient" : "attention", text_of(problem.query, "on", problem.value),
          bytes_of({&problem.query, &problem.key, &problem.value, &problem.mask, &problem.output, &problem.terms,
                    &problem.cotangent, &problem.query_gradient, &problem.key_gradient, &problem.value_gradient,
                    &problem.mask_gradient}),
          2 * scores *
              static_cast<double>(problem.cotangent ? (problem.terms ? 2 : 3) * depth + 2 * width : depth + width)};
}

}  // namespace argand::kernels
