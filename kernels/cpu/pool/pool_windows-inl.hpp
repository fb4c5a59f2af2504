// These classes load the pooling windows along a row as vectors. The file is included once for each instruction set.
#if defined(ARGAND_KERNELS_CPU_POOL_WINDOWS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef ARGAND_KERNELS_CPU_POOL_WINDOWS_INL
#undef ARGAND_KERNELS_CPU_POOL_WINDOWS_INL
#else
#define ARGAND_KERNELS_CPU_POOL_WINDOWS_INL
#endif

#include <argand/kernels/cpu/pool/pool_rows.hpp>
#include <argand/kernels/cpu/simd/lanes-inl.hpp>

#include <numeric>

HWY_BEFORE_NAMESPACE();
namespace argand::kernels::cpu::HWY_NAMESPACE {

/// An aligned array that whole vectors may be loaded from and stored to, up to its last element.
template <class T>
class PaddedArray {
 public:
  explicit PaddedArray(int64_t count, T value = 0) : buffer_((count + widest_vector) * int64_t{sizeof(T)}) {
    std::fill_n(data(), count + widest_vector, value);
  }
  T* data() const { return buffer_.data<T>(); }
  T& operator[](int64_t i) const { return data()[i]; }

 private:
  detail::Buffer buffer_;
};

/// Says where the lanes of a vector of results find one tap of their windows.
enum class Reach : std::uint8_t {
  /// They lie in one vector of the source, in order.
  adjacent,
  /// They lie in two vectors, as at an edge, or with a stride and few channels.
  shuffled,
  scattered,
};

/// Says where each number of a result row finds its window in a combined source row.
template <class T>
struct RowWindows {
  using Offset = hwy::MakeSigned<T>;
  static constexpr int64_t lanes = Lanes<T>::width;

  struct Vector {
    Reach reach = Reach::adjacent;
    /// The number of taps in the longest window.
    int64_t taps = 0;
    /// Where the one or two source vectors of the first tap start.
    int64_t low = 0;
    int64_t high = 0;
    /// How many vectors from this one on are adjacent and have as many taps.
    int64_t alike = 0;
  };

  /// `width` is the count of numbers at one position.
  RowWindows(const PoolStrip& strip, int64_t width)
      : step(strip.dilation * width),
        size(std::ssize(strip.windows) * width),
        offsets(size),
        counts(size),
        vectors(detail::ceil_div(size, lanes)) {
    int64_t filled = 0;
    for (const PoolWindow& window : strip.windows) {
      const int64_t first = window.count > 0 ? (window.first - strip.source.begin) * width : 0;
      std::iota(&offsets[filled], &offsets[filled + width], static_cast<Offset>(first));
      std::fill_n(&counts[filled], width, static_cast<Offset>(window.count));
      filled += width;
    }
    for (int64_t v = std::ssize(vectors) - 1; v >= 0; --v) {
      Vector& vector = vectors[v] = classify({v * lanes, std::min(size, (v + 1) * lanes)}, strip.source.size() * width);
      if (vector.reach != Reach::adjacent) continue;
      vector.alike = 1 + (v + 1 < std::ssize(vectors) && vectors[v + 1].taps == vector.taps ? vectors[v + 1].alike : 0);
    }
  }

  int64_t step;
  int64_t size;
  PaddedArray<Offset> offsets;
  PaddedArray<Offset> counts;
  detail::RecycledVector<Vector> vectors;

 private:
  Vector classify(Range numbers, int64_t source_size) const {
    const Offset* offset = &offsets[numbers.begin];
    const Offset* count = &counts[numbers.begin];
    Vector vector{.taps = count[0], .low = offset[0]};
    bool adjacent = true;
    for (int64_t i = 0; i < numbers.size(); ++i) adjacent &= offset[i] == offset[0] + i && count[i] == count[0];
    if (adjacent) return vector;

    vector.taps = *std::max_element(count, count + numbers.size());
    vector.low = source_size;
    int64_t last = 0;
    for (int64_t i = 0; i < numbers.size(); ++i) {
      if (count[i] == 0) continue;
      vector.low = std::min<int64_t>(vector.low, offset[i]);
      last = std::max<int64_t>(last, offset[i]);
    }
    vector.high = std::max(vector.low, last + 1 - lanes);
    bool covered = vector.taps > 0 && vector.high + (vector.taps - 1) * step < source_size;
    for (int64_t i = 0; i < numbers.size(); ++i) {
      covered &= count[i] == 0 || offset[i] < vector.low + lanes || offset[i] >= vector.high;
    }
    vector.reach = covered ? Reach::shuffled : Reach::scattered;
    return vector;
  }
};

/// Loads the windows of one vector of results.
template <class T, Reach Kind>
class Taps {
 public:
  using L = Lanes<T>;
  using Offset = hwy::MakeSigned<T>;
  using Offsets = Lanes<Offset>;

  HWY_INLINE Taps(const RowWindows<T>& windows, int64_t v)
      : count(windows.vectors[v].taps),
        step_(windows.step),
        low_(windows.vectors[v].low),
        high_(windows.vectors[v].high),
        offsets_(Offsets::load(&windows.offsets[v * L::width])),
        counts_(Offsets::load(&windows.counts[v * L::width])) {}

  /// Lanes whose windows are shorter get any number.
  HWY_INLINE L load(const T* row, int64_t tap) const {
    const typename L::Tag tag;
    if constexpr (Kind == Reach::adjacent) {
      return L::load(row + low_ + tap * step_);
    } else if constexpr (Kind == Reach::shuffled) {
      const auto is_low = offsets_ < all(low_ + L::width);
      const auto lane = hn::And((offsets_ - select(is_low, all(low_), all(high_))).vector, all(L::width - 1).vector);
      const auto lanes = hn::IndicesFromVec(tag, lane);
      return hn::IfThenElse(hn::RebindMask(tag, is_low.mask),
                            hn::TableLookupLanes(L::load(row + low_ + tap * step_).vector, lanes),
                            hn::TableLookupLanes(L::load(row + high_ + tap * step_).vector, lanes));
    } else {
      return hn::GatherIndex(tag, row, select(all(tap) < counts_, offsets_ + all(tap * step_), all(0)).vector);
    }
  }

  HWY_INLINE L load(const T* row, int64_t tap, L otherwise) const {
    if constexpr (Kind == Reach::adjacent) return load(row, tap);
    return select(Condition<T>{hn::RebindMask(typename L::Tag(), (all(tap) < counts_).mask)}, load(row, tap),
                  otherwise);
  }

  int64_t count;

 private:
  static HWY_INLINE Offsets all(int64_t value) { return Offsets::broadcast(static_cast<Offset>(value)); }

  int64_t step_, low_, high_;
  Offsets offsets_, counts_;
};

}  // namespace argand::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
