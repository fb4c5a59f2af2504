// This is the FFT of one signal at a time, of any length. It uses the four-step FFT if the length can be split, and
// otherwise Bluestein's algorithm. The file is included once for each instruction set.
#if defined(ARGAND_KERNELS_CPU_FFT_ROWS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef ARGAND_KERNELS_CPU_FFT_ROWS_INL
#undef ARGAND_KERNELS_CPU_FFT_ROWS_INL
#else
#define ARGAND_KERNELS_CPU_FFT_ROWS_INL
#endif

#include <argand/core/allocator.hpp>

#include <argand/kernels/cpu/fft/fft_split-inl.hpp>

#include <atomic>

HWY_BEFORE_NAMESPACE();
namespace argand::kernels::cpu::HWY_NAMESPACE {

template <class T>
class RowTransform final : public Transform {
 public:
  explicit RowTransform(const FftProblem& problem) : recipe_(problem, 2 * width) {
    if (split_of(recipe_.points, width) > 0) {
      split_ = cached_plan<SplitPlan<T>>(recipe_.points, width, width);
    } else {
      chirps_ = cached_plan<ChirpPlan<T>>(recipe_.points, width, width, transform_in_place);
      split_ = {chirps_, &chirps_->split};
    }
    const int64_t twiddles = recipe_.points / 2 + 1;
    if (recipe_.halved) halves_ = cached_plan<RealPlan<T>>(recipe_.length, twiddles, twiddles);
    // A halved transform has one bin more than points.
    buffer_points_ = detail::round_up(split_->down.length * split_->along.length + 1, widest_vector);
  }

  int64_t workspace_bytes(int threads) const override {
    return 2 * buffer_points_ * sizeof(T) + SplitTransform<T>::workspace_bytes(*split_, threads);
  }

  void run(const Matrix& from, Range sources, const Matrix& to, int64_t first_target, std::byte* workspace,
           int threads) const override {
    const SplitTransform<T> split(*split_, workspace + 2 * buffer_points_ * sizeof(T), threads);
    for (int64_t i = 0; i < sources.size(); ++i) {
      const Range next{sources.begin + i + 1, std::min(sources.begin + i + 2, sources.end)};
      Lookahead ahead;
      if (recipe_.looks_ahead)
        ahead = {{stream_of(to, {first_target + i, first_target + i + 1}), stream_of(from, next)}};
      transform(from.at(0, sources.begin + i, 0), to.at(0, first_target + i, 0), reinterpret_cast<T*>(workspace), split,
                ahead, threads);
    }
  }

 private:
  using L = Lanes<T>;
  static constexpr int64_t width = L::width;

  static void transform_in_place(const SplitPlan<T>& plan, std::complex<T>* signal) {
    const detail::Buffer workspace(SplitTransform<T>::workspace_bytes(plan, 1));
    T* numbers = reinterpret_cast<T*>(signal);
    SplitTransform<T>(plan, workspace.data(), 1).run(numbers, numbers, false, 1);
  }

  /// Describes the transform's input or output, which is real only if it is a real signal that is halved.
  struct Side {
    Side(const Recipe<T>& recipe, bool real)
        : dtype(detail::with_domain(Recipe<T>::real, !(real && recipe.halved))),
          elements(recipe.halved && !real ? recipe.points + 1 : recipe.length),
          numbers(elements * detail::parts(dtype)) {}

    bool is_all_of(const Strided& signal, int64_t count) const {
      return signal.dtype == dtype && signal.step == element_size(dtype) && count == elements;
    }

    DType dtype;
    int64_t elements;
    int64_t numbers;
  };

  /// Uses the buffer only for what cannot be done where the signals lie.
  void transform(const Strided& source, const Strided& target, T* buffer, const SplitTransform<T>& split,
                 const Lookahead& ahead, int threads) const {
    const Side in(recipe_, recipe_.real_input);
    const Side out(recipe_, recipe_.real_output);
    const T* from = reinterpret_cast<const T*>(source.data);
    const bool usable = in.is_all_of(source, recipe_.inputs) && !chirps_ && !recipe_.real_output;
    if (!usable || recipe_.windows_input()) from = read(source, in, buffer, threads);
    T factor = recipe_.scale;
    if (is_huge(from, in.numbers, threads)) {
      for (int64_t i = 0; i < in.numbers; ++i) buffer[i] = from[i] * static_cast<T>(overflow_shrink);
      from = buffer;
      factor /= static_cast<T>(overflow_shrink);
    }
    T* result = out.is_all_of(target, recipe_.outputs) && !chirps_ ? reinterpret_cast<T*>(target.data) : buffer;

    if (recipe_.real_output) make_edges(buffer, recipe_.inputs);
    if (recipe_.halved && recipe_.inverse) exchange<true>(buffer, buffer, threads);
    const bool joins_halves = recipe_.halved && !recipe_.inverse;
    if (chirps_) {
      convolve_with_chirp(buffer, split, factor, threads);
    } else {
      split.run(from, joins_halves ? buffer : result, recipe_.inverse, factor, ahead);
    }
    if (joins_halves) {
      std::copy_n(buffer, 2, buffer + 2 * recipe_.points);
      exchange<false>(buffer, result, threads);
    }
    if (recipe_.real_input) make_edges(result, recipe_.outputs);
    if (recipe_.windows_output() || result == buffer) write(result, out, target, result == buffer, threads);
  }

  T* read(const Strided& source, const Side& side, T* buffer, int threads) const {
    const Strided place = packed(buffer, side.dtype);
    parallel_ranges(recipe_.inputs, widest_vector, threads, [&](Range range) HWY_ATTR {
      convert(source.at(0, range.begin), place.at(0, range.begin), range.size());
      if (recipe_.windows_input()) apply_window(buffer, side, range);
    });
    std::fill(buffer + recipe_.inputs * detail::parts(side.dtype), buffer + side.numbers, T(0));
    return buffer;
  }

  void write(T* result, const Side& side, const Strided& target, bool copies, int threads) const {
    parallel_ranges(recipe_.outputs, widest_vector, threads, [&](Range range) HWY_ATTR {
      if (recipe_.windows_output()) apply_window(result, side, range);
      if (copies) convert(packed(result, side.dtype).at(0, range.begin), target.at(0, range.begin), range.size());
    });
  }

  void apply_window(T* HWY_RESTRICT signal, const Side& side, Range range) const {
    const T* HWY_RESTRICT window = recipe_.window.data();
    if (is_complex(side.dtype)) {
      for (int64_t i = range.begin; i < range.end; ++i) {
        signal[2 * i] *= window[i];
        signal[2 * i + 1] *= window[i];
      }
    } else {
      for (int64_t i = range.begin; i < range.end; ++i) signal[i] *= window[i];
    }
  }

  static bool is_huge(const T* numbers, int64_t count, int threads) {
    std::atomic<bool> huge = false;
    parallel_ranges(count, 4 * width, threads, [&](Range range) HWY_ATTR {
      // Starting at 1 keeps the sums clear of slow subnormal numbers.
      L sums[4] = {L(1), L(1), L(1), L(1)};
      T rest = 1;
      int64_t i = range.begin;
      for (; i + 4 * width <= range.end; i += 4 * width) {
        HWY_UNROLL(4)
        for (int j = 0; j < 4; ++j) {
          const L x = L::load(numbers + i + j * width);
          sums[j] = fma(x, x, sums[j]);
        }
      }
      for (; i < range.end; ++i) rest += numbers[i] * numbers[i];
      const L total = sums[0] + sums[1] + sums[2] + sums[3] + L::broadcast(rest);
      if (!(total < infinity<L>()).all()) huge.store(true, std::memory_order_relaxed);
    });
    return huge.load(std::memory_order_relaxed);
  }

  void make_edges(T* spectrum, int64_t bins) const {
    recipe_.for_each_edge(bins, [&](int64_t k) {
      spectrum[2 * k] *= recipe_.edge_factor;
      spectrum[2 * k + 1] = 0;
    });
  }

  /// `to` may be `from`. The two vectors in the middle overlap their neighbours, so they are read first.
  template <bool Inverse>
  void exchange(const T* from, T* to, int threads) const {
    const int64_t last = recipe_.points - width + 1;
    const std::complex<T>* twiddles = halves_->twiddles.data();
    const auto compute = [=](int64_t k) HWY_ATTR {
      const Points<T> twiddle = load_elements<T, true>(twiddles, k);
      return exchanged<T>(load_elements<T, true>(from, k), reversed(load_elements<T, true>(from, last - k)),
                          Inverse ? conj(twiddle) : twiddle);
    };
    const auto store = [=](int64_t k, const MirrorPair<T>& pair) HWY_ATTR {
      store_elements(reversed(pair.high), to, last - k);
      store_elements(pair.low, to, k);
    };
    const int64_t middle = recipe_.points / 2 - width + 1;
    const MirrorPair<T> middle_pair = compute(middle);
    parallel_ranges(middle, width, threads, [=](Range range) HWY_ATTR {
      for (int64_t k = range.begin; k < range.end; k += width) store(k, compute(k));
    });
    store(middle, middle_pair);
  }

  void convolve_with_chirp(T* signal, const SplitTransform<T>& split, T factor, int threads) const {
    const auto multiply = [=](const std::vector<std::complex<T>>& table, bool swap_before, bool swap_after,
                              T scale) HWY_ATTR {
      const std::complex<T>* factors = table.data();
      parallel_ranges(std::ssize(table), width, threads, [=](Range range) HWY_ATTR {
        for (int64_t i = range.begin; i < range.end; i += width) {
          const Points<T> z = swapped_if<T>(swap_before, load_elements<T, true>(signal, i));
          const Points<T> product = turned(z, load_elements<T, true>(factors, i)) * L::broadcast(scale);
          store_elements(swapped_if<T>(swap_after, product), signal, i);
        }
      });
    };
    std::fill(signal + 2 * recipe_.points, signal + 2 * buffer_points_, T(0));
    multiply(chirps_->chirp, recipe_.inverse, false, 1);
    split.run(signal, signal, false, 1);
    multiply(chirps_->response, false, false, 1);
    split.run(signal, signal, true, 1);
    multiply(chirps_->chirp, false, recipe_.inverse, factor);
  }

  Recipe<T> recipe_;
  std::shared_ptr<const SplitPlan<T>> split_;
  /// This is set only for a length that cannot be split.
  std::shared_ptr<const ChirpPlan<T>> chirps_;
  std::shared_ptr<const RealPlan<T>> halves_;
  int64_t buffer_points_ = 0;
};

}  // namespace argand::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
