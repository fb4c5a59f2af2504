// This is the FFT of as many signals at once as a vector has lanes. It is included once for each instruction set.
//
// A plane is one real number of every signal. Planes in the order of a signal's memory are an array of complex points,
// and for a real signal they are the complex signal of half the length that its transform is made from.
#if defined(ARGAND_KERNELS_CPU_FFT_LANES_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef ARGAND_KERNELS_CPU_FFT_LANES_INL
#undef ARGAND_KERNELS_CPU_FFT_LANES_INL
#else
#define ARGAND_KERNELS_CPU_FFT_LANES_INL
#endif

#include <argand/kernels/cpu/fft/fft_common-inl.hpp>

#include <cstring>

HWY_BEFORE_NAMESPACE();
namespace argand::kernels::cpu::HWY_NAMESPACE {

/// Holds as many signals as a vector has lanes, in their own memory if it is laid out well, and else in a buffer.
template <class T>
class SignalBlock {
 public:
  using L = Lanes<T>;
  static constexpr int64_t width = L::width;

  SignalBlock(const Matrix& matrix, Range signals, std::byte* buffer)
      : matrix_(matrix),
        signals_(signals),
        parts_(detail::parts(matrix.dtype)),
        numbers_(matrix.columns.count() * parts_),
        in_rows_(matrix.is_row_major()),
        place_(matrix.at(0, signals.begin, 0)) {
    const DType dtype = detail::with_domain(Recipe<T>::real, parts_ == 2);
    const int64_t size = element_size(dtype);
    buffered_ = matrix.dtype != dtype || std::min(signals.size(), matrix.rows.run_from(signals.begin)) < width ||
                (in_rows_ ? place_.step != size || numbers_ < width : place_.row_step != size);
    if (!buffered_) return;
    place_ = in_rows_ ? packed(buffer, dtype, detail::round_up(numbers_, width) / parts_)
                      : packed(buffer, dtype, width).transposed();
  }

  static int64_t buffer_bytes(int64_t numbers) { return detail::round_up(numbers, width) * sizeof(L); }

  /// Returns each signal's sum of squares. Planes up to the first `width` may be overwritten beyond the signal.
  L load(L* planes) const {
    if (buffered_) {
      if (signals_.size() < width || numbers_ < width) std::memset(place_.data, 0, buffer_bytes(numbers_));
      matrix_.read(0, signals_, {0, matrix_.columns.count()}, place_);
    }
    // Starting at 1 keeps the sums clear of slow subnormal numbers.
    L energy[2] = {L(1), L(1)};
    const Strided place = place_;
    const int64_t numbers = numbers_;
    if (in_rows_) {
      for (int64_t next = 0; next < numbers; next += width) {
        const int64_t first = std::max<int64_t>(std::min(next, numbers - width), 0);
        load_columns<T>([&](int i) HWY_ATTR { return row(place, i) + first; },
                        [&](int j, L plane) HWY_ATTR {
                          planes[first + j] = plane;
                          energy[j % 2] = fma(plane, plane, energy[j % 2]);
                        });
      }
    } else if (parts_ == 2) {
      for (int64_t j = 0; j < numbers / 2; ++j) {
        const Points<T> z = load_elements<T, true>(place.data + j * place.step, 0);
        reinterpret_cast<Points<T>*>(planes)[j] = z;
        energy[0] = fma(z.re, z.re, energy[0]);
        energy[1] = fma(z.im, z.im, energy[1]);
      }
    } else {
      for (int64_t j = 0; j < numbers; ++j) {
        planes[j] = load_elements<T, false>(place.data + j * place.step, 0);
        energy[0] = fma(planes[j], planes[j], energy[0]);
      }
    }
    return energy[0] + energy[1];
  }

  /// `element(k)` gives lanes in the signals' domain. It may be asked for a vector's length beyond a short signal.
  template <class Element>
  HWY_NOINLINE void store(const Element element) const {
    const Strided place = place_;
    const int64_t numbers = numbers_;
    const auto number = [&](int64_t first, int j) HWY_ATTR {
      if constexpr (std::is_same_v<decltype(element(0)), L>) {
        return element(first + j);
      } else {
        const Points<T> z = element((first >> 1) + j / 2);
        return (width == 1 ? first : j) % 2 == 0 ? z.re : z.im;
      }
    };
    for (int64_t next = 0; in_rows_ && next < numbers; next += width) {
      const int64_t first = std::max<int64_t>(std::min(next, numbers - width), 0);
      store_columns<T>([&](int j) HWY_ATTR { return number(first, j); },
                       [&](int i) HWY_ATTR { return row(place, i) + first; });
    }
    for (int64_t k = 0, end = in_rows_ ? 0 : numbers / parts_; k < end; ++k) {
      store_elements(element(k), place.data + k * place.step, 0);
    }
    if (buffered_) matrix_.write(0, signals_, {0, matrix_.columns.count()}, place_);
  }

 private:
  static HWY_INLINE T* row(const Strided& place, int64_t i) {
    return reinterpret_cast<T*>(place.data + i * place.row_step);
  }

  const Matrix& matrix_;
  Range signals_;
  int parts_;
  int64_t numbers_;
  bool in_rows_;
  Strided place_;
  bool buffered_ = false;
};

template <class T>
class LaneTransform final : public Transform {
 public:
  explicit LaneTransform(const FftProblem& problem)
      : recipe_(problem, 1), plan_(cached_plan<RadixPlan<T>>(recipe_.points, 0)) {
    const int64_t twiddles = recipe_.points + width;
    if (recipe_.halved) halves_ = cached_plan<RealPlan<T>>(recipe_.length, twiddles, twiddles);
  }

  int64_t workspace_bytes(int /*threads*/) const override {
    return plane_count() * sizeof(L) + SignalBlock<T>::buffer_bytes(plane_count());
  }

  void run(const Matrix& from, Range sources, const Matrix& to, int64_t first_target, std::byte* workspace,
           int /*threads*/) const override {
    L* planes = reinterpret_cast<L*>(workspace);
    std::byte* buffer = workspace + plane_count() * sizeof(L);
    const Range targets{first_target, first_target + sources.size()};
    for (int64_t i = 0; i < sources.pieces(width); ++i) {
      const L energy = SignalBlock<T>(from, sources.piece(i, width), buffer).load(planes);
      Lookahead ahead;
      if (recipe_.looks_ahead)
        ahead = {{stream_of(to, targets.piece(i, width)), stream_of(from, sources.piece(i + 1, width))}};
      const L factor = prepare(planes, energy);
      transform_points(*plan_, reinterpret_cast<Points<T>*>(planes), ahead);
      finish(planes, factor, SignalBlock<T>(to, targets.piece(i, width), buffer));
    }
  }

 private:
  using L = Lanes<T>;
  static constexpr int64_t width = L::width;

  /// There is one point more than the transform has, for the last bin of a halved one.
  int64_t plane_count() const { return std::max(2 * recipe_.points + 2, width); }

  /// Returns what the results have to be multiplied by.
  L prepare(L* planes, L energy) const {
    auto* x = reinterpret_cast<Points<T>*>(planes);
    const int64_t loaded = recipe_.real_input ? recipe_.inputs : 2 * recipe_.inputs;
    L factor = L::broadcast(recipe_.scale);
    if (const auto modest = energy < infinity<L>(); !modest.all()) {
      const L shrink = select(modest, L(1), L(overflow_shrink));
      for (int64_t i = 0; i < loaded; ++i) planes[i] = planes[i] * shrink;
      factor = factor / shrink;
    }
    if (recipe_.windows_input()) {
      const T* window = recipe_.window.data();
      const int shift = recipe_.real_input ? 0 : 1;
      for (int64_t i = 0; i < loaded; ++i) planes[i] = planes[i] * L::broadcast(window[i >> shift]);
    }
    complete_input(planes, loaded);
    if (recipe_.real_output) recipe_.for_each_edge(recipe_.inputs, [&](int64_t k) HWY_ATTR { make_edge(x[k]); });
    if (recipe_.halved && recipe_.inverse) {
      const std::complex<T>* twiddles = halves_->twiddles.data();
      for (int64_t low = 0, high = recipe_.points; low <= high; ++low, --high) {
        MirrorPair<T> pair = exchanged<T>(copy_of(x[low]), copy_of(x[high]), conj(broadcast(twiddles[low])));
        x[high] = copy_of(pair.high);
        x[low] = copy_of(pair.low);
      }
    }
    return factor;
  }

  /// As much as possible is done while storing, since a pass of its own would store everything once more.
  void finish(L* planes, L factor, const SignalBlock<T>& target) const {
    auto* x = reinterpret_cast<Points<T>*>(planes);
    // An inverse transform is a forward one that is read backwards.
    const int* places = (recipe_.inverse ? plan_->mirrored_places : plan_->places).data();
    if (recipe_.halved && !recipe_.inverse) {
      x[0] = x[0] * L::broadcast(recipe_.edge_factor);  // both edges come from it alone
      return target.store(
          [=, mirrored = plan_->mirrored_places.data(), twiddles = halves_->twiddles.data()](int64_t k)
              HWY_ATTR { return exchanged<T>(x[places[k]], x[mirrored[k]], broadcast(twiddles[k])).low * factor; });
    }
    if (recipe_.real_input)
      recipe_.for_each_edge(recipe_.outputs, [&](int64_t k) HWY_ATTR { make_edge(x[places[k]]); });
    // The samples of a halved real signal come in pairs.
    const auto sample = [=, pairs = recipe_.halved ? 1 : 0](int64_t j)
                            HWY_ATTR { return planes + 2 * places[j >> pairs] + (j & pairs); };
    for (int64_t j = 0; recipe_.windows_output() && j < recipe_.outputs; ++j) {
      for (L *part = sample(j), *end = part + (recipe_.real_output ? 1 : 2); part < end; ++part) {
        *part = *part * L::broadcast(recipe_.window[j]);
      }
    }
    if (recipe_.real_output) return target.store([=](int64_t j) HWY_ATTR { return *sample(j) * factor; });
    target.store([=](int64_t k) HWY_ATTR { return x[places[k]] * factor; });
  }

  /// Adds the imaginary parts and the points that the input lacks.
  void complete_input(L* planes, int64_t loaded) const {
    if (recipe_.real_input && !recipe_.halved) {
      for (int64_t j = loaded - 1; j >= 0; --j) reinterpret_cast<Points<T>*>(planes)[j] = {planes[j], L(0)};
      loaded *= 2;
    }
    for (int64_t i = loaded, end = 2 * recipe_.points + 2; i < end; ++i) planes[i] = L(0);
  }

  HWY_INLINE void make_edge(Points<T>& z) const { z = {z.re * L::broadcast(recipe_.edge_factor), L(0)}; }

  Recipe<T> recipe_;
  std::shared_ptr<const RadixPlan<T>> plan_;
  std::shared_ptr<const RealPlan<T>> halves_;
};

}  // namespace argand::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
