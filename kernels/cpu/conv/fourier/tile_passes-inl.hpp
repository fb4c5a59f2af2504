// These are the Fourier transforms along one axis of an overlap-save tile. The file is included once for each
// instruction set.
#if defined(ARGAND_KERNELS_CPU_TILE_PASSES_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef ARGAND_KERNELS_CPU_TILE_PASSES_INL
#undef ARGAND_KERNELS_CPU_TILE_PASSES_INL
#else
#define ARGAND_KERNELS_CPU_TILE_PASSES_INL
#endif

#include <argand/kernels/cpu/conv/fourier/tile_kernels.hpp>

#include <argand/kernels/cpu/fft/butterflies-inl.hpp>

HWY_BEFORE_NAMESPACE();
namespace argand::kernels::cpu::HWY_NAMESPACE {

enum class Interleaved : std::uint8_t { neither, from, to };

/// Reads and writes the points of a pass.
template <class T, Interleaved Side>
class LineAccess {
 public:
  using L = Lanes<T>;

  HWY_INLINE explicit LineAccess(const Pass& pass)
      : from_(pass.from),
        to_(pass.to),
        ahead_(pass.ahead),
        streams_(pass.streams),
        sign_(pass.conjugate ? -1 : 1),
        scale_(pass.scale),
        size_(0) {}

  /// Calls `transform()` with each line of the pass selected.
  template <class Transform>
  HWY_INLINE bool for_each_line(const Pass& pass, const Transform& transform) {
    const Triple counts = pass.counts;
    const std::byte* bias = pass.bias;
    for (int64_t i = 0; i < counts[0]; ++i) {
      for (int64_t j = 0; j < counts[1]; ++j) {
        source_ = from_.data + i * from_.line_steps[0] + j * from_.line_steps[1];
        target_ = to_.data + i * to_.line_steps[0] + j * to_.line_steps[1];
        for (int64_t v = 0; v < counts[2]; ++v, source_ += from_.line_steps[2], target_ += to_.line_steps[2]) {
          if constexpr (Side == Interleaved::to) bias_ = copy_of(load_elements<T, true>(bias, v * L::width));
          transform();
        }
      }
    }
    return (abs(size_) < infinity<L>()).all();
  }

  HWY_INLINE Points<T> read(int64_t point) const {
    if (!holds(from_.points, point)) return {L(0), L(0)};
    const T* numbers = reinterpret_cast<const T*>(source_ + (point - from_.points.begin) * from_.point_step);
    if constexpr (Side != Interleaved::from) return {L::load(numbers), L::load(numbers + L::width)};
    fetch_next_tile(numbers);
    Points<T> z = load_elements<T, true>(numbers, 0);
    return {z.re, z.im * sign_};
  }

  HWY_INLINE void write(int64_t point, const Points<T>& z) {
    if (!holds(to_.points, point)) return;
    T* numbers = reinterpret_cast<T*>(target_ + (point - to_.points.begin) * to_.point_step);
    if constexpr (Side == Interleaved::to) {
      if (!streams_) fetch_next_tile(numbers);
      size_ = fma(z.re, z.im, size_);  // the cheapest sum that no NaN or infinity leaves finite
      store_elements(Points<T>{fma(z.re, scale_, bias_.re), fma(z.im, scale_ * sign_, bias_.im)}, numbers, 0, streams_);
    } else {
      z.re.store(numbers);
      z.im.store(numbers + L::width);
    }
  }

 private:
  HWY_INLINE void fetch_next_tile(const T* point) const {
    for (std::size_t i = 0; i < sizeof(Points<T>); i += 64) {
      __builtin_prefetch(reinterpret_cast<const std::byte*>(point) + ahead_ + i, 0, 2);
    }
  }
  static HWY_INLINE bool holds(Range range, int64_t point) {
    return HWY_LIKELY(static_cast<std::uint64_t>(point - range.begin) < static_cast<std::uint64_t>(range.size()));
  }

  TileLines from_;
  TileLines to_;
  int64_t ahead_;
  bool streams_;
  const std::byte* source_ = nullptr;
  std::byte* target_ = nullptr;
  L sign_;
  L scale_;
  L size_;
  Points<T> bias_{};
};

template <class T, int Count>
const std::array<std::complex<T>, Count>& roots_of_unity() {
  static const auto roots = [] {
    std::array<std::complex<T>, Count> table;
    for (int k = 0; k < Count; ++k) table[k] = std::polar(1.0L, -2 * std::numbers::pi_v<long double> * k / Count);
    return table;
  }();
  return roots;
}

template <class T, Interleaved Side, int Length>
HWY_NOINLINE bool run_short_pass(const Pass& pass) {
  constexpr int odd = Length / (Length & -Length);
  const std::complex<T>* roots = odd > 1 ? roots_of_unity<T, odd>().data() : nullptr;
  LineAccess<T, Side> line(pass);
  return line.for_each_line(pass, [&]() HWY_ATTR __attribute__((always_inline)) {
    Points<T> points[Length];
    Points<T> bins[Length];
    HWY_UNROLL(16)
    for (int i = 0; i < Length; ++i) points[i] = copy_of(line.read(i));
    butterfly<Length, T>(points, bins, roots);
    HWY_UNROLL(16)
    for (int k = 0; k < Length; ++k) line.write(k, bins[k]);
  });
}

template <class T, Interleaved Side>
HWY_NOINLINE bool run_long_pass(const Pass& pass) {
  const auto& plan = *static_cast<const RadixPlan<T>*>(pass.plan);
  const int* places = plan.places.data();
  const int64_t length = pass.length;
  const Range wanted = pass.to.points;
  auto* points = reinterpret_cast<Points<T>*>(pass.line);
  LineAccess<T, Side> line(pass);
  return line.for_each_line(pass, [&]() HWY_ATTR __attribute__((always_inline)) {
    for (int64_t i = 0; i < length; ++i) points[i] = copy_of(line.read(i));
    Lookahead none;
    transform_points(plan, points, none);
    for (int64_t k = wanted.begin; k < wanted.end; ++k) line.write(k, points[places[k]]);
  });
}

template <class T, Interleaved Side>
bool run_pass(const Pass& pass) {
  switch (pass.length) {
    case 1: return run_short_pass<T, Side, 1>(pass);
    case 4: return run_short_pass<T, Side, 4>(pass);
    case 6: return run_short_pass<T, Side, 6>(pass);
    case 8: return run_short_pass<T, Side, 8>(pass);
    case 9: return run_short_pass<T, Side, 9>(pass);
    case 10: return run_short_pass<T, Side, 10>(pass);
    case 12: return run_short_pass<T, Side, 12>(pass);
    case 16: return run_short_pass<T, Side, 16>(pass);
    default: return run_long_pass<T, Side>(pass);
  }
}

}  // namespace argand::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
