#pragma once

#include <argand/argand.hpp>
#include <argand/tests/conformance/array.hpp>

#include <cstdint>
#include <functional>
#include <random>
#include <string>
#include <vector>

// One row for each operation. runner.cpp crosses its samples with dtypes, implementations, SIMD targets and layouts.
namespace argand::conformance {

using Tensors = std::vector<Tensor>;

enum class Values : std::uint8_t {
  /// Complex or real with the dtype under test. Moduli lie in [0.25, 0.5] or [1, 2], and no part is near 0, so that
  /// no singularity or threshold is near.
  any,
  /// The same, but positive if real.
  positive,
  /// Always real, in [low, high].
  real,
  /// i64 in [low, high).
  integer,
  mask,
};

/// How far below the usual size an element is drawn: 0 not at all, 1 by the whole range, and infinity to zero. The
/// range is 140 dB, or 60 dB in f16.
using Fading = std::function<double(const Index&)>;

class Dice;

struct Input {
  Index shape;
  Values values = Values::any;
  double low = 0;
  double high = 0;
  Fading fading{};
  /// Draws values that have a structure, such as a well-conditioned matrix. They are rounded, and never moved to the
  /// axes or to zero.
  std::function<Array(const Index& shape, bool is_complex, Dice& dice)> draw{};
};

inline bool follows_dtype(const Input& input) {
  return input.values == Values::any || input.values == Values::positive;
}

struct Sample {
  std::string label;
  std::vector<Input> inputs;
  std::function<Tensor(const Tensors&)> call;
  std::function<Array(const Arrays&)> reference;
  /// Of the Fourier transforms that an element passes through, for what cufft_error.hpp allows on a GPU.
  Index fft_lengths{};
  /// The cotangent's. A sample that has one is held to the promise of `Accuracy::checked` in every implementation: 32
  /// epsilons, since even a direct sum rounds each quiet term at the size of a loud one.
  Fading fading{};
  /// For `Accuracy::conditioned`: a bound on how much the problem magnifies a relative change of its inputs.
  double condition = 1;
};

/// Larger samples are there for the edges of tiles and tasks, and fading ones for their values.
inline bool is_small(const Sample& sample) {
  return !sample.fading &&
         std::ranges::all_of(sample.inputs, [](const Input& input) { return count_of(input.shape) < 3000; });
}

/// What is allowed beyond the rounding of the result.
enum class Accuracy : std::uint8_t {
  /// Elements are only moved or chosen, so values are exact. Gradients are as for `sums`.
  exact,
  /// Linear in each input, with positive coefficients: 4 accumulator epsilons times that element's sum of |a||b|.
  /// Where a norm-wise implementation ran, times the largest such sum in the result. A checked one must also stay
  /// within 32 times the element's own.
  sums,
  /// 8 accumulator epsilons times the element's modulus plus 1, the size of the inputs.
  smooth,
  /// Linear, and norm-wise: 4 accumulator epsilons times the largest modulus of the result. A GPU has cuFFT's
  /// allowance on top of the 4.
  transform,
  /// The same for a smooth function of a transform, with twice as many.
  smooth_transform,
  /// Backward stable: 8 accumulator epsilons times the sample's `condition`, times the largest modulus of the result
  /// plus 1.
  conditioned,
};

inline bool is_norm_wise(Accuracy accuracy) {
  return accuracy == Accuracy::transform || accuracy == Accuracy::smooth_transform;
}

enum class Domain : std::uint8_t { any, real_only, complex_only };

/// The result's dtype, given the promoted dtype of the inputs.
enum class Result : std::uint8_t { same, real, complex, loss, boolean, index };

struct BadCall {
  std::function<void()> call;
  /// What the message says, besides the operation's name.
  std::vector<std::string> phrases;
};

struct Row {
  std::string name;
  Accuracy accuracy;
  std::vector<Sample> samples;
  std::vector<BadCall> bad_calls{};
  Result result = Result::same;
  /// The dtypes outside it must be refused with a TypeError.
  Domain domain = Domain::any;
  /// The result takes only its dtype and device from the inputs, and has no gradient.
  bool constant = false;
  /// It picks among complex values by their modulus. Zeros then tie, and the value has a kink there that differences
  /// cannot show, since it is straight along every line.
  bool picks_by_modulus = false;
  /// The host reads the inputs' values, as for a shape that depends on them, so a trace does not hold for others.
  bool reads_values = false;
};

inline bool refuses(const Row& row, DType dtype) {
  return row.domain == (is_complex(dtype) ? Domain::real_only : Domain::complex_only);
}
inline bool has_gradient(const Row& row) {
  return !row.constant && row.result != Result::boolean && row.result != Result::index;
}

using Rows = std::vector<Row>;

Rows pointwise_rows();
Rows activation_rows();
Rows reduction_rows();
Rows shape_rows();
Rows index_rows();
Rows matmul_rows();
Rows conv_rows();
Rows pool_rows();
Rows norm_rows();
Rows resampling_rows();
Rows sequence_rows();
Rows loss_rows();
Rows fft_rows();
Rows spectrogram_rows();
Rows spectral_conv_rows();
Rows arrange_rows();
Rows elementary_rows();
Rows statistics_rows();
Rows matrices_rows();
Rows linalg_rows();
Rows signal_rows();

/// Seeded choices for random geometry, the same with every standard library.
class Dice {
 public:
  explicit Dice(std::uint64_t seed) : engine_(seed) {}

  /// Both ends included.
  int64_t between(int64_t low, int64_t high) { return low + static_cast<int64_t>(engine_() % (high - low + 1)); }
  bool one_in(int64_t count) { return between(1, count) == 1; }
  double uniform(double low, double high) {
    return low + (high - low) * static_cast<double>(engine_() >> 11) * 0x1p-53;
  }

 private:
  std::mt19937_64 engine_;
};

inline std::string text(const Index& values) { return to_string(Shape(values)); }

}  // namespace argand::conformance
