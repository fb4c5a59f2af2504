#pragma once

#include <argand/layers/pointwise_layer.hpp>
#include <argand/ops/activation.hpp>
#include <argand/ops/complex.hpp>

// The activation functions as layers. Their formulas are in ops/activation.hpp.
namespace argand {

struct PReLUOptions {
  detail::ByName by_name{};
  /// The initial slope.
  double init = 0.25;
  Device device{};
  /// Only the precision matters, because the slope is real.
  DType dtype = f32;
};

namespace detail {
std::string describe_gelu(std::string_view layer, const GELUOptions& options);
}

// These take real values only.

struct ReLU : detail::Activation<ReLU> {
  ReLU() : Activation("ReLU") {}
  Tensor forward(const Tensor& x) const override { return relu(x); }
};

struct LeakyReLU : detail::Activation<LeakyReLU, LeakyReLUOptions> {
  explicit LeakyReLU(const Options& options = {})
      : Activation("LeakyReLU", options, {{"negative_slope", &Options::negative_slope}}) {}
  Tensor forward(const Tensor& x) const override { return leaky_relu(x, options_); }
};

struct ELU : detail::Activation<ELU, ELUOptions> {
  explicit ELU(const Options& options = {}) : Activation("ELU", options, {{"alpha", &Options::alpha}}) {}
  Tensor forward(const Tensor& x) const override { return elu(x, options_); }
};

/// A leaky ReLU that learns its slope. The parameter "weight" holds one slope, or one for each channel of [N, C, ...].
class PReLU : public detail::Activation<PReLU> {
 public:
  using Options = PReLUOptions;

  explicit PReLU(int64_t num_parameters = 1, const Options& options = {});
  explicit PReLU(detail::NotInteger auto num_parameters, const Options& options = {}) = delete;

  const Tensor& weight() const { return weight_; }
  Tensor forward(const Tensor& x) const override { return prelu(x, weight_); }
  PReLU clone() const { return argand::clone(*this); }

 private:
  Tensor weight_;
};

struct GELU : detail::Activation<GELU, GELUOptions> {
  explicit GELU(const Options& options = {}) : Activation(detail::describe_gelu("GELU", options), options) {}
  Tensor forward(const Tensor& x) const override { return gelu(x, options_); }
};

struct SiLU : detail::Activation<SiLU> {
  SiLU() : Activation("SiLU") {}
  Tensor forward(const Tensor& x) const override { return silu(x); }
};

struct Softplus : detail::Activation<Softplus, SoftplusOptions> {
  explicit Softplus(const Options& options = {})
      : Activation("Softplus", options, {{"beta", &Options::beta}, {"threshold", &Options::threshold}}) {}
  Tensor forward(const Tensor& x) const override { return softplus(x, options_); }
};

struct LogSigmoid : detail::Activation<LogSigmoid> {
  LogSigmoid() : Activation("LogSigmoid") {}
  Tensor forward(const Tensor& x) const override { return logsigmoid(x); }
};

class Softmax : public Module {
 public:
  explicit Softmax(int64_t dim);
  explicit Softmax(detail::NotInteger auto dim) = delete;
  Tensor forward(const Tensor& x) const override { return softmax(x, dim_); }

 private:
  friend struct detail::StreamRules;

  int64_t dim_;
};

class LogSoftmax : public Module {
 public:
  explicit LogSoftmax(int64_t dim);
  explicit LogSoftmax(detail::NotInteger auto dim) = delete;
  Tensor forward(const Tensor& x) const override { return log_softmax(x, dim_); }

 private:
  friend struct detail::StreamRules;

  int64_t dim_;
};

// These are holomorphic: they continue the real functions analytically.

struct Sigmoid : detail::Activation<Sigmoid> {
  Sigmoid() : Activation("Sigmoid") {}
  Tensor forward(const Tensor& x) const override { return sigmoid(x); }
};

struct Tanh : detail::Activation<Tanh> {
  Tanh() : Activation("Tanh") {}
  Tensor forward(const Tensor& x) const override { return tanh(x); }
};

struct Sin : detail::Activation<Sin> {
  Sin() : Activation("Sin") {}
  Tensor forward(const Tensor& x) const override { return sin(x); }
};

struct Cos : detail::Activation<Cos> {
  Cos() : Activation("Cos") {}
  Tensor forward(const Tensor& x) const override { return cos(x); }
};

// These apply a real function to the real and the imaginary part separately.

struct CReLU : detail::Activation<CReLU> {
  CReLU() : Activation("CReLU") {}
  Tensor forward(const Tensor& x) const override { return crelu(x); }
};

struct CLeakyReLU : detail::Activation<CLeakyReLU, LeakyReLUOptions> {
  explicit CLeakyReLU(const Options& options = {})
      : Activation("CLeakyReLU", options, {{"negative_slope", &Options::negative_slope}}) {}
  Tensor forward(const Tensor& x) const override { return cleaky_relu(x, options_); }
};

struct SplitELU : detail::Activation<SplitELU, ELUOptions> {
  explicit SplitELU(const Options& options = {}) : Activation("SplitELU", options, {{"alpha", &Options::alpha}}) {}
  Tensor forward(const Tensor& x) const override { return split_elu(x, options_); }
};

/// The real parameter "weight" is the slope of both parts.
class CPReLU : public detail::Activation<CPReLU> {
 public:
  using Options = PReLUOptions;

  explicit CPReLU(int64_t num_parameters = 1, const Options& options = {});
  explicit CPReLU(detail::NotInteger auto num_parameters, const Options& options = {}) = delete;

  const Tensor& weight() const { return weight_; }
  Tensor forward(const Tensor& x) const override { return cprelu(x, weight_); }
  CPReLU clone() const { return argand::clone(*this); }

 private:
  Tensor weight_;
};

struct CGELU : detail::Activation<CGELU, GELUOptions> {
  explicit CGELU(const Options& options = {}) : Activation(detail::describe_gelu("CGELU", options), options) {}
  Tensor forward(const Tensor& x) const override { return cgelu(x, options_); }
};

struct CSiLU : detail::Activation<CSiLU> {
  CSiLU() : Activation("CSiLU") {}
  Tensor forward(const Tensor& x) const override { return csilu(x); }
};

struct CSoftplus : detail::Activation<CSoftplus, SoftplusOptions> {
  explicit CSoftplus(const Options& options = {})
      : Activation("CSoftplus", options, {{"beta", &Options::beta}, {"threshold", &Options::threshold}}) {}
  Tensor forward(const Tensor& x) const override { return csoftplus(x, options_); }
};

struct CSigmoid : detail::Activation<CSigmoid> {
  CSigmoid() : Activation("CSigmoid") {}
  Tensor forward(const Tensor& x) const override { return csigmoid(x); }
};

struct CTanh : detail::Activation<CTanh> {
  CTanh() : Activation("CTanh") {}
  Tensor forward(const Tensor& x) const override { return ctanh(x); }
};

// These depend on the modulus or the phase.

/// Computes relu(|z| + b) z / |z| on [N, C, ...]. The real parameter "bias" holds b for each channel, and starts at 0.
class ModReLU : public detail::Activation<ModReLU> {
 public:
  struct Options {
    Device device{};
    /// Only the precision matters, because the bias is real.
    DType dtype = f32;
  };

  ModReLU(int64_t channels, const Options& options);
  explicit ModReLU(int64_t channels) : ModReLU(channels, Options()) {}
  template <detail::NotInteger T, class O = Options>
  explicit ModReLU(T channels, const O& options = {}) = delete;

  const Tensor& bias() const { return bias_; }
  Tensor forward(const Tensor& x) const override { return modrelu(x, bias_); }
  ModReLU clone() const { return argand::clone(*this); }

 private:
  Tensor bias_;
};

struct ZReLU : detail::Activation<ZReLU> {
  ZReLU() : Activation("ZReLU") {}
  Tensor forward(const Tensor& x) const override { return zrelu(x); }
};

struct Cardioid : detail::Activation<Cardioid> {
  Cardioid() : Activation("Cardioid") {}
  Tensor forward(const Tensor& x) const override { return cardioid(x); }
};

/// Takes the modulus, which is the usual way from complex features to real logits.
struct Abs : detail::Activation<Abs> {
  Abs() : Activation("Abs") {}
  Tensor forward(const Tensor& x) const override { return abs(x); }
};

}  // namespace argand
