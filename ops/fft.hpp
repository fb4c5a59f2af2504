#pragma once

#include <argand/tensor/tensor.hpp>

#include <cstdint>
#include <optional>

// These are discrete Fourier transforms of any length, in O(n log n) time. They are computed in 32 bits or more and
// rounded once to the input's precision; integers give 32 bits. The result keeps the input's memory order.
namespace argand {

/// Names the direction of the transform that is divided by the length n. With `ortho`, both are divided by sqrt(n).
enum class FftNorm : std::uint8_t { backward, ortho, forward };

struct FftOptions {
  detail::ByName by_name{};
  /// The signal's length, to which the input is cut or padded with zeros. The default is the input's length, or
  /// 2 (bins - 1) for `irfft`.
  detail::OptionalInteger n{};
  int64_t dim = -1;
  FftNorm norm = FftNorm::backward;
};

/// Computes the transform along one dimension.
Tensor fft(const Tensor& x, const FftOptions& options = {});
/// Computes the inverse transform along one dimension.
Tensor ifft(const Tensor& x, const FftOptions& options = {});
/// Computes the first n / 2 + 1 bins of a real signal's transform.
Tensor rfft(const Tensor& x, const FftOptions& options = {});
/// Undoes `rfft`: returns the real signal that has these first bins. The imaginary parts of bins 0 and n / 2 are
/// ignored.
Tensor irfft(const Tensor& x, const FftOptions& options = {});

struct FftnOptions {
  detail::ByName by_name{};
  /// The signal's length along each transformed dimension, like `FftOptions::n`. An entry of -1 takes the default.
  Dims s{};
  /// The dimensions to transform. `fft2` and its kin default to the last two. The others default to as many of the last
  /// dimensions as `s` has entries, or to all if `s` is empty.
  Dims dim{};
  FftNorm norm = FftNorm::backward;
};

// These transform several dimensions. The real transforms halve the dimension that is named last.
Tensor fftn(const Tensor& x, const FftnOptions& options = {});
Tensor ifftn(const Tensor& x, const FftnOptions& options = {});
Tensor rfftn(const Tensor& x, const FftnOptions& options = {});
Tensor irfftn(const Tensor& x, const FftnOptions& options = {});
Tensor fft2(const Tensor& x, const FftnOptions& options = {});
Tensor ifft2(const Tensor& x, const FftnOptions& options = {});
Tensor rfft2(const Tensor& x, const FftnOptions& options = {});
Tensor irfft2(const Tensor& x, const FftnOptions& options = {});

/// Rolls each of `dims`, or every dimension, so that bin 0 moves to the middle.
Tensor fftshift(const Tensor& x, const Dims& dims = {});
/// Undoes `fftshift`.
Tensor ifftshift(const Tensor& x, const Dims& dims = {});

}  // namespace argand
