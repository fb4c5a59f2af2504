#pragma once

#include <argand/tensor/random.hpp>
#include <argand/tensor/tensor.hpp>

#include <cstdint>

namespace argand {

/// For a weight [out, in, kernel...], fan_in is in x kernel and fan_out is out x kernel. Complex weights have both
/// parts centred on 0, and E|w|^2 equals the real version's variance.
enum class Init : std::uint8_t {
  /// PyTorch's default: uniform with variance 1 / (3 fan_in).
  standard,
  /// Variance 2 / (fan_in + fan_out).
  glorot_uniform,
  glorot_normal,
  /// Variance 2 / fan_in.
  he_uniform,
  he_normal,
  /// Complex only: uniform phase and Rayleigh modulus, with sigma^2 = 1 / (fan_in + fan_out) or 1 / fan_in.
  glorot_rayleigh,
  he_rayleigh,
  /// The matrix [out, in x kernel] has orthonormal rows or columns, whichever are fewer.
  unitary,
};

struct InitOptions {
  detail::ByName by_name{};
  /// Multiplies every value.
  double gain = 1;
  Generator generator = default_generator();
};

/// Overwrites a weight of two dimensions or more, and returns it.
Tensor initialize(const Tensor& weight, Init scheme, const InitOptions& options = {});

/// Overwrites a bias as PyTorch does, uniformly with variance 1 / (3 fan_in), and returns it.
Tensor initialize_bias(const Tensor& bias, int64_t fan_in, const InitOptions& options = {});

}  // namespace argand
