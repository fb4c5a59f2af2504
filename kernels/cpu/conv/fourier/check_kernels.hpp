#pragma once

#include <argand/kernels/conv/tile_noise.hpp>
#include <argand/kernels/cpu/conv/fourier/tile_kernels.hpp>

// These vector loops estimate the rounding noise of overlap-save tiles, and bound each result's own sum of |x||w| from
// below. An untyped pointer leads to real numbers of the arithmetic type. Unless a loop says otherwise, it works on
// whole vectors, so arrays are padded.
namespace argand::kernels::cpu {

using WeightSpread = BasicWeightSpread<double>;

/// Adds up the channels of each point in a box of interleaved complex numbers.
struct ChannelSums {
  const std::byte* data;
  Triple counts;
  /// The distances between the points of `data`, in bytes.
  Triple steps;
  /// How many real numbers a point has. The vector that holds the last one must be readable.
  int64_t numbers;
  /// There is a factor for each of those numbers.
  const void* weights;
  /// The sums of the weighted numbers' magnitudes are added to `sums`, and those of their squares to `energies`.
  void* sums;
  void* energies;
  /// The distances between the points of those two arrays, in numbers.
  Triple pitches;
};

struct TileLevel {
  double sum;
  double energy;
  /// The energy of the loudest point.
  double peak_energy;
};

/// A WeightRow holds the weights of one result channel.
struct WeightRow {
  /// There is a row of `channels` numbers for each tap.
  const void* moduli;
  int64_t channels;
  /// The taps to look at.
  std::span<const int64_t> taps;
  /// These are the reciprocals of the profile: of this row, of each channel and of each tap. Zero stands for one that
  /// is absent.
  double row_scale;
  const void* channel_scales;
  const double* tap_scales;
};

/// Turns the results of ChannelSums into a lower bound for each point, or into -1 where all its terms are zero.
struct WindowBounds {
  const void* sums;
  const void* energies;
  /// A window is the weighted sum of the numbers at these distances. It may read four vectors too far.
  std::span<const int64_t> offsets;
  const double* weights;
  const WeightSpread& spread;
  /// The most that underflow can have taken from a window's energy.
  double lost_energy;
  void* bounds;
  int64_t count;
};

/// Describes one tile's row of spectra.
struct SpectrumLanes {
  const std::byte* data;
  int64_t frequencies;
  int64_t frequency_step;
  int64_t vectors;
  int64_t vector_step;
};

struct CheckKernels {
  void (*sum_channels)(const ChannelSums&);
  TileLevel (*level)(const void* sums, const void* energies, int64_t count);
  /// Sets to[i] = from[i] + from[i + shift].
  void (*add_shifted)(const void* from, int64_t shift, void* to, int64_t count);
  void (*bound_windows)(const WindowBounds&);
  /// Returns the least number in a box of an array, past whose end a vector must be readable.
  double (*least)(const void* numbers, const std::array<Range, 3>& box, const Triple& pitches);

  /// Stores the `modulus_estimate` of each complex element, and gives the sum.
  double (*moduli)(const void* elements, void* moduli, int64_t count);
  /// Sums each row of complex elements, and returns the total of the larger parts of those sums.
  double (*row_sums)(const void* elements, int64_t rows, int64_t count);
  WeightSpread (*spread)(const WeightRow&);
  /// Adds column[i] * row[j] to totals[i][j], for `rows` packed rows of `count` numbers.
  void (*add_outer_product)(const void* column, int64_t rows, const void* row, int64_t count, void* totals);

  /// Stores each lane's mean of |z|^2 over the frequencies, and gives the sum of those.
  double (*energies)(const SpectrumLanes&, void* energies);
  /// Stores between 1 and 2 times each lane's largest modulus.
  void (*peaks)(const SpectrumLanes&, void* peaks);
  /// Adds |re| + |im| of each lane of a matrix to `totals`, whose rows are `pitch` numbers apart.
  void (*add_magnitudes)(const PointMatrix&, int64_t rows, int64_t vectors, void* totals, int64_t pitch);
};

/// Returns the kernels for f32 or f64. Their vectors are as wide as those of `tile_kernels`.
const CheckKernels& check_kernels(DType arithmetic);

/// Calls `visit` with a zero of the C++ type of f32 or f64.
template <class Visit>
decltype(auto) with_arithmetic(DType arithmetic, const Visit& visit) {
  return arithmetic == f64 ? visit(0.0) : visit(0.0F);
}

}  // namespace argand::kernels::cpu
