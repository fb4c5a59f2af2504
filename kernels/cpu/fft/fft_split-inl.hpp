// This is the four-step FFT of one packed complex signal, with neighbouring columns of a SplitPlan's matrix in the
// lanes. A tile here is one thread's buffer for a vector of columns. The file is included once for each instruction
// set.
#if defined(ARGAND_KERNELS_CPU_FFT_SPLIT_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef ARGAND_KERNELS_CPU_FFT_SPLIT_INL
#undef ARGAND_KERNELS_CPU_FFT_SPLIT_INL
#else
#define ARGAND_KERNELS_CPU_FFT_SPLIT_INL
#endif

#include <argand/kernels/cpu/fft/fft_common-inl.hpp>

HWY_BEFORE_NAMESPACE();
namespace argand::kernels::cpu::HWY_NAMESPACE {

/// An inverse transform is a forward one between two of these.
template <class T>
HWY_INLINE Points<T> swapped_if(bool swap, Points<T> z) {
  return swap ? Points<T>{z.im, z.re} : z;
}

template <class T>
class SplitTransform {
 public:
  SplitTransform(const SplitPlan<T>& plan, std::byte* workspace, int threads)
      : plan_(plan),
        rows_(plan.down.length),
        columns_(plan.along.length),
        threads_(threads),
        middle_(reinterpret_cast<Points<T>*>(workspace)) {}

  static int64_t workspace_bytes(const SplitPlan<T>& plan, int threads) {
    return (middle_points(plan) + threads * plan.down.length) * sizeof(Points<T>);
  }

  /// `to` may be `from`. It prefetches only if it runs on a single thread.
  void run(const T* from, T* to, bool inverse, T factor, Lookahead ahead = {}) const {
    const auto own = [&](Lookahead&& none) HWY_ATTR -> Lookahead& { return threads_ == 1 ? ahead : none; };
    for_each_block(columns_, [&](int64_t block, int64_t worker) HWY_ATTR {
      transform_columns(from, block, middle_ + middle_points(plan_) + worker * rows_, inverse, own({}));
    });
    for_each_block(rows_, [&](int64_t block, int64_t /*worker*/)
                              HWY_ATTR { transform_rows(to, block, inverse, factor, own({})); });
  }

 private:
  using L = Lanes<T>;
  static constexpr int64_t width = L::width;

  static int64_t middle_points(const SplitPlan<T>& plan) {
    return detail::ceil_div(plan.down.length, width) * plan.along.length;
  }

  /// The last two blocks may overlap, so they go to one thread.
  template <class Visit>
  HWY_INLINE void for_each_block(int64_t length, const Visit& visit) const {
    const auto take_share = [&](int64_t worker) HWY_ATTR {
      const int64_t whole = length / width;
      const int64_t end = worker + 1 == threads_ ? detail::ceil_div(length, width) : whole * (worker + 1) / threads_;
      for (int64_t block = worker == 0 ? 0 : whole * worker / threads_; block < end; ++block) visit(block, worker);
    };
    threads_ == 1 ? take_share(0) : parallel_for(threads_, threads_, take_share);
  }

  /// Leaves the results transposed, with neighbouring rows in the lanes.
  HWY_NOINLINE void transform_columns(const T* from, int64_t block, Points<T>* tile, bool inverse,
                                      Lookahead& ahead) const {
    const int64_t rows = rows_;
    const int64_t columns = columns_;
    const int64_t column = block_start(block, columns, width);
    for (int64_t row = 0; row < rows; ++row) {
      tile[row] = swapped_if<T>(inverse, load_elements<T, true>(from, row * columns + column));
    }
    transform_points(plan_.down, tile, ahead);

    const int* places = plan_.down.places.data();
    const T* by_lane = plan_.lane_twiddles.data();
    const std::complex<T>* by_block = plan_.block_twiddles.data() + block * rows;
    for (int64_t bin = 1; bin < rows; ++bin) {
      Points<T> twiddle{L::load(by_lane + 2 * bin * width), L::load(by_lane + (2 * bin + 1) * width)};
      if (block > 0) twiddle = turned(twiddle, broadcast(by_block[bin]));
      tile[places[bin]] = turned(tile[places[bin]], twiddle);
    }

    const L* planes = reinterpret_cast<const L*>(tile);
    for (int64_t band = 0; band * width < rows; ++band) {
      const int* sources = places + block_start(band, rows, width);
      L* targets = reinterpret_cast<L*>(middle_ + band * columns + column);
      for (int part = 0; part < 2; ++part) {
        load_columns<T>([&](int i) HWY_ATTR { return reinterpret_cast<const T*>(planes + 2 * sources[i] + part); },
                        [&](int j, L plane) HWY_ATTR { targets[2 * j + part] = plane; });
      }
    }
  }

  HWY_NOINLINE void transform_rows(T* to, int64_t band, bool inverse, T factor, Lookahead& ahead) const {
    const int64_t rows = rows_;
    const int64_t columns = columns_;
    Points<T>* tile = middle_ + band * columns;
    transform_points(plan_.along, tile, ahead);
    const int* places = plan_.along.places.data();
    const int64_t row = block_start(band, rows, width);
    const L scale = L::broadcast(factor);
    for (int64_t bin = 0; bin < columns; ++bin) {
      store_elements(swapped_if<T>(inverse, tile[places[bin]] * scale), to, bin * rows + row);
    }
  }

  const SplitPlan<T>& plan_;
  int64_t rows_;
  int64_t columns_;
  int threads_;
  /// The buffer is [band of rows, column], followed by a tile for each thread.
  Points<T>* middle_;
};

}  // namespace argand::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
