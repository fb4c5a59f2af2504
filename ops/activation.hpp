#pragma once

#include <argand/tensor/tensor.hpp>

#include <cstdint>

namespace argand {

struct LeakyReLUOptions {
  detail::ByName by_name{};
  double negative_slope = 0.01;
};

enum class GELUApproximation : std::uint8_t { none, tanh };

struct GELUOptions {
  GELUApproximation approximate = GELUApproximation::none;
};

struct SoftplusOptions {
  detail::ByName by_name{};
  double beta = 1;
  /// Where beta x is above it, the result is x.
  double threshold = 20;
};

// Real values only.

Tensor relu(const Tensor& x);
Tensor leaky_relu(const Tensor& x, const LeakyReLUOptions& options = {});
/// leaky_relu whose slope is `weight`: one value, or one for each channel of `x` [N, C, ...].
Tensor prelu(const Tensor& x, const Tensor& weight);
/// x times the standard normal distribution function of x.
Tensor gelu(const Tensor& x, const GELUOptions& options = {});
/// x sigmoid(x).
Tensor silu(const Tensor& x);
/// log(1 + exp(beta x)) / beta.
Tensor softplus(const Tensor& x, const SoftplusOptions& options = {});
Tensor softmax(const Tensor& x, int64_t dim);
Tensor log_softmax(const Tensor& x, int64_t dim);

// Holomorphic: the analytic continuations of the real functions, and so unbounded on complex values.

/// Has poles at the odd multiples of i pi.
Tensor sigmoid(const Tensor& z);
/// Has poles at the odd multiples of i pi / 2.
Tensor tanh(const Tensor& z);
Tensor sin(const Tensor& z);
Tensor cos(const Tensor& z);

// Part by part: cf(z) = f(Re z) + i f(Im z). On a real tensor, cf is f.

Tensor crelu(const Tensor& z);
Tensor cleaky_relu(const Tensor& z, const LeakyReLUOptions& options = {});
/// The weight is real, and serves both parts.
Tensor cprelu(const Tensor& z, const Tensor& weight);
Tensor cgelu(const Tensor& z, const GELUOptions& options = {});
Tensor csilu(const Tensor& z);
Tensor csoftplus(const Tensor& z, const SoftplusOptions& options = {});
Tensor csigmoid(const Tensor& z);
Tensor ctanh(const Tensor& z);

// By modulus or phase. Each keeps the phase of what it lets through.

/// relu(|z| + bias) z / |z|, and 0 at 0. The real `bias` has one value, or one for each channel of `z` [N, C, ...].
Tensor modrelu(const Tensor& z, const Tensor& bias);
/// z where neither part is negative, else 0.
Tensor zrelu(const Tensor& z);
/// (1 + cos(arg z)) z / 2.
Tensor cardioid(const Tensor& z);

// A dimension is an integer.
void softmax(const Tensor& x, detail::NotInteger auto dim) = delete;
void log_softmax(const Tensor& x, detail::NotInteger auto dim) = delete;

}  // namespace argand
