#pragma once

#include <argand/layers/module.hpp>
#include <argand/ops/activation.hpp>

// The activation functions as layers.
namespace argand {

struct PReLUOptions {
  detail::ByName by_name{};
  /// The slope to start from.
  double init = 0.25;
  Device device{};
  /// Only its precision matters.
  DType dtype = f32;
};

// Real values only.

class ReLU : public Module {
 public:
  ReLU() : Module("ReLU") {}
  Tensor forward(const Tensor& x) const override;
};

class LeakyReLU : public Module {
 public:
  using Options = LeakyReLUOptions;

  explicit LeakyReLU(const Options& options = {});
  Tensor forward(const Tensor& x) const override;

 private:
  Options options_;
};

/// Learns its slope, the parameter "weight": one, or one for each channel of [N, C, ...].
class PReLU : public Module {
 public:
  using Options = PReLUOptions;

  explicit PReLU(int64_t num_parameters = 1, const Options& options = {});
  explicit PReLU(detail::NotInteger auto num_parameters, const Options& options = {}) = delete;

  const Tensor& weight() const { return weight_; }
  Tensor forward(const Tensor& x) const override;
  PReLU clone() const { return argand::clone(*this); }

 private:
  Tensor weight_;
};

class GELU : public Module {
 public:
  using Options = GELUOptions;

  explicit GELU(const Options& options = {});
  Tensor forward(const Tensor& x) const override;

 private:
  Options options_;
};

class SiLU : public Module {
 public:
  SiLU() : Module("SiLU") {}
  Tensor forward(const Tensor& x) const override;
};

class Softplus : public Module {
 public:
  using Options = SoftplusOptions;

  explicit Softplus(const Options& options = {});
  Tensor forward(const Tensor& x) const override;

 private:
  Options options_;
};

class Softmax : public Module {
 public:
  explicit Softmax(int64_t dim);
  explicit Softmax(detail::NotInteger auto dim) = delete;
  Tensor forward(const Tensor& x) const override;

 private:
  friend struct detail::StreamRules;

  int64_t dim_;
};

class LogSoftmax : public Module {
 public:
  explicit LogSoftmax(int64_t dim);
  explicit LogSoftmax(detail::NotInteger auto dim) = delete;
  Tensor forward(const Tensor& x) const override;

 private:
  friend struct detail::StreamRules;

  int64_t dim_;
};

// Holomorphic.

class Sigmoid : public Module {
 public:
  Sigmoid() : Module("Sigmoid") {}
  Tensor forward(const Tensor& x) const override;
};

class Tanh : public Module {
 public:
  Tanh() : Module("Tanh") {}
  Tensor forward(const Tensor& x) const override;
};

class Sin : public Module {
 public:
  Sin() : Module("Sin") {}
  Tensor forward(const Tensor& x) const override;
};

class Cos : public Module {
 public:
  Cos() : Module("Cos") {}
  Tensor forward(const Tensor& x) const override;
};

// Part by part.

class CReLU : public Module {
 public:
  CReLU() : Module("CReLU") {}
  Tensor forward(const Tensor& x) const override;
};

class CLeakyReLU : public Module {
 public:
  using Options = LeakyReLUOptions;

  explicit CLeakyReLU(const Options& options = {});
  Tensor forward(const Tensor& x) const override;

 private:
  Options options_;
};

/// The real parameter "weight" serves both parts.
class CPReLU : public Module {
 public:
  using Options = PReLUOptions;

  explicit CPReLU(int64_t num_parameters = 1, const Options& options = {});
  explicit CPReLU(detail::NotInteger auto num_parameters, const Options& options = {}) = delete;

  const Tensor& weight() const { return weight_; }
  Tensor forward(const Tensor& x) const override;
  CPReLU clone() const { return argand::clone(*this); }

 private:
  Tensor weight_;
};

class CGELU : public Module {
 public:
  using Options = GELUOptions;

  explicit CGELU(const Options& options = {});
  Tensor forward(const Tensor& x) const override;

 private:
  Options options_;
};

class CSiLU : public Module {
 public:
  CSiLU() : Module("CSiLU") {}
  Tensor forward(const Tensor& x) const override;
};

class CSoftplus : public Module {
 public:
  using Options = SoftplusOptions;

  explicit CSoftplus(const Options& options = {});
  Tensor forward(const Tensor& x) const override;

 private:
  Options options_;
};

class CSigmoid : public Module {
 public:
  CSigmoid() : Module("CSigmoid") {}
  Tensor forward(const Tensor& x) const override;
};

class CTanh : public Module {
 public:
  CTanh() : Module("CTanh") {}
  Tensor forward(const Tensor& x) const override;
};

// By modulus or phase.

/// relu(|z| + b) z / |z| on [N, C, ...], with a real parameter "bias" for each channel that starts at 0.
class ModReLU : public Module {
 public:
  struct Options {
    Device device{};
    /// Only its precision matters.
    DType dtype = f32;
  };

  ModReLU(int64_t channels, const Options& options);
  explicit ModReLU(int64_t channels) : ModReLU(channels, Options()) {}
  template <detail::NotInteger T, class O = Options>
  explicit ModReLU(T channels, const O& options = {}) = delete;

  const Tensor& bias() const { return bias_; }
  Tensor forward(const Tensor& x) const override;
  ModReLU clone() const { return argand::clone(*this); }

 private:
  Tensor bias_;
};

class ZReLU : public Module {
 public:
  ZReLU() : Module("ZReLU") {}
  Tensor forward(const Tensor& x) const override;
};

class Cardioid : public Module {
 public:
  Cardioid() : Module("Cardioid") {}
  Tensor forward(const Tensor& x) const override;
};

/// The modulus: the usual way from complex features to real logits.
class Abs : public Module {
 public:
  Abs() : Module("Abs") {}
  Tensor forward(const Tensor& x) const override;
};

}  // namespace argand
