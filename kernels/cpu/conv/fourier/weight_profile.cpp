#include <argand/kernels/cpu/conv/fourier/weight_profile.hpp>
#include <argand/kernels/cpu/support/shared_work.hpp>
#include <argand/kernels/cpu/support/walk.hpp>

#include <cmath>
#include <cstring>
#include <numeric>

namespace argand::kernels::cpu {
namespace {

using detail::Buffer;
using detail::RecycledVector;

double reciprocal(double mean) { return mean == 0 ? 0 : 1 / mean; }

/// Scales the sums to a mean of 1, unless all are zero.
void normalise(std::span<double> sums) {
  const double scale = reciprocal(std::accumulate(sums.begin(), sums.end(), 0.0) / static_cast<double>(sums.size()));
  for (double& sum : sums) sum *= scale;
}

/// Returns the larger, or NaN if either is.
double worse(double a, double b) { return a < b || std::isnan(b) ? b : a; }

/// Returns the spread of the union of two sets of taps.
WeightSpread joined(WeightSpread a, const WeightSpread& b) {
  for (std::size_t k = 0; k < weight_levels.size(); ++k) a.shortfalls[k] += b.shortfalls[k];
  return {a.shortfalls, std::min(a.least, b.least), worse(a.channel_energy, b.channel_energy), a.energy + b.energy,
          a.alike || b.alike};
}

/// Returns a spread that holds for both of two channels.
WeightSpread worse(WeightSpread a, const WeightSpread& b) {
  for (std::size_t k = 0; k < weight_levels.size(); ++k) a.shortfalls[k] = worse(a.shortfalls[k], b.shortfalls[k]);
  return {a.shortfalls, std::min(a.least, b.least), worse(a.channel_energy, b.channel_energy),
          worse(a.energy, b.energy), a.alike || b.alike};
}

constexpr WeightSpread no_spread{.shortfalls = {}, .least = weight_levels.front(), .channel_energy = 0, .energy = 0};

}  // namespace

/// Computes the profile of one group after another. A *row* is the weights of a result channel, as taps x channels.
template <class T>
class WeightProfile::Builder {
 public:
  Builder(const WeightProfile& profile, int threads)
      : profile_(profile),
        window_(profile.window),
        kernels_(check_kernels(profile.arithmetic_)),
        threads_(threads),
        rows_(profile.tiling_.other.channels),
        taps_(std::ssize(window_.taps)),
        channels_(profile.tiling_.signal.channels),
        pitch_(detail::round_up(channels_, tile_kernels(profile.arithmetic_).lanes)),
        result_phases_(profile.tiling_.other.phases()),
        moduli_((rows_ + 1) * taps_ * pitch_ * static_cast<int64_t>(sizeof(T))),
        in_phase_(rows_),
        channel_sums_(channels_),
        channel_scales_(pitch_),
        tap_scales_(taps_),
        spreads_(rows_ * result_phases_) {
    const ConvProblem& problem = profile.problem_;
    const View grouped = problem.weight.split(0, problem.groups);
    weight_ =
        Matrix(problem.computed == ConvOperand::input ? grouped.transpose(1, 2) : grouped, {0, 1}, {3, 4, 5}, {2});
  }

  void build(int64_t group, std::byte* memory) {
    auto* gains = reinterpret_cast<double*>(memory + profile_.gains_start_);
    read_moduli(group, gains);
    fit_factors(gains, reinterpret_cast<T*>(memory), reinterpret_cast<double*>(memory + profile_.segments_start_));
    measure_spreads(gains, reinterpret_cast<WeightSpread*>(memory + profile_.spreads_start_));
  }

 private:
  T* row(int64_t index) const { return moduli_.data<T>() + index * taps_ * pitch_; }

  void read_moduli(int64_t group, double* gains) {
    const DType dtype = complex_dtype(profile_.arithmetic_);
    const int64_t bytes = taps_ * pitch_ * element_size(dtype);
    share_pieces({0, rows_}, 1, threads_, bytes, [&](Range rows, std::byte* buffer) {
      std::memset(buffer, 0, bytes);
      for (int64_t i = rows.begin; i < rows.end; ++i) {
        weight_.read(group * rows_ + i, {0, taps_}, {0, channels_}, packed(buffer, dtype, pitch_));
        const double total = kernels_.moduli(buffer, row(i), taps_ * pitch_);
        gains[i] = total / static_cast<double>(taps_ * channels_);
        in_phase_[i] = phases_agree(kernels_.row_sums(buffer, taps_, pitch_), total);
      }
    });
  }

  void fit_factors(const double* gains, T* channel_factors, double* segment_factors) {
    // The row after the last takes the sum of all, each divided by its gain.
    T* totals = row(rows_);
    parallel_ranges(taps_ * pitch_, 4 * widest_vector, threads_, [&](Range part) {
      std::fill_n(totals + part.begin, part.size(), T(0));
      for (int64_t i = 0; i < rows_; ++i) {
        const auto scale = static_cast<T>(reciprocal(gains[i]));
        kernels_.add_outer_product(&scale, 1, row(i) + part.begin, part.size(), totals + part.begin);
      }
    });
    const std::span segments(segment_factors, window_.segments.size());
    std::ranges::fill(segments, 0);
    std::ranges::fill(channel_sums_, 0);
    for (int64_t tap = 0; tap < taps_; ++tap) {
      double sum = 0;
      for (int64_t c = 0; c < channels_; ++c) {
        sum += totals[tap * pitch_ + c];
        channel_sums_[c] += totals[tap * pitch_ + c];
      }
      tap_scales_[tap] = sum;
    }
    normalise(tap_scales_);
    normalise(channel_sums_);
    for (int64_t tap = 0; tap < taps_; ++tap) {
      const int64_t segment = window_.segment_of[tap];
      segments[segment] += tap_scales_[tap] / static_cast<double>(int64_t{1} << window_.segments[segment].level);
    }
    for (int64_t tap = 0; tap < taps_; ++tap) tap_scales_[tap] = reciprocal(segments[window_.segment_of[tap]]);
    std::fill_n(channel_factors, profile_.segments_start_ / sizeof(T), T(0));
    for (int64_t c = 0; c < channels_; ++c) {
      channel_factors[2 * c] = channel_factors[2 * c + 1] = static_cast<T>(channel_sums_[c]);
      channel_scales_[c] = static_cast<T>(reciprocal(channel_factors[2 * c]));
    }
  }

  void measure_spreads(const double* gains, WeightSpread* worst) {
    std::ranges::fill(spreads_, no_spread);
    parallel_for(rows_, threads_, [&](int64_t i) {
      if (gains[i] == 0) return;  // such a channel's spectra are zero, and add no noise
      for (int64_t phase = 0; phase < window_.phases; ++phase) {
        const Range taps = window_.phase_taps[phase];
        WeightSpread& spread = spreads_[i * result_phases_ + phase % result_phases_];
        WeightSpread own = kernels_.spread({row(i), pitch_, std::span(window_.taps).subspan(taps.begin, taps.size()),
                                            1 / gains[i], channel_scales_.data(), tap_scales_.data()});
        own.alike = in_phase_[i] != 0 || moduli_agree(own.shortfalls.front(), taps.size() * channels_);
        spread = joined(spread, own);
      }
    });
    std::fill_n(worst, result_phases_, no_spread);
    for (int64_t i = 0; i < std::ssize(spreads_); ++i) {
      worst[i % result_phases_] = worse(worst[i % result_phases_], spreads_[i]);
    }
  }

  const WeightProfile& profile_;
  const TileWindow& window_;
  const CheckKernels& kernels_;
  int threads_;
  int64_t rows_;
  int64_t taps_;
  int64_t channels_;
  /// The number of channels, rounded up to whole vectors.
  int64_t pitch_;
  int64_t result_phases_;
  Matrix weight_;
  Buffer moduli_;
  RecycledVector<char> in_phase_;
  RecycledVector<double> channel_sums_;
  RecycledVector<T> channel_scales_;
  RecycledVector<double> tap_scales_;
  RecycledVector<WeightSpread> spreads_;
};

WeightProfile::WeightProfile(const ConvProblem& problem, const Tiling& tiling, DType arithmetic)
    : window(problem, tiling),
      problem_(problem),
      tiling_(tiling),
      arithmetic_(arithmetic),
      segments_start_((2 * tiling.signal.channels + widest_vector) * element_size(arithmetic)),
      gains_start_(segments_start_ + std::ssize(window.segments) * element_size(f64)),
      spreads_start_(gains_start_ + tiling.other.channels * element_size(f64)),
      group_bytes_(spreads_start_ + tiling.other.phases() * static_cast<int64_t>(sizeof(WeightSpread))) {}

void WeightProfile::compute(std::byte* memory) const {
  constexpr double cycles_per_element = 2;
  const int threads = threads_for(cycles_per_element * static_cast<double>(problem_.weight.count()));
  const bool by_groups = problem_.groups >= threads;
  with_arithmetic(arithmetic_, [&]<class T>(T) {
    parallel_ranges(problem_.groups, 1, by_groups ? threads : 1, [&](Range groups) {
      Builder<T> builder(*this, by_groups ? 1 : threads);
      for (int64_t group = groups.begin; group < groups.end; ++group)
        builder.build(group, memory + group * group_bytes_);
    });
  });
}

}  // namespace argand::kernels::cpu
