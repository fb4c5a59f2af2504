#pragma once

#include <complex>
#include <cstdint>
#include <functional>
#include <memory>
#include <typeindex>
#include <vector>

// These are the FFT's plans and twiddle tables. T is float or double, and `width` is the number of lanes in a vector.
namespace argand::kernels::cpu {

using std::int64_t;

/// A butterfly costs the square of its radix, so beyond this Bluestein's method is faster.
inline constexpr int largest_radix = 127;

/// Returns whether no prime factor exceeds the largest radix.
bool is_smooth(int64_t length);

/// Returns the factor of a length that is nearest its root from below, with a preference for whole vectors. Returns 0
/// if the length is not smooth, or if a factor would be shorter than a vector.
int64_t split_of(int64_t length, int64_t width);

/// The plan of a mixed-radix Cooley-Tukey FFT of a smooth length, by decimation in frequency and in place.
template <class T>
struct RadixPlan {
  struct Stage {
    int radix;
    /// The length of the transforms that the stage leaves to do.
    int64_t span;
    /// The twiddle factors are [span, radix - 1].
    std::vector<std::complex<T>> twiddles;
    /// The roots of unity of an odd radix.
    std::vector<std::complex<T>> roots;
  };

  explicit RadixPlan(int64_t points);
  int64_t bytes() const { return length * (sizeof(std::complex<T>) + sizeof(int64_t)); }

  int64_t length;
  std::vector<Stage> stages;
  /// These give the digit-reversed positions of bins k and -k. Both tables go on with bin 0 for a vector's length.
  std::vector<int> places;
  std::vector<int> mirrored_places;
};

/// The plan of a four-step FFT, which sees one signal as a matrix. It transforms down the columns, multiplies by
/// twiddle factors, and transforms along the rows.
template <class T>
struct SplitPlan {
  SplitPlan(int64_t points, int64_t width);
  int64_t bytes() const;

  RadixPlan<T> down;
  RadixPlan<T> along;
  // The twiddle of a bin and a column is the product of two, since a table of them all would be as long as the signal.
  // The first table is [bin, real or imaginary, lane], and the second is [vector of columns, bin].
  std::vector<T> lane_twiddles;
  std::vector<std::complex<T>> block_twiddles;
};

/// Vectors cover a row of `length` from these columns on. The last overlaps the one before it rather than overhang.
constexpr int64_t block_start(int64_t block, int64_t length, int64_t width) {
  return (block + 1) * width <= length ? block * width : length - width;
}

/// The plan of Bluestein's algorithm, which transforms any length as a cyclic convolution with a chirp.
template <class T>
struct ChirpPlan {
  using Transform = void (*)(const SplitPlan<T>&, std::complex<T>*);

  ChirpPlan(int64_t points, int64_t width, Transform transform);
  int64_t bytes() const { return split.bytes() + (chirp.size() + response.size()) * sizeof(std::complex<T>); }

  SplitPlan<T> split;
  /// The chirp is e^(-pi i j^2 / points), followed by zeros up to a whole vector.
  std::vector<std::complex<T>> chirp;
  /// The spectrum of the chirp's conjugate, divided by its length.
  std::vector<std::complex<T>> response;
};

/// The plan of the step that joins the spectra of a real signal's even and odd samples.
template <class T>
struct RealPlan {
  RealPlan(int64_t length, int64_t count);
  int64_t bytes() const { return twiddles.size() * sizeof(std::complex<T>); }

  /// Holds -i e^(-2 pi i k / length) for each k below the count.
  std::vector<std::complex<T>> twiddles;
};

struct CachedPlan {
  std::shared_ptr<const void> plan;
  int64_t bytes;
};

CachedPlan find_or_make_plan(std::type_index type, int64_t length, int64_t variant,
                             const std::function<CachedPlan()>& make);

/// Returns Plan(length, rest...) from a bounded cache that all threads share. `variant` tells plans of one length
/// apart.
template <class Plan, class... Rest>
std::shared_ptr<const Plan> cached_plan(int64_t length, int64_t variant, Rest... rest) {
  const auto make = [&] {
    auto plan = std::make_shared<const Plan>(length, rest...);
    return CachedPlan{plan, plan->bytes()};
  };
  return std::static_pointer_cast<const Plan>(find_or_make_plan(typeid(Plan), length, variant, std::cref(make)).plan);
}

}  // namespace argand::kernels::cpu
