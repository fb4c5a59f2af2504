#pragma once

#include <argand/core/dtype.hpp>
#include <argand/kernels/cpu/support/prefetcher.hpp>

#include <array>
#include <cstddef>

// These are the innermost loops of the direct and the depthwise convolution. Both find their terms through tables, so
// strides, dilations, padding and the number of axes never reach them. Unless stated otherwise, data is of the
// arithmetic type and steps count real numbers.
namespace argand::kernels::cpu {

/// Planes are evenly spaced arrays of real numbers.
struct Planes {
  std::byte* data;
  int64_t step;

  template <class T>
  T* plane(int64_t index) const {
    return reinterpret_cast<T*>(data) + index * step;
  }
};

/// A Sheet is lines x positions x channels of a tensor, with steps in bytes. Each part of each channel corresponds to
/// one plane.
struct Sheet {
  std::byte* data;
  DType dtype;
  std::array<int64_t, 3> sizes;
  std::array<int64_t, 3> steps;
};

/// Describes the products weights[row][k] * signal[offsets[k] + p] that belong to results[row][p], with neighbouring p
/// in the lanes. A kernel goes through the `vectors` whole vectors that begin at `starts`.
struct PlaneProducts {
  const std::byte* signal;
  const int64_t* offsets;
  int64_t depth;
  const int64_t* starts;
  int64_t vectors;
  std::byte* weights;
  int64_t rows;
  Planes results;
  Upcoming upcoming;
};

/// Says how results are written. Streaming stores bypass the caches, and need every vector to be a whole cache line.
enum class Storage : std::uint8_t { cached, streamed, f16, bf16 };

/// Describes results[row][i] = addends[row][i] + the sum over k of signal[row, k][i] * factors[k][i], with neighbouring
/// i in the lanes.
struct ChannelProducts {
  /// signal[row, k] is entry row_offsets[row] + depth_offsets[k] of this table.
  const std::byte* const* signal = nullptr;
  const int64_t* row_offsets = nullptr;
  const int64_t* depth_offsets = nullptr;
  int64_t rows = 0;
  int64_t depth = 0;
  /// The number of real numbers in a row, which must fill at least one vector.
  int64_t width = 0;
  Planes factors{};
  /// The addends are never the results' own memory.
  Planes addends{};
  Planes results{};
  /// Whether pairs of numbers multiply as complex ones.
  bool complex = false;
  bool conjugate_signal = false;
  bool conjugate_factors = false;
  Storage storage = Storage::cached;
  Upcoming upcoming{};
};

struct DirectKernels {
  int64_t lanes;

  /// These copy a sheet to planes and back. In the planes, lines start `pitch` numbers apart.
  void (*split)(const Sheet& from, const Planes& to, int64_t pitch);
  void (*merge)(const Sheet& to, const Planes& from, int64_t pitch);
  /// Sets the results to the sums over k, plus one number of `bias` for each row.
  void (*correlate)(const PlaneProducts& products, const Planes& bias);
  /// Takes the results for cotangents, and adds the sums over p to the weights.
  void (*add_weight_gradient)(const PlaneProducts& products);

  /// This is null for an instruction set with a single lane.
  void (*multiply_channels)(const ChannelProducts& products);
  void (*add)(void* sums, const void* terms, int64_t count);
};

/// Returns the kernels for f32 or f64.
const DirectKernels& direct_kernels(DType arithmetic);

}  // namespace argand::kernels::cpu
