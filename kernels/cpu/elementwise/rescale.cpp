// These are the CPU's gradient clipping and loss scaling. The CPU has no launches to save, so each array goes through
// the element-wise kernels by itself.
#include <argand/kernels/cpu/backend.hpp>

#include <algorithm>
#include <limits>

namespace argand::kernels::cpu {
namespace {

#define ARGAND_LANE inline
#include <argand/kernels/math/loss_scaling.inl>
#undef ARGAND_LANE

template <class T>
T& number_in(const View& view) {
  return *reinterpret_cast<T*>(view.data);
}

bool is_in_place(const RescaleProblem& problem, std::size_t i) {
  return problem.outputs[i] != nullptr && problem.outputs[i]->data == problem.inputs[i]->data;
}

/// Returns the peak of the arrays that are computed in T, while those in place are still to be divided. Division is
/// monotonic, so their largest quotient is that of their largest part.
template <class T>
float peak_of(const RescaleProblem& problem) {
  const T scale = number_in<float>(*problem.operand);
  float peak = 0;
  for (const bool in_place : {false, true}) {
    std::vector<const View*> arrays;
    for (std::size_t i = 0; i < problem.inputs.size(); ++i) {
      const View* const array = problem.outputs[i] != nullptr ? problem.outputs[i] : problem.inputs[i];
      const bool is_in_t = (real_dtype(array->dtype) == f64) == std::is_same_v<T, double>;
      if (is_in_t && in_place == is_in_place(problem, i)) arrays.push_back(array);
    }
    if (arrays.empty()) continue;
    T norms[2];
    total_norm_chunks({Norm::largest_part, arrays, detail::dense_view(norms, detail::dtype_of<T>(), {}, {2}, {0})});
    peak = std::max(peak, scaled_peak(in_place ? norms[0] / scale : norms[0], scale));
  }
  return peak;
}

void apply_to(const RescaleProblem& problem, std::size_t i, Formula formula, const View& operand,
              const Coefficients& coefficients = {}) {
  const std::array<Input, 2> inputs = {*problem.inputs[i], operand};
  apply_formula({.formula = formula,
                 .arithmetic = operand.dtype == f64 ? f64 : real_dtype(problem.outputs[i]->dtype),
                 .inputs = {inputs.data(), operand ? 2U : 1U},
                 .outputs = problem.outputs.subspan(i, 1),
                 .coefficients = coefficients});
}

void unscale(const RescaleProblem& problem) {
  const auto divide = [&](bool in_place) {
    for (std::size_t i = 0; i < problem.inputs.size(); ++i) {
      if (problem.outputs[i] == nullptr || in_place != is_in_place(problem, i)) continue;
      apply_to(problem, i, Formula::Divide, *problem.operand);
    }
  };
  divide(false);
  // Measuring allocates, so it comes before any input is overwritten.
  float& peak = number_in<float>(*problem.peak);
  peak = std::max({peak, peak_of<float>(problem), peak_of<double>(problem)});
  divide(true);
}

}  // namespace

void rescale_arrays(const RescaleProblem& problem) {
  if (problem.kind == Rescaling::unscale) return unscale(problem);
  const NormLimit& to = problem.norm_limit;
  for (std::size_t i = 0; i < problem.inputs.size(); ++i) {
    if (problem.kind == Rescaling::clip_to_norm) {
      apply_to(problem, i, Formula::ClipToNorm, problem.operand->select(0, to.is_reduced ? 1 : 0),
               {to.limit, to.epsilon});
    } else {
      apply_to(problem, i, Formula::ClipModulus, {}, {problem.largest_modulus});
    }
  }
}

void update_scale(const LossScaleProblem& problem) {
  end_iteration(problem.rule, number_in<float>(problem.scale), number_in<int64_t>(problem.clean_iterations),
                &number_in<float>(problem.peaks), problem.peaks.count());
}

}  // namespace argand::kernels::cpu
