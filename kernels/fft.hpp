#pragma once

#include <argand/core/precision.hpp>
#include <argand/core/view.hpp>

namespace argand::kernels {

using detail::View;

/// A batch of discrete Fourier transforms along the last dimension:
///   output[..., k] = scale x the sum over j of input[..., j] e^(-2 pi i j k / length), or with +i if `inverse`.
///
/// The two views have any floating dtypes and strides, and the same sizes but for the last, which is at most `length`:
/// a short input is padded with zeros, and a short output is cut. At most one is real; a real output takes the real
/// part. Sums are formed in 32 bits or more. Swapping the two views and the direction gives the adjoint.
struct FftProblem {
  View input{};
  View output{};
  int64_t length = 0;
  bool inverse = false;
  double scale = 1;
  /// Whether the spectrum is the first half of a real signal's, so that its bins count twice, except 0 and length / 2.
  bool mirrored = false;
  /// An optional real window multiplies the input of a forward transform, or the output of an inverse one.
  View window{};

  int64_t inputs() const { return input.shape.back(); }
  int64_t outputs() const { return output.shape.back(); }
  int64_t signals() const { return output.count() / outputs(); }
  bool real_input() const { return !is_complex(input.dtype); }
  bool real_output() const { return !is_complex(output.dtype); }
  /// Returns the precision of the arithmetic, f32 or f64.
  DType precision() const { return real_dtype(detail::widened(promote_types(input.dtype, output.dtype))); }

  /// Returns whether the transform is between a real signal and the first half of its spectrum, which halves the work.
  bool is_one_sided() const {
    return inverse ? real_output() && inputs() <= length / 2 + 1 : real_input() && outputs() <= length / 2 + 1;
  }

  /// The factors that remain to be applied around a plain, unscaled transform.
  struct Factors {
    double all;
    /// A further factor for bins 0 and length / 2 (DC and Nyquist) of a real signal's spectrum.
    double edges;
  };
  /// `mirrors` says whether the plain transform already counts the other bins twice, as a real inverse does.
  Factors factors(bool mirrors) const {
    const double twice = (mirrored ? 2.0 : 1.0) / (mirrors ? 2.0 : 1.0);
    return {scale * twice, 1 / twice};
  }

  FftProblem adjoint(const View& cotangent, const View& gradient) const {
    return {cotangent, gradient, length, !inverse, scale, mirrored, window};
  }
};

void fft(const FftProblem& problem);

}  // namespace argand::kernels
