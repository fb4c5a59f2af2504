#pragma once

#include <argand/tensor/tensor.hpp>

#include <cstdint>
#include <optional>

// Discrete Fourier transforms of any length, in O(n log n). They are computed in 32 bits or more and rounded once to
// the input's precision; integers give 32 bits. The result keeps the input's memory order.
namespace argand {

/// Which direction is divided by the length. With `ortho`, both are divided by its root.
enum class FftNorm : std::uint8_t { backward, ortho, forward };

struct FftOptions {
  detail::ByName by_name{};
  /// The signal's length, to which the input is cut or padded with zeros. By default that of the input; for `irfft`,
  /// 2 (bins - 1).
  detail::OptionalInteger n{};
  int64_t dim = -1;
  FftNorm norm = FftNorm::backward;
};

Tensor fft(const Tensor& x, const FftOptions& options = {});
Tensor ifft(const Tensor& x, const FftOptions& options = {});
/// The first n / 2 + 1 bins of a real signal.
Tensor rfft(const Tensor& x, const FftOptions& options = {});
/// The real signal with these first bins. The imaginary parts of bins 0 and n / 2 are ignored.
Tensor irfft(const Tensor& x, const FftOptions& options = {});

struct FftnOptions {
  detail::ByName by_name{};
  /// As `n`, for each dimension; -1 takes the default.
  Dims s{};
  /// By default the last two for `fft2` and its kin; otherwise the last as many as `s` has, or all.
  Dims dim{};
  FftNorm norm = FftNorm::backward;
};

// Over several dimensions. The real transforms halve the one that is named last.
Tensor fftn(const Tensor& x, const FftnOptions& options = {});
Tensor ifftn(const Tensor& x, const FftnOptions& options = {});
Tensor rfftn(const Tensor& x, const FftnOptions& options = {});
Tensor irfftn(const Tensor& x, const FftnOptions& options = {});
Tensor fft2(const Tensor& x, const FftnOptions& options = {});
Tensor ifft2(const Tensor& x, const FftnOptions& options = {});
Tensor rfft2(const Tensor& x, const FftnOptions& options = {});
Tensor irfft2(const Tensor& x, const FftnOptions& options = {});

/// Moves bin 0 to the middle of each of `dims`, or of all dimensions.
Tensor fftshift(const Tensor& x, const Dims& dims = {});
/// Moves it back.
Tensor ifftshift(const Tensor& x, const Dims& dims = {});

}  // namespace argand
