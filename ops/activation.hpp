#pragma once

#include <argand/tensor/tensor.hpp>

#include <cstdint>

namespace argand {

struct LeakyReLUOptions {
  detail::ByName by_name{};
  double negative_slope = 0.01;
};

struct ELUOptions {
  detail::ByName by_name{};
  /// The result tends to -alpha as x falls.
  double alpha = 1;
};

/// `tanh` replaces the normal distribution function with its usual approximation by a hyperbolic tangent.
enum class GELUApproximation : std::uint8_t { none, tanh };

struct GELUOptions {
  GELUApproximation approximate = GELUApproximation::none;
};

struct SoftplusOptions {
  detail::ByName by_name{};
  double beta = 1;
  /// Where beta x exceeds the threshold, the result is x itself.
  double threshold = 20;
};

// These activations accept only real tensors, and throw TypeError for complex ones.

/// Computes max(x, 0).
Tensor relu(const Tensor& x);
/// Computes x where x > 0, and negative_slope x elsewhere.
Tensor leaky_relu(const Tensor& x, const LeakyReLUOptions& options = {});
/// Computes x where x > 0, and alpha (exp(x) - 1) elsewhere.
Tensor elu(const Tensor& x, const ELUOptions& options = {});
/// Computes `leaky_relu` with the slope `weight`, which has one value, or one for each channel of `x` [N, C, ...].
Tensor prelu(const Tensor& x, const Tensor& weight);
/// Computes x times the standard normal distribution function of x.
Tensor gelu(const Tensor& x, const GELUOptions& options = {});
/// Computes x sigmoid(x), which is also known as swish.
Tensor silu(const Tensor& x);
/// Computes log(1 + exp(beta x)) / beta.
Tensor softplus(const Tensor& x, const SoftplusOptions& options = {});
/// Computes log(sigmoid(x)), which keeps its digits in both tails.
Tensor logsigmoid(const Tensor& x);
/// Computes exp(x) / sum(exp(x)) along `dim`.
Tensor softmax(const Tensor& x, int64_t dim);
/// Computes x - log(sum(exp(x))) along `dim`.
Tensor log_softmax(const Tensor& x, int64_t dim);

// These activations are holomorphic. They are the analytic continuations of the real functions, and so are unbounded on
// complex values.

/// Computes 1 / (1 + exp(-z)), which has poles at the odd multiples of i pi.
Tensor sigmoid(const Tensor& z);
/// Computes the hyperbolic tangent, which has poles at the odd multiples of i pi / 2.
Tensor tanh(const Tensor& z);
Tensor sin(const Tensor& z);
Tensor cos(const Tensor& z);

// These split activations apply a real function f to each part: cf(z) = f(Re z) + i f(Im z). On a real tensor, cf is f.

Tensor crelu(const Tensor& z);
Tensor cleaky_relu(const Tensor& z, const LeakyReLUOptions& options = {});
/// This is not called celu, which is another function in PyTorch.
Tensor split_elu(const Tensor& z, const ELUOptions& options = {});
/// The weight is real, and serves both parts.
Tensor cprelu(const Tensor& z, const Tensor& weight);
Tensor cgelu(const Tensor& z, const GELUOptions& options = {});
Tensor csilu(const Tensor& z);
Tensor csoftplus(const Tensor& z, const SoftplusOptions& options = {});
Tensor csigmoid(const Tensor& z);
Tensor ctanh(const Tensor& z);

// These activations depend on the modulus or the phase. Each keeps the phase of what it lets through.

/// Computes relu(|z| + bias) z / |z|, and 0 at 0. The real `bias` has one value, or one for each channel of `z`
/// [N, C, ...].
Tensor modrelu(const Tensor& z, const Tensor& bias);
/// Computes z where neither part is negative, and 0 elsewhere.
Tensor zrelu(const Tensor& z);
/// Computes (1 + cos(arg z)) z / 2.
Tensor cardioid(const Tensor& z);

// A dimension must be an integer.
void softmax(const Tensor& x, detail::NotInteger auto dim) = delete;
void log_softmax(const Tensor& x, detail::NotInteger auto dim) = delete;

}  // namespace argand
