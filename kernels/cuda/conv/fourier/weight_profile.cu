// These kernels measure a weight for the accuracy check of overlap-save, in three launches: the means of each result
// channel's weights, the factors that all those channels share, and how far the weights stray from that profile.
#include <argand/core/allocator.hpp>
#include <argand/kernels/cuda/conv/fourier/tile_points.cuh>
#include <argand/kernels/cuda/support/block_fold.cuh>

namespace argand::kernels::cuda {
namespace {

/// One block fits this many factors.
constexpr int factors_per_block = 16;

template <class T>
struct FilterSummary {
  /// The reciprocal of the gain: 0 for a filter of zeros, and NaN if it cannot be formed.
  T scale;
  T skew;
  int phases_agree;
};

/// A *filter* is the weights of one result channel.
template <class T>
struct Profiling {
  WeightProfile<T> profile;
  /// The number of taps that lie inside the weight.
  int taps;
  /// The moduli are [filter, tap, channel].
  T* moduli;
  /// Holds each filter's sums of moduli, in the order of the factors.
  T* marginals;
  FilterSummary<T>* summaries;
};

template <class T, int Count>
struct ProfileSums {
  ARGAND_LANE ProfileSums operator+(ProfileSums other) const {
#pragma unroll
    for (int i = 0; i < Count; ++i) other.of[i] += of[i];
    return other;
  }

  T of[Count];
};

template <class T>
ARGAND_KERNEL filter_means_kernel(const __grid_constant__ Profiling<T> job) {
  const TileOperand& weight = job.profile.weight;
  const int taps = job.profile.taps();
  void* scratch = shared_array<T>();
  for (auto filter = static_cast<int>(blockIdx.x); filter < job.profile.groups * weight.samples; filter += gridDim.x) {
    const Corner corner = corner_of(weight, filter / weight.samples, filter % weight.samples);
    T* moduli = job.moduli + filter * taps * weight.channels;
    T* marginals = job.marginals + filter * job.profile.factor_pitch();
    T total = 0;
    T tap_sums = 0;
    Complex<T> parts{};
    sum_columns<ProfileSums<T, 3>>(
        taps, weight.channels, scratch,
        [&](int tap, int channel) {
          int phase = tap;
          const Point point = peel_point(weight, phase);
          const Complex<T> z =
              element_at<T>(address_of(weight, in_channel(weight, in_phase(weight, corner, phase), channel), point));
          const T modulus = modulus_estimate(z);
          moduli[tap * weight.channels + channel] = modulus;
          parts = {parts.re + abs(z.re), parts.im + abs(z.im)};
          return ProfileSums<T, 3>{{modulus, z.re, z.im}};
        },
        [&](int tap, const ProfileSums<T, 3>& sums) {
          marginals[weight.channels + tap] = sums.of[0];
          total += sums.of[0];
          tap_sums += greater(abs(sums.of[1]), abs(sums.of[2]));
        });
    sum_columns<T>(
        weight.channels, taps, scratch, [&](int channel, int tap) { return moduli[tap * weight.channels + channel]; },
        [&](int channel, T sum) { marginals[channel] = sum; });
    const ProfileSums<T, 4> all =
        fold_block(ProfileSums<T, 4>{{total, tap_sums, parts.re, parts.im}}, thread_number(), 1, scratch);
    if (thread_number() > 0) continue;
    const T gain = all.of[0] / static_cast<T>(job.taps * weight.channels);
    const T size = all.of[2] + all.of[3];
    const bool usable = is_finite(size) && gain >= std::numeric_limits<T>::min();
    job.profile.gains[filter] = gain;
    job.summaries[filter] = {size == 0 ? 0 : (usable ? 1 / gain : std::numeric_limits<T>::quiet_NaN()),
                             abs(all.of[2] - all.of[3]) / size, phases_agree(all.of[1], all.of[0])};
  }
}

template <class T>
ARGAND_KERNEL weight_factors_kernel(const __grid_constant__ Profiling<T> job) {
  const WeightProfile<T>& profile = job.profile;
  const int filters = profile.weight.samples;
  const int pitch = profile.factor_pitch();
  const int blocks = (pitch + factors_per_block - 1) / factors_per_block;
  for (auto block = static_cast<int>(blockIdx.x); block < profile.groups * blocks; block += gridDim.x) {
    const int group = block / blocks;
    const int first = block % blocks * factors_per_block;
    sum_columns<ProfileSums<T, 2>>(
        pitch - first < factors_per_block ? pitch - first : factors_per_block, filters, shared_array<T>(),
        [&](int column, int row) {
          const int filter = group * filters + row;
          const T scale = job.summaries[filter].scale;
          return ProfileSums<T, 2>{{job.marginals[filter * pitch + first + column] * scale, scale == 0 ? T(0) : T(1)}};
        },
        [&](int column, const ProfileSums<T, 2>& sums) {
          const int terms = first + column < profile.weight.channels ? job.taps : profile.weight.channels;
          profile.factors[group * pitch + first + column] =
              sums.of[1] == 0 ? 0 : sums.of[0] / (sums.of[1] * static_cast<T>(terms));
        });
    for (int phase = thread_number(); first == 0 && phase < profile.result_phases(); phase += block_threads) {
      profile.phase_stats[group * profile.result_phases() + phase] = {{{}, T(weight_level<0>), 0, 0, false}, 0};
    }
  }
}

template <class T>
struct PartialSpread {
  ARGAND_LANE PartialSpread operator+(const PartialSpread& other) const {
    return {shortfalls + other.shortfalls, other.least < least ? other.least : least,
            worse(channel_energy, other.channel_energy)};
  }

  ProfileSums<T, level_count> shortfalls;
  T least;
  T channel_energy;
};

// Numbers that are not negative are ordered like their bits, with NaN above all. The results of these do not depend on
// the order of the calls.

template <class T>
using BitsOf = std::conditional_t<std::is_same_v<T, float>, unsigned, unsigned long long>;

template <class T>
ARGAND_LANE BitsOf<T> bits_of(T number) {
  BitsOf<T> bits;
  memcpy(&bits, &number, sizeof(T));
  return bits;
}
template <class T>
ARGAND_LANE void raise_to(T& target, T number) {
  atomicMax(reinterpret_cast<BitsOf<T>*>(&target), bits_of(number));
}
template <class T>
ARGAND_LANE void lower_to(T& target, T number) {
  atomicMin(reinterpret_cast<BitsOf<T>*>(&target), bits_of(number));
}

template <class T>
ARGAND_KERNEL weight_spread_kernel(const __grid_constant__ Profiling<T> job) {
  const WeightProfile<T>& profile = job.profile;
  const int channels = profile.weight.channels;
  const int points = profile.weight.points();
  const int result_phases = profile.result_phases();
  const int signal_phases = profile.weight.phases() / result_phases;
  const int blocks = profile.groups * profile.weight.samples * result_phases;
  void* scratch = shared_array<T>();
  for (auto block = static_cast<int>(blockIdx.x); block < blocks; block += gridDim.x) {
    const int filter = block / result_phases;
    const int group = filter / profile.weight.samples;
    const FilterSummary<T> summary = job.summaries[filter];
    if (summary.scale == 0) continue;  // such a channel's spectra are zero, and add no noise
    const T* factors = profile.factors + group * profile.factor_pitch();
    PartialSpread<T> spread{{}, T(weight_level<0>), 0};
    for (int phase = 0; phase < signal_phases; ++phase) {
      const int first_tap = (phase + block % result_phases) * points;
      const T* moduli = job.moduli + (filter * profile.taps() + first_tap) * channels;
      sum_columns<T>(
          channels, points, scratch,
          [&](int channel, int tap) {
            const T tap_factor = factors[channels + first_tap + tap];
            // A channel or a tap that is absent adds nothing to a window, so its weights cannot fall short.
            if (factors[channel] == 0 || tap_factor == 0) return T(0);
            const T size = moduli[tap * channels + channel] * summary.scale / factors[channel];
            const T relative = size / tap_factor;
            add_shortfalls(relative, spread.shortfalls.of);
            if (relative < spread.least) spread.least = relative;
            return size * size;
          },
          [&](int /*channel*/, T energy) { spread.channel_energy = worse(spread.channel_energy, energy); });
    }
    spread = fold_block(spread, thread_number(), 1, scratch);
    if (thread_number() > 0) continue;
    WeightStats<T>& stats = profile.phase_stats[group * result_phases + block % result_phases];
#pragma unroll
    for (int k = 0; k < level_count; ++k) raise_to(stats.spread.shortfalls[k], spread.shortfalls.of[k]);
    lower_to(stats.spread.least, spread.least);
    raise_to(stats.spread.channel_energy, spread.channel_energy);
    raise_to(stats.skew, summary.skew);
    if (summary.phases_agree != 0 || moduli_agree(spread.shortfalls.of[0], signal_phases * points * channels)) {
      *static_cast<volatile bool*>(&stats.spread.alike) = true;
    }
  }
}

}  // namespace

template <class T>
void measure_weight(Device device, const WeightProfile<T>& profile) {
  const TileOperand& weight = profile.weight;
  const int64_t filters = int64_t{profile.groups} * weight.samples;
  const detail::Buffer moduli(filters * profile.taps() * weight.channels * int64_t{sizeof(T)}, device);
  const detail::Buffer marginals(filters * profile.factor_pitch() * int64_t{sizeof(T)}, device);
  const detail::Buffer summaries(filters * int64_t{sizeof(FilterSummary<T>)}, device);
  const int64_t taps = weight.axes[0].lattice.size * weight.axes[1].lattice.size * weight.axes[2].lattice.size;
  const Profiling<T> job{profile, static_cast<int>(taps), moduli.data<T>(), marginals.data<T>(),
                         summaries.data<FilterSummary<T>>()};
  constexpr std::size_t shared_bytes = block_threads * sizeof(PartialSpread<T>);
  launch_blocks(device, filter_means_kernel<T>, job, filters, shared_bytes);
  launch_blocks(device, weight_factors_kernel<T>, job,
                profile.groups * detail::ceil_div(profile.factor_pitch(), factors_per_block), shared_bytes);
  launch_blocks(device, weight_spread_kernel<T>, job, filters * profile.result_phases(), shared_bytes);
}

template void measure_weight(Device, const WeightProfile<float>&);
template void measure_weight(Device, const WeightProfile<double>&);

}  // namespace argand::kernels::cuda
