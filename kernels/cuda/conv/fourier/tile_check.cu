// This kernel lists the results of each overlap-save tile that its rounding noise may have spoilt, in the forward pass
// or the data gradient. A block takes one tile. A window of zeros is listed too, since its results must be exactly the
// bias.
#include <argand/kernels/cuda/conv/fourier/tile_points.cuh>
#include <argand/kernels/cuda/support/block_fold.cuh>

namespace argand::kernels::cuda {
namespace {

template <class T>
struct TileSummary {
  ARGAND_LANE TileSummary operator+(const TileSummary& other) const {
    return {worse(loudest, other.loudest), energy + other.energy, size + other.size, excess + other.excess};
  }

  /// The largest result, in units of its channel's gain.
  T loudest;
  /// The energy of the signal, with its channels' factors.
  T energy;
  /// The signal's sums of |re| + |im| and of |re| - |im|.
  T size;
  T excess;
};

template <class T>
constexpr std::size_t scratch_bytes = block_threads * sizeof(TileSummary<T>);

/// Holds a tile's levels, summed over the chunks, for each phase of the signal; and the factors of the taps.
template <class T>
struct WindowTables {
  ARGAND_LANE explicit WindowTables(const TileCheck<T>& job)
      : phases(job.profile.weight.phases() / job.profile.result_phases()),
        count(phases << job.piece.point_bits()),
        levels(reinterpret_cast<NumberPair<T>*>(shared_array<std::byte>() + scratch_bytes<T>)),
        factors(reinterpret_cast<T*>(levels + count)) {}

  int phases;
  int count;
  NumberPair<T>* levels;
  T* factors;
};

/// Fills the tables, and returns this thread's part of the summary.
template <class T>
ARGAND_LANE TileSummary<T> read_tile(const TileCheck<T>& job, const WindowTables<T>& tables, int row, int group) {
  TileSummary<T> own{};
  const int channels = job.result.channels;
  for (int lane = thread_number(); lane < job.result.lanes(); lane += block_threads) {
    const T peak = job.peaks[row * job.result.lanes() + lane];
    const T gain = job.checked ? job.profile.gains[group * channels + lane % channels] : 0;
    own.loudest = worse(own.loudest, gain > 0 ? peak / gain : peak * 0);
  }
  if (!job.checked) return own;

  const int lanes = tables.phases * job.profile.weight.channels;
  const int plane = job.piece.rows() * lanes;
  for (int lane = thread_number(); lane < lanes; lane += block_threads) {
    own.size += job.measures.totals[plane + row * lanes + lane];
    own.excess += job.measures.totals[2 * plane + row * lanes + lane];
  }
  const auto* levels = reinterpret_cast<const NumberPair<T>*>(job.measures.levels) + row * job.chunks * tables.count;
  for (int i = thread_number(); i < tables.count; i += block_threads) {
    Complex<T> level{};
#pragma unroll 4
    for (int chunk = 0; chunk < job.chunks; ++chunk) level = level + unpacked<T>(levels[chunk * tables.count + i]);
    tables.levels[i] = packed(level);
    own.energy += level.im;
  }
  const T* factors = job.profile.factors + group * job.profile.factor_pitch() + job.profile.weight.channels;
  for (int tap = thread_number(); tap < job.profile.taps(); tap += block_threads) tables.factors[tap] = factors[tap];
  return own;
}

template <class T>
struct Window {
  T sum;
  T energy;
};

template <class T>
ARGAND_LANE Window<T> window_at(const TileCheck<T>& job, const WindowTables<T>& tables, int result_phase,
                                const Point& point) {
  const TileOperand& weight = job.profile.weight;
  const T* factor = tables.factors + result_phase * weight.points();
  Window<T> window{};
  for (int phase = 0; phase < tables.phases; ++phase) {
    for (int z = 0; z < weight.axes[0].points.value; ++z) {
      for (int y = 0; y < weight.axes[1].points.value; ++y) {
        const NumberPair<T>* line =
            tables.levels + (phase << job.piece.point_bits()) + number_in_tile(job.piece, point + Point{{z, y, 0}});
        for (int x = 0; x < weight.axes[2].points.value; ++x, ++factor) {
          const NumberPair<T> level = line[x];
          window = {fma(level.x, *factor, window.sum), fma(level.y, *factor * *factor, window.energy)};
        }
      }
    }
  }
  return window;
}

template <class T>
ARGAND_KERNEL tile_check_kernel(const __grid_constant__ TileCheck<T> job) {
  const WindowTables<T> tables(job);
  int* listed = shared_array<int>();
  const int phases = job.result.phases();
  // The most that underflow takes from the energy of a point. The factors of the taps have a mean of 1, so their
  // squares add up to no more than the square of their number.
  const T lost = static_cast<T>(2 * job.profile.weight.channels) * std::numeric_limits<T>::min();
  const T lost_in_window = lost * static_cast<T>(job.profile.taps()) * static_cast<T>(job.profile.taps());
  for (auto row = static_cast<int>(blockIdx.x); row < job.piece.rows(); row += gridDim.x) {
    int group = row;
    const int tile = job.piece.first_tile + peel(group, job.piece.tiles);
    const TileSummary<T> summary = fold_block(read_tile(job, tables, row, group), thread_number(), 1, listed);
    // Zeros transform without noise.
    if (is_finite(summary.loudest) && summary.size == 0) {
      for (int phase = thread_number(); phase < phases; phase += block_threads)
        job.failed.counts[row * phases + phase] = 0;
      continue;
    }
    const T mean_energy =
        (summary.energy + static_cast<T>(tables.count) * lost) / static_cast<T>(1 << job.piece.point_bits());
    for (int phase = 0; phase < phases; ++phase) {
      if (thread_number() == 0) *listed = 0;
      __syncthreads();
      const WeightStats<T> stats = job.checked ? job.profile.phase_stats[group * phases + phase] : WeightStats<T>{};
      const T needed = worse(job.noise.random_need(stats.spread, mean_energy),
                             job.noise.coherent_need(stats.spread, summary.loudest));
      const bool all_fail = !is_finite(needed) || is_lopsided(summary.excess / summary.size * stats.skew);
      T roots[level_count];
#pragma unroll
      for (int k = 0; k < level_count; ++k) roots[k] = sqrt(stats.spread.shortfalls[k]);
      const Corner corner = in_phase(job.result, corner_of(job.result, group, tile), phase);
      std::uint16_t* list = job.failed.points + (row * phases + phase) * job.result.points();
      for (int index = thread_number(); index < job.result.points(); index += block_threads) {
        const Point point = point_of(job.result, index);
        if (address_of(job.result, corner, point) == nullptr) continue;
        if (!all_fail) {
          const Window<T> window = window_at(job, tables, phase, point);
          const T bound = own_sum_bound(window.sum, sqrt(window.energy + lost_in_window), stats.spread.least, roots);
          if (window.sum > 0 && bound >= needed) continue;
        }
        // The order of the list has no bearing on the direct sums.
        list[atomicAdd(listed, 1)] = static_cast<std::uint16_t>(index);
      }
      __syncthreads();
      if (thread_number() == 0) job.failed.counts[row * phases + phase] = *listed;
    }
  }
}

}  // namespace

template <class T>
void check_tiles(Device device, const TileCheck<T>& check) {
  const WeightProfile<T>& profile = check.profile;
  const int levels = profile.weight.phases() / profile.result_phases() << check.piece.point_bits();
  const std::size_t tables = check.checked ? (2 * levels + profile.taps()) * sizeof(T) : 0;
  launch_blocks(device, tile_check_kernel<T>, check, check.piece.rows(), scratch_bytes<T> + tables);
}

template void check_tiles(Device, const TileCheck<float>&);
template void check_tiles(Device, const TileCheck<double>&);

}  // namespace argand::kernels::cuda
