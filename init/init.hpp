#pragma once

#include <argand/tensor/random.hpp>
#include <argand/tensor/tensor.hpp>

#include <cstdint>

namespace argand {

/// The schemes that initialize a weight [out, in, kernel...], whose fan_in is in x kernel and whose fan_out is out x
/// kernel. In a complex weight both parts have mean 0, and E|w|^2 equals the variance of the real scheme.
enum class Init : std::uint8_t {
  /// PyTorch's default is uniform, with variance 1 / (3 fan_in).
  standard,
  /// The Glorot (Xavier) schemes have variance 2 / (fan_in + fan_out).
  glorot_uniform,
  glorot_normal,
  /// The He (Kaiming) schemes have variance 2 / fan_in.
  he_uniform,
  he_normal,
  /// These two are for complex weights only. The phase is uniform, and the modulus has a Rayleigh distribution with
  /// sigma^2 = 1 / (fan_in + fan_out) or 1 / fan_in.
  glorot_rayleigh,
  he_rayleigh,
  /// The matrix [out, in x kernel] has orthonormal rows or columns, whichever are fewer.
  unitary,
};

struct InitOptions {
  detail::ByName by_name{};
  /// A factor that multiplies every value.
  double gain = 1;
  Generator generator = default_generator();
};

/// Fills a weight of two or more dimensions in place, and returns it.
Tensor initialize(const Tensor& weight, Init scheme, const InitOptions& options = {});

/// Fills a bias in place as PyTorch does, uniformly with variance 1 / (3 fan_in), and returns it.
Tensor initialize_bias(const Tensor& bias, int64_t fan_in, const InitOptions& options = {});

}  // namespace argand
