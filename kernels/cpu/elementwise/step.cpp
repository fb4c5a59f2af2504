// This is the CPU's fused optimizer step, which runs a rule of kernels/math/optimizer_steps.inl on the arrays in place.
// Only 16-bit gradients, and the elements that fill no vector, pass through buffers.
#include <argand/core/precision.hpp>
#include <argand/kernels/cpu/backend.hpp>
#include <argand/kernels/cpu/support/convert.hpp>
#include <argand/kernels/cpu/support/parallel.hpp>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "argand/kernels/cpu/elementwise/step.cpp"
#include <hwy/foreach_target.h>

#include <argand/kernels/cpu/simd/lanes-inl.hpp>

HWY_BEFORE_NAMESPACE();
namespace argand::kernels::cpu::HWY_NAMESPACE {
namespace {

#include <argand/kernels/math/optimizer_steps.inl>

/// Items are real numbers, or complex ones if Z is.
template <class Rule, class L, class Z>
class StepRunner {
 public:
  StepRunner(const StepArrays& parameter, const StepSettings<double>& settings)
      : parameter_(parameter),
        rule_({settings.as<T>(), {parameter.average != nullptr, settings.uses_velocity, parameter.root != nullptr}},
              parameter.steps != nullptr ? *reinterpret_cast<const int64_t*>(parameter.steps->data) : 0) {}

  void run() const {
    const int64_t items = parameter_.weight->count() * detail::parts(parameter_.weight->dtype) / parts;
    parallel_ranges(items, block, threads_for(static_cast<double>(items * parts)), [this](Range range) HWY_ATTR {
      for (int64_t i = 0; i < range.pieces(block); ++i) run(range.piece(i, block));
    });
  }

 private:
  using T = Real<L>;
  static constexpr bool complex = !std::is_same_v<Z, L>;
  static constexpr int64_t parts = complex ? 2 : 1;
  static constexpr DType arithmetic = detail::dtype_of<T>();
  /// A block is small enough for the new weights to be rounded while they are in the L1 cache.
  static constexpr int64_t block = 4096 / sizeof(T) / parts;
  /// The arithmetic fills the CPU's window of instructions, which would leave few loads in flight.
  static constexpr int64_t lookahead = 2048 / sizeof(T);

  enum Array : std::uint8_t { weight, average, velocity, root, gradient, arrays };
  using Pointers = std::array<T*, arrays>;

  static constexpr int64_t numbers_per_item(int array) { return array == root ? 1 : parts; }

  static Strided numbers_from(const View& view, int64_t first) {
    return packed(view.data, real_dtype(view.dtype)).at(0, first);
  }

  void run(Range range) const {
    const std::array views = {parameter_.weight, parameter_.average, parameter_.velocity, parameter_.root,
                              parameter_.gradient};
    Pointers at{};
    for (int i = 0; i < arrays; ++i) {
      if (views[i] != nullptr)
        at[i] = reinterpret_cast<T*>(numbers_from(*views[i], range.begin * numbers_per_item(i)).data);
    }
    alignas(64) T widened[block * parts];
    if (detail::is_16_bit(parameter_.gradient->dtype)) {
      at[gradient] = widened;
      convert(numbers_from(*parameter_.gradient, range.begin * parts), packed(widened, arithmetic),
              range.size() * parts);
    }
    const int64_t whole = range.size() / L::width * L::width;
    run_vectors(at, whole);
    if (whole < range.size()) run_padded(at, {whole, range.size()});
    if (parameter_.rounded != nullptr) {
      convert(packed(at[weight], arithmetic), numbers_from(*parameter_.rounded, range.begin * parts),
              range.size() * parts);
    }
  }

  void run_padded(const Pointers& at, Range rest) const {
    alignas(64) T padded[arrays][L::width * parts]{};
    Pointers copies{};
    for (int i = 0; i < arrays; ++i) {
      copies[i] = padded[i];
      const int64_t numbers = numbers_per_item(i);
      if (at[i] != nullptr) std::copy_n(at[i] + rest.begin * numbers, rest.size() * numbers, padded[i]);
    }
    run_vectors(copies, L::width);
    for (int i = 0; i < gradient; ++i) {
      const int64_t numbers = numbers_per_item(i);
      if (at[i] != nullptr) std::copy_n(padded[i], rest.size() * numbers, at[i] + rest.begin * numbers);
    }
  }

  HWY_NOINLINE void run_vectors(const Pointers at, int64_t count) const {
    const Rule rule = rule_;  // a local copy, or the compiler would reload it after every store
    for (int64_t i = 0; i < count; i += L::width) {
      for (int array = 0; array < arrays; ++array) {
        if (at[array] != nullptr) __builtin_prefetch(at[array] + i * numbers_per_item(array) + lookahead);
      }
      const Z g = load_elements<T, complex>(at[gradient], i);
      WeightState<L, Z> x{load_elements<T, complex>(at[weight], i), zero_like(g), zero_like(g), L(0)};
      if (rule.kept.average) x.average = load_elements<T, complex>(at[average], i);
      if (rule.kept.velocity) x.velocity = load_elements<T, complex>(at[velocity], i);
      if (rule.kept.root) x.root = load_elements<T, false>(at[root], i);
      rule.apply(x, g);
      store_elements(x.weight, at[weight], i);
      if (rule.kept.average) store_elements(x.average, at[average], i);
      if (rule.kept.velocity) store_elements(x.velocity, at[velocity], i);
      if (rule.kept.root) store_elements(x.root, at[root], i);
    }
  }

  const StepArrays& parameter_;
  Rule rule_;
};

struct Runner {
  template <class Rule, class L>
  static void run(const StepArrays& parameter, const StepSettings<double>& settings) {
    if constexpr (can_couple_parts<Rule, L>) {
      if (parameter.couples_parts()) return StepRunner<Rule, L, Complex<L>>(parameter, settings).run();
    }
    StepRunner<Rule, L, L>(parameter, settings).run();
  }
};

void run_step(StepRule rule, const StepArrays& parameter, const StepSettings<double>& settings) {
  if (real_dtype(parameter.weight->dtype) == f64) return run_rule<Runner, Lanes<double>>(rule, parameter, settings);
  run_rule<Runner, Lanes<float>>(rule, parameter, settings);
}

}  // namespace
}  // namespace argand::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace argand::kernels::cpu {

HWY_EXPORT(run_step);

namespace {

/// Only the values tell which elements were edited. The others keep their extra digits.
void take_edits(const View& rounded, const View& master) {
  constexpr int64_t block = 1024;
  const DType part = real_dtype(rounded.dtype);
  const int64_t parts = detail::parts(rounded.dtype);
  const int64_t count = rounded.count() * parts;
  parallel_ranges(count, block, threads_for(static_cast<double>(count)), [&](Range range) {
    for (int64_t piece = 0; piece < range.pieces(block); ++piece) {
      const Range numbers = range.piece(piece, block);
      float* const exact = reinterpret_cast<float*>(master.data) + numbers.begin;
      alignas(64) std::uint16_t narrowed[block];
      alignas(64) float expected[block];
      alignas(64) float found[block];
      convert(packed(exact, f32), packed(narrowed, part), numbers.size());
      convert(packed(narrowed, part), packed(expected, f32), numbers.size());
      convert(packed(rounded.data, part).at(0, numbers.begin), packed(found, f32), numbers.size());
      if (std::memcmp(found, expected, numbers.size() * sizeof(float)) == 0) continue;
      for (int64_t i = 0; i < numbers.size(); i += parts) {
        if (!std::equal(found + i, found + i + parts, expected + i)) std::copy_n(found + i, parts, exact + i);
      }
    }
  });
}

}  // namespace

void step_blocks(const StepProblem& problem) {
  const bool skipped = problem.peak != nullptr && !std::isfinite(*reinterpret_cast<const float*>(problem.peak->data));
  for (const StepArrays& parameter : problem.parameters) {
    if (parameter.may_be_edited) take_edits(*parameter.rounded, *parameter.weight);
    if (skipped) continue;
    const StepSettings<double>& settings = problem.settings[parameter.group];
    HWY_DYNAMIC_DISPATCH(run_step)(problem.rule, parameter, settings);
    if (settings.uses_velocity || parameter.root != nullptr) ++*reinterpret_cast<int64_t*>(parameter.steps->data);
  }
}

}  // namespace argand::kernels::cpu
#endif
