// Autotuning, which chooses a convolution by timing rather than by cost. Every implementation overwrites the result, so
// the problem itself is what is timed.
#include <argand/core/capture.hpp>
#include <argand/core/error.hpp>
#include <argand/kernels/cuda/implementations.hpp>
#include <argand/kernels/cuda/runtime/context.hpp>
#include <argand/kernels/cuda/vendor/plan_cache.hpp>
#include <argand/kernels/cuda/vendor/tf32.hpp>
#include <argand/kernels/plan.hpp>
#include <argand/kernels/runtime.hpp>

#include <limits>

namespace argand::kernels::cuda {
namespace {

using Candidate = Implementation<ConvProblem>;

/// The least time of a few runs, since the first also allocates and loads kernels.
float milliseconds_for(const PreparedRun<ConvProblem>& run, ConvProblem problem) {
  problem.weight_cache = nullptr;  // a training step transforms its weight at each call
  const Event start(problem.weight.device, true);
  const Event end(problem.weight.device, true);
  float least = std::numeric_limits<float>::infinity();
  try {
    for (int i = 0; i < 3; ++i) {
      start.record();
      run(problem);
      end.record();
      least = std::min(least, end.milliseconds_since(start));
    }
  } catch (const MemoryError&) {
    return std::numeric_limits<float>::infinity();  // another may need less
  }
  return least;
}

const Candidate* time_candidates(const Family<ConvProblem>& family, const ConvProblem& problem) {
  std::vector<const Candidate*> candidates;
  std::vector<PreparedRun<ConvProblem>> runs;
  for (const Candidate& candidate : family) {
    if (!candidate.is_accurate_for(problem)) continue;
    if (std::optional<Plan<ConvProblem>> plan = candidate.plan(problem, unpriced)) {
      candidates.push_back(&candidate);
      runs.push_back(std::move(plan->run));
    }
  }
  if (candidates.size() == 1) return candidates.front();
  std::vector<float> times(candidates.size());
  std::ranges::transform(runs, times.begin(), [&](const auto& run) { return milliseconds_for(run, problem); });
  return candidates[std::ranges::min_element(times) - times.begin()];
}

}  // namespace

const Candidate* fastest_conv(const Family<ConvProblem>& family, const ConvProblem& problem) {
  if (!argand::cuda::autotune() || deterministic()) return nullptr;
  PlanKey key(problem.weight.device.index(), problem.groups, problem.computed, static_cast<bool>(problem.bias),
              problem.accuracy, may_use_tf32(problem));
  for (const View* view : {&problem.input, &problem.weight, &problem.output}) {
    key.add(view->dtype, view->shape, view->strides, view->is_aligned(16));
  }
  for (const ConvAxis& axis : problem.axes) key.add(axis.stride, axis.dilation, axis.padding);
  static auto* const winners = new PlanCache<const Candidate*>;  // never destroyed: usable during exit
  // A captured stream cannot be waited for, so there only an earlier call's winner counts.
  if (detail::capture_on(problem.weight.device) != nullptr) return winners->find(key).value_or(nullptr);
  return winners->find_or_make(key, [&] { return time_candidates(family, problem); });
}

}  // namespace argand::kernels::cuda
