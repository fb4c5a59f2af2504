// This kernel computes, by direct sums, the points that have failed the accuracy check of overlap-save. All of them may
// have failed, so it is an implicit GEMM in shared memory: some failed points of one tile by some result channels, over
// the taps and the signal's channels.
#include <argand/kernels/cuda/conv/fourier/tile_points.cuh>
#include <argand/kernels/cuda/support/block_fold.cuh>
#include <argand/kernels/long_sums.hpp>

#include <bit>

namespace argand::kernels::cuda {
namespace {

constexpr int thread_points = 4;
constexpr int thread_channels = 2;
constexpr int block_results = block_threads * thread_points * thread_channels;
/// This many terms are in shared memory at once.
constexpr int depth = 8;
/// Each complex term is two additions.
constexpr int terms_per_run = most_additions / 2 / depth * depth;
/// This many threads load one term.
constexpr int loaders = block_threads / depth;

struct Repair : TileRepair {
  TileBias bias;
  /// The base-2 logarithm of the number of channels that a block takes.
  int channel_bits;
  Divisor<int> channel_blocks;
  Divisor<int> point_blocks;
  Divisor<int> result_phases;
  Divisor<int> signal_channels;
  int blocks;
};

/// Two spare places keep the loaders of different terms in different banks.
constexpr int pitch_for(int count) { return count + 2; }

/// A Place is a position in the signal, or the offset from one to another.
struct Place {
  int64_t bytes;
  Point position;
};

/// A Term is a tap of a channel. If the weight does not have it, `weight` is null and both factors are zero, so that a
/// NaN there reaches nothing.
struct Term {
  Place shift;
  /// The weight's address for the first result channel.
  std::byte* weight;
};

template <class T>
struct SharedFactors {
  ARGAND_LANE explicit SharedFactors(int channel_bits)
      : points(block_results >> channel_bits),
        channels(1 << channel_bits),
        values(shared_array<NumberPair<T>>()),
        weights(values + depth * pitch_for(points)),
        windows(reinterpret_cast<Place*>(weights + depth * pitch_for(channels))),
        terms(reinterpret_cast<Term*>(windows + points)) {}

  int points;
  int channels;
  NumberPair<T>* values;
  NumberPair<T>* weights;
  /// Where each point's window starts.
  Place* windows;
  /// The terms of the current run.
  Term* terms;
};

ARGAND_LANE Place place_of(const TileOperand& signal, const Point& start, const Point& point) {
  Place place{};
#pragma unroll
  for (int axis = 0; axis < 3; ++axis) {
    const LatticeAxis& along = signal.axes[axis].lattice;
    place.position.at[axis] = start.at[axis] + point.at[axis] * static_cast<int>(along.point_step);
    place.bytes += place.position.at[axis] * along.byte_step;
  }
  return place;
}

ARGAND_LANE Term term_of(const Repair& job, int group, int result_phase, int index) {
  const int channel = peel(index, job.signal_channels);
  const Point tap = peel_point(job.weight, index);
  const int phase = index;
  if (phase >= job.signal.phases()) return {};
  const Corner filter = in_phase(job.weight, corner_of(job.weight, group, 0), job.reversed ? result_phase : phase);
  Place shift = place_of(job.signal, in_phase(job.signal, {}, phase).position, tap);
  shift.bytes += channel * job.signal.channel_step;
  return {shift, address_of(job.weight, in_channel(job.weight, filter, channel), tap)};
}

/// The rows of a thread's last few points are zero if there are no such points.
template <class T>
ARGAND_LANE void load_terms(const Repair& job, const SharedFactors<T>& shared, std::byte* signal, int points,
                            int first_channel, int first_term) {
  const int k = thread_number() % depth;
  const int loader = thread_number() / depth;
  const Term term = shared.terms[first_term + k];
  if (loader < shared.channels) {
    const int sample = first_channel + loader;
    const bool exists = term.weight != nullptr && sample < job.weight.samples;
    const Complex<T> z = element_at<T>(exists ? term.weight + sample * job.weight.sample_step : nullptr);
    shared.weights[k * pitch_for(shared.channels) + loader] = packed(conjugated_if(job.conjugate_weight, z));
  }
  const int rows = (points + thread_points - 1) & -thread_points;
#pragma unroll 2
  for (int row = loader; row < rows; row += loaders) {
    const Place window = shared.windows[row < points ? row : 0];
    bool inside = term.weight != nullptr && row < points;
#pragma unroll
    for (int axis = 0; axis < 3; ++axis) {
      inside &= is_within(window.position.at[axis] + term.shift.position.at[axis],
                          static_cast<int>(job.signal.axes[axis].lattice.size));
    }
    shared.values[k * pitch_for(shared.points) + row] =
        inside ? as<NumberPair<T>>(signal + (window.bytes + term.shift.bytes)) : NumberPair<T>{};
  }
}

template <class T>
using Sums = Complex<T>[thread_points][thread_channels];

template <class T>
ARGAND_LANE void add_terms(const SharedFactors<T>& shared, int first_row, int column, Sums<T>& sums) {
  const NumberPair<T>* values = shared.values + first_row;
  const NumberPair<T>* weights = shared.weights + column;
#pragma unroll 4
  for (int k = 0; k < depth; ++k, values += pitch_for(shared.points), weights += pitch_for(shared.channels)) {
#pragma unroll
    for (int i = 0; i < thread_points; ++i) {
#pragma unroll
      for (int j = 0; j < thread_channels; ++j) add_term(sums[i][j], unpacked<T>(values[i]), unpacked<T>(weights[j]));
    }
  }
}

template <class T>
ARGAND_KERNEL tile_repair_kernel(const __grid_constant__ Repair job) {
  const SharedFactors<T> shared(job.channel_bits);
  const int column = thread_number() * thread_channels & (shared.channels - 1);
  const int first_row = (thread_number() >> (job.channel_bits - 1)) * thread_points;
  const int terms = job.signal.lanes() * job.weight.points();
  for (auto block = static_cast<int>(blockIdx.x); block < job.blocks; block += gridDim.x) {
    int list = block;
    const int first_channel = peel(list, job.channel_blocks) << job.channel_bits;
    const int first_point = peel(list, job.point_blocks) * shared.points;
    const int left = job.failed.counts[list] - first_point;
    if (left <= 0) continue;
    int group = list;
    const int result_phase = peel(group, job.result_phases);
    const int tile = job.piece.first_tile + peel(group, job.piece.tiles);
    const int points = left < shared.points ? left : shared.points;
    const std::uint16_t* failed = job.failed.points + list * job.result.points() + first_point;
    const Corner signal = corner_of(job.signal, group, tile);
    if (thread_number() < points) {
      shared.windows[thread_number()] =
          place_of(job.signal, signal.position, point_of(job.result, failed[thread_number()]));
    }

    Sums<T> totals{};
    for (int start = 0; start < terms; start += terms_per_run) {
      if (thread_number() < terms_per_run)
        shared.terms[thread_number()] = term_of(job, group, result_phase, start + thread_number());
      __syncthreads();
      Sums<T> sums{};
      for (int first = 0; first < terms_per_run && start + first < terms; first += depth) {
        load_terms(job, shared, signal.base, points, first_channel, first);
        __syncthreads();
        if (first_row < points) add_terms(shared, first_row, column, sums);
        __syncthreads();
      }
#pragma unroll
      for (int i = 0; i < thread_points; ++i) {
#pragma unroll
        for (int j = 0; j < thread_channels; ++j) totals[i][j] = totals[i][j] + sums[i][j];
      }
    }

    const Corner corner = in_phase(job.result, corner_of(job.result, group, tile), result_phase);
#pragma unroll
    for (int j = 0; j < thread_channels; ++j) {
      const int channel = first_channel + column + j;
      if (channel >= job.result.channels || first_row >= points) continue;
      const Complex<T> bias = job.bias.of<T>(group * job.result.channels + channel);
#pragma unroll
      for (int i = 0; i < thread_points; ++i) {
        if (first_row + i >= points) continue;
        const Point point = point_of(job.result, failed[first_row + i]);
        as<NumberPair<T>>(address_of(job.result, in_channel(job.result, corner, channel), point)) =
            packed(totals[i][j] + bias);
      }
    }
  }
}

}  // namespace

template <class T>
void repair_points(Device device, const TileRepair& repair, const View& bias) {
  // A block has at most a point for each thread, and a channel for each loader.
  const auto wanted = std::bit_ceil(static_cast<unsigned>(repair.result.channels));
  const int channels = std::clamp(static_cast<int>(wanted), block_results / block_threads, loaders);
  const int points = block_results / channels;
  const int64_t channel_blocks = detail::ceil_div(repair.result.channels, channels);
  const int64_t point_blocks = detail::ceil_div(repair.result.points(), points);
  const int64_t blocks = channel_blocks * point_blocks * repair.piece.rows() * repair.result.phases();
  const Repair job{repair,
                   TileBias(bias),
                   std::countr_zero(static_cast<unsigned>(channels)),
                   Divisor<int>(channel_blocks),
                   Divisor<int>(point_blocks),
                   Divisor<int>(repair.result.phases()),
                   Divisor<int>(repair.signal.channels),
                   static_cast<int>(blocks)};
  launch_blocks(device, tile_repair_kernel<T>, job, blocks,
                sizeof(NumberPair<T>) * depth * (pitch_for(points) + pitch_for(channels)) + sizeof(Place) * points +
                    sizeof(Term) * terms_per_run);
}

template void repair_points<float>(Device, const TileRepair&, const View&);
template void repair_points<double>(Device, const TileRepair&, const View&);

}  // namespace argand::kernels::cuda
