// These loops move real numbers between interleaved channels and planes. The file is included once for each instruction
// set.
#if defined(ARGAND_KERNELS_CPU_PLANES_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef ARGAND_KERNELS_CPU_PLANES_INL
#undef ARGAND_KERNELS_CPU_PLANES_INL
#else
#define ARGAND_KERNELS_CPU_PLANES_INL
#endif

#include <argand/kernels/cpu/simd/lanes-inl.hpp>

#include <algorithm>

HWY_BEFORE_NAMESPACE();
namespace argand::kernels::cpu::HWY_NAMESPACE {

/// Pairs interleaved[p * step + c] with planes[c * plane_step + p]. Last vectors overlap the ones before, so nothing
/// else is touched on either side.
template <class T, bool ToPlanes>
struct PlaneMover {
  T* interleaved;
  int64_t step;
  T* planes;
  int64_t plane_step;
  int64_t positions;
  int64_t channels;

  HWY_INLINE void move() const {
    if (step == channels && channels <= 2 && positions >= Lanes<T>::width) {
      return channels == 2 ? move_packed<true>() : move_packed<false>();
    }
#if HWY_TARGET != HWY_SCALAR
    if (channels >= side && positions >= side) return move_squares(hn::ScalableTag<T>());
#endif
    for (int64_t c = 0; c < channels; ++c) {
      T* HWY_RESTRICT plane = planes + c * plane_step;
      T* HWY_RESTRICT channel = interleaved + c;
      HWY_UNROLL(4)
      for (int64_t p = 0; p < positions; ++p) ToPlanes ? plane[p] = channel[p * step] : channel[p * step] = plane[p];
    }
  }

 private:
  template <bool Pairs>
  HWY_INLINE void move_packed() const {
    using L = Lanes<T>;
    for (int64_t next = 0; next < positions; next += L::width) {
      const int64_t p = std::min(next, positions - L::width);
      if constexpr (!Pairs) {
        L::load((ToPlanes ? interleaved : planes) + p).store((ToPlanes ? planes : interleaved) + p);
      } else if constexpr (ToPlanes) {
        auto pair = load_elements<T, true>(interleaved, p);
        pair.re.store(planes + p);
        pair.im.store(planes + plane_step + p);
      } else {
        store_elements(Complex<L>{L::load(planes + p), L::load(planes + plane_step + p)}, interleaved, p);
      }
    }
  }

#if HWY_TARGET != HWY_SCALAR
  // Each 16-byte block of a vector holds a row of its own small square, so that a few channels fill wide vectors.
  static constexpr int side = 16 / sizeof(T);

  template <class Tag>
  HWY_INLINE hn::Vec<Tag> load_blocks(Tag tag, const T* from) const {
    if constexpr (hn::MaxLanes(Tag()) == side) {
      return hn::LoadU(tag, from);
    } else {
      const hn::Half<Tag> half;
      return hn::Combine(tag, load_blocks(half, from + int64_t{hn::MaxLanes(half)} * step), load_blocks(half, from));
    }
  }

  template <class Tag>
  HWY_INLINE void store_blocks(Tag tag, hn::Vec<Tag> vector, T* to) const {
    if constexpr (hn::MaxLanes(Tag()) == side) {
      hn::StoreU(vector, tag, to);
    } else {
      const hn::Half<Tag> half;
      store_blocks(half, hn::LowerHalf(half, vector), to);
      store_blocks(half, hn::UpperHalf(half, vector), to + int64_t{hn::MaxLanes(half)} * step);
    }
  }

  template <class Tag>
  static HWY_INLINE void transpose_blocks(Tag tag, hn::Vec<Tag> (&rows)[side]) {
    HWY_UNROLL(2)
    for (int done = 1; done < side; done *= 2) {
      hn::Vec<Tag> next[side];
      HWY_UNROLL(2)
      for (int i = 0; i < side; i += 2) {
        next[i] = hn::InterleaveLower(tag, rows[i / 2], rows[(i + side) / 2]);
        next[i + 1] = hn::InterleaveUpper(tag, rows[i / 2], rows[(i + side) / 2]);
      }
      HWY_UNROLL(4)
      for (int i = 0; i < side; ++i) rows[i] = next[i];
    }
  }

  template <class Tag>
  HWY_INLINE void move_squares(Tag tag) const {
    constexpr int64_t width = hn::MaxLanes(Tag());
    if constexpr (width > side) {
      if (positions < width) return move_squares(hn::Half<Tag>());
    }
    for (int64_t next = 0; next < positions; next += width) {
      const int64_t p = std::min(next, positions - width);
      for (int64_t next_channel = 0; next_channel < channels; next_channel += side) {
        const int64_t c = std::min(next_channel, channels - side);
        T* const position = interleaved + p * step + c;
        T* const plane = planes + c * plane_step + p;
        hn::Vec<Tag> rows[side];
        HWY_UNROLL(4)
        for (int i = 0; i < side; ++i) {
          rows[i] = ToPlanes ? load_blocks(tag, position + i * step) : hn::LoadU(tag, plane + i * plane_step);
        }
        transpose_blocks(tag, rows);
        HWY_UNROLL(4)
        for (int i = 0; i < side; ++i) {
          ToPlanes ? hn::StoreU(rows[i], tag, plane + i * plane_step) : store_blocks(tag, rows[i], position + i * step);
        }
      }
    }
  }
#endif
};

}  // namespace argand::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
