// The way into every family of kernels: it deals with empty problems, chooses a plan, runs it, and tells observers.
#include <argand/core/check.hpp>
#include <argand/core/dry_run.hpp>
#include <argand/core/precision.hpp>
#include <argand/kernels/backend.hpp>
#include <argand/kernels/cpu/backend.hpp>
#include <argand/kernels/cuda/backend.hpp>
#include <argand/kernels/dispatch.hpp>
#include <argand/kernels/profile/work.hpp>

#include <utility>

namespace argand::kernels {
namespace {

thread_local DispatchScope* active_scope = nullptr;

/// The implementation that a DispatchScope forces, or else the one that autotuning has found, or else the cheapest.
template <class Problem>
Choice<Problem> choose(const Backend& kernels, const Family<Problem>& family, const Problem& problem) {
  if (family.size() == 1) return {&family.front(), family.front().plan(problem, unpriced)};
  if (active_scope != nullptr) {
    for (const auto& candidate : family) {
      if (candidate.name != active_scope->forced() || !candidate.is_accurate_for(problem)) continue;
      if (auto plan = candidate.plan(problem, unpriced)) return {&candidate, std::move(plan)};
    }
  }
  if constexpr (std::is_same_v<Problem, ConvProblem>) {
    if (const auto* fastest = kernels.timed_conv != nullptr ? kernels.timed_conv(family, problem) : nullptr) {
      if (auto plan = fastest->plan(problem, unpriced)) return {fastest, std::move(plan)};
    }
  }
  return cheapest(family, problem);
}

/// The accuracy that a run keeps to. An implementation that checks itself does so only if the problem asks for it.
template <class Problem>
Accuracy kept_by(const Implementation<Problem>& chosen, const Problem& problem) {
  if constexpr (requires { problem.accuracy; }) {
    if (chosen.accuracy == Accuracy::checked) return problem.accuracy;
  }
  return chosen.accuracy;
}

template <class Problem>
[[gnu::cold, gnu::noinline]] void run_measured(std::string_view family, std::string_view implementation,
                                               const PreparedRun<Problem>& run, const Problem& problem, Device device) {
  measure(family, implementation, device, work_of(problem), [&] { run(problem); });
}

template <class Problem>
void dispatch(std::string_view name, Family<Problem> Backend::* family, const Problem& problem, const View& result) {
  if (result.count() == 0 || detail::is_dry_run()) return;
  const Backend& kernels = backend(result.device);
  const auto [chosen, plan] = choose(kernels, kernels.*family, problem);
  const PreparedRun<Problem>& run = plan->run;  // NOLINT(bugprone-unchecked-optional-access): one solves every problem
  if (active_scope != nullptr) active_scope->note(fmt::format("{}/{}", name, chosen->name), kept_by(*chosen, problem));
  if (!is_measured()) return run(problem);
  run_measured(name, chosen->name, run, problem, result.device);
}

/// A sum of no products leaves the bias, along `dim`, or zero.
void fill_with_bias(const View& result, const View& bias, int dim) {
  if (!bias) return fill(result, 0);
  copy(bias, result.transpose(dim, result.rank() - 1));
}

}  // namespace

const Backend& backend(Device device) {
  if (!device.is_cpu()) return cuda::backend(device);
  static const Backend* const host = new Backend(cpu::make_backend());  // never destroyed: usable during exit
  return *host;
}

std::vector<std::string> implementations(Device device) {
  std::vector<std::string> names;
  const auto list = [&](std::string_view name, const auto& family) {
    for (const auto& implementation : family) names.push_back(fmt::format("{}/{}", name, implementation.name));
  };
  const auto& [copies, fills, elementwises, reduces, distances, softmaxes, cells, gathers, scatters, gemms, convs,
               pools, position_tables, norms, randoms, ffts, spectra, steps, total_norms, rescales, loss_scales,
               factors, solves, scans, sorts, recurrences, attentions, timing] = backend(device);
  list("copy", copies);
  list("fill", fills);
  list("elementwise", elementwises);
  list("reduce", reduces);
  list("distance", distances);
  list("softmax", softmaxes);
  list("cell", cells);
  list("gather", gathers);
  list("scatter", scatters);
  list("gemm", gemms);
  list("conv", convs);
  list("pool", pools);
  list("positions", position_tables);
  list("norm", norms);
  list("random", randoms);
  list("fft", ffts);
  list("spectrum", spectra);
  list("step", steps);
  list("total_norm", total_norms);
  list("rescale", rescales);
  list("loss_scale", loss_scales);
  list("factor", factors);
  list("solve", solves);
  list("scan", scans);
  list("sort", sorts);
  list("recurrence", recurrences);
  list("attention", attentions);
  return names;
}

DispatchScope::DispatchScope(std::string forced)
    : forced_(std::move(forced)), outer_(std::exchange(active_scope, this)) {}
DispatchScope::~DispatchScope() { active_scope = outer_; }

void DispatchScope::note(std::string name, Accuracy declared) {
  ran_.insert(std::move(name));
  accuracy_ = std::min(accuracy_, declared);
}

void copy(const View& source, const View& target) { dispatch("copy", &Backend::copy, {source, target}, target); }

void fill(const View& target, const Scalar& value) { dispatch("fill", &Backend::fill, {value, target}, target); }

const View& ElementwiseProblem::first_output() const {
  return **std::ranges::find_if(outputs, [](const View* output) { return output != nullptr; });
}

unsigned ElementwiseProblem::complex_inputs() const {
  unsigned mask = 0;
  for (std::size_t i = 0; i < inputs.size(); ++i) mask |= is_complex(inputs[i].dtype()) ? 1U << i : 0;
  return mask;
}

void ElementwiseProblem::fail_without_overload() const {
  detail::fail<TypeError>("elementwise", "formula {} has no overload in {} for the complex operands {:#b}",
                          static_cast<int>(formula), arithmetic, complex_inputs());
}

void elementwise(const ElementwiseProblem& problem) {
  dispatch("elementwise", &Backend::elementwise, problem, problem.first_output());
}

void elementwise(Formula formula, std::initializer_list<Input> inputs, const View& output) {
  const std::array outputs = {&output};
  elementwise({.formula = formula,
               .arithmetic = real_dtype(detail::widened(output.dtype)),
               .inputs = {inputs.begin(), inputs.size()},
               .outputs = outputs});
}

void reduce(const ReduceProblem& problem) {
  if (problem.input.count() == 0) return fill(problem.output, 0 / problem.divisor);  // an empty mean is NaN
  dispatch("reduce", &Backend::reduce, problem, problem.output);
}

void squared_distance(const DistanceProblem& problem) {
  if (problem.input.count() == 0) return fill(problem.output, 0 / problem.divisor);
  dispatch("distance", &Backend::distance, problem, problem.output);
}

void softmax(const SoftmaxProblem& problem) { dispatch("softmax", &Backend::softmax, problem, problem.output); }

void cell(const CellProblem& problem) { dispatch("cell", &Backend::cell, problem, problem.after); }

void gather(const IndexProblem& problem) { dispatch("gather", &Backend::gather, problem, problem.values); }

void scatter(const ScatterProblem& problem) { dispatch("scatter", &Backend::scatter, problem, problem.values); }

void gemm(const GemmProblem& problem) {
  if (problem.a.count() == 0) return fill_with_bias(problem.c, problem.bias, problem.c.rank() - 1);
  dispatch("gemm", &Backend::gemm, problem, problem.c);
}

void conv(const ConvProblem& problem) {
  if (problem.input.count() == 0 || problem.weight.count() == 0 || problem.output.count() == 0) {
    return fill_with_bias(problem.result(), problem.bias, 1);
  }
  dispatch("conv", &Backend::conv, problem, problem.result());
}

void pool(const PoolProblem& problem) { dispatch("pool", &Backend::pool, problem, problem.output); }

void positions(const PositionsProblem& problem) {
  dispatch("positions", &Backend::positions, problem, problem.sources);
}

void norm(const NormProblem& problem) { dispatch("norm", &Backend::norm, problem, problem.x); }

void random(const RandomProblem& problem) { dispatch("random", &Backend::random, problem, problem.output); }

void fft(const FftProblem& problem) {
  if (problem.input.count() == 0) return fill(problem.output, 0);
  dispatch("fft", &Backend::fft, problem, problem.output);
}

void spectrum(const SpectrumProblem& problem) { dispatch("spectrum", &Backend::spectrum, problem, problem.result()); }

void step(const StepProblem& problem) { dispatch("step", &Backend::step, problem, *problem.parameters.front().weight); }

void total_norm(const TotalNormProblem& problem) {
  dispatch("total_norm", &Backend::total_norm, problem, problem.output);
}

void rescale(const RescaleProblem& problem) {
  dispatch("rescale", &Backend::rescale, problem, *problem.inputs.front());
}

void update_loss_scale(const LossScaleProblem& problem) {
  dispatch("loss_scale", &Backend::loss_scale, problem, problem.scale);
}

void factor(const FactorProblem& problem) { dispatch("factor", &Backend::factor, problem, problem.result()); }

void solve(const SolveProblem& problem) { dispatch("solve", &Backend::solve, problem, problem.result()); }

void scan(const ScanProblem& problem) { dispatch("scan", &Backend::scan, problem, problem.result()); }

void sort(const SortProblem& problem) { dispatch("sort", &Backend::sort, problem, problem.result()); }

void recurrence(const RecurrenceProblem& problem) {
  dispatch("recurrence", &Backend::recurrence, problem, problem.result());
}

void attention(const AttentionProblem& problem) {
  dispatch("attention", &Backend::attention, problem, problem.result());
}

}  // namespace argand::kernels
