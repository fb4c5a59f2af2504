// Both methods of the FFT take these steps around the butterflies. The file is included once for each instruction set.
#if defined(ARGAND_KERNELS_CPU_FFT_COMMON_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef ARGAND_KERNELS_CPU_FFT_COMMON_INL
#undef ARGAND_KERNELS_CPU_FFT_COMMON_INL
#else
#define ARGAND_KERNELS_CPU_FFT_COMMON_INL
#endif

#include <argand/kernels/cpu/fft/fft.hpp>

#include <argand/kernels/cpu/fft/butterflies-inl.hpp>
#include <argand/kernels/cpu/simd/shuffles-inl.hpp>

HWY_BEFORE_NAMESPACE();
namespace argand::kernels::cpu::HWY_NAMESPACE {

/// A signal whose squares overflow when added is multiplied by this, and its result divided. No sum overflows then.
inline constexpr double overflow_shrink = 0x1p-64;

/// Returns the memory of some signals for prefetching, if it has few gaps and is small enough to wait in the L2 cache.
HWY_INLINE Lookahead::Stream stream_of(const Matrix& matrix, Range signals) {
  constexpr int64_t pair = 128;
  constexpr int64_t most_pairs = 2048;
  if (signals.size() <= 0) return {};
  const Strided first = matrix.at(0, signals.begin, 0);
  const int64_t size = element_size(matrix.dtype);
  const int64_t length = matrix.columns.count();
  Lookahead::Stream stream{first.data, first.step, first.row_step == size ? length : 0};
  if (first.step == size) {
    const bool adjacent = first.row_step > 0 && first.row_step <= length * size;
    const int64_t rows = adjacent ? std::min(signals.size(), matrix.rows.run_from(signals.begin)) : 1;
    stream = {first.data, pair, ((rows - 1) * first.row_step + length * size) / pair};
  }
  return stream.left <= most_pairs ? stream : Lookahead::Stream();
}

/// Describes a problem as a complex transform and the steps before and after it.
template <class T>
struct Recipe {
  static constexpr DType real = sizeof(T) == 4 ? f32 : f64;

  /// A real signal of even length is taken as a complex one of half the length, if that has `fewest` points.
  Recipe(const FftProblem& problem, int64_t fewest)
      : length(problem.length),
        inputs(problem.inputs()),
        outputs(problem.outputs()),
        real_input(problem.real_input()),
        real_output(problem.real_output()),
        inverse(problem.inverse),
        halved(problem.is_one_sided() && length % 2 == 0 && length / 2 >= fewest),
        points(halved ? length / 2 : length),
        looks_ahead((problem.input.count() + problem.output.count()) * 2 * sizeof(T) > 1 << 20),
        window(problem.window ? problem.window.count() : 0) {
    const FftProblem::Factors factors = problem.factors(halved && inverse);
    scale = static_cast<T>(halved && !inverse ? factors.all / 2 : factors.all);
    edge_factor = static_cast<T>(factors.edges);
    if (problem.window) Sequence(problem.window, {0}).read({0, std::ssize(window)}, window.data(), real);
  }

  bool windows_input() const { return !window.empty() && !inverse; }
  bool windows_output() const { return !window.empty() && inverse; }

  /// Calls `visit(k)` for those of the first `bins` that are real in the spectrum of a real signal.
  template <class Visit>
  HWY_INLINE void for_each_edge(int64_t bins, const Visit& visit) const {
    visit(0);
    if (length % 2 == 0 && length / 2 < bins) visit(length / 2);
  }

  int64_t length, inputs, outputs;
  bool real_input, real_output, inverse, halved;
  int64_t points;
  /// Less data than this is likely in the L2 cache already.
  bool looks_ahead;
  T scale, edge_factor;
  detail::RecycledVector<T> window;
};

}  // namespace argand::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
