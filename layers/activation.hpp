#pragma once

#include <argand/layers/module.hpp>

namespace argand {

/// Real values only.
class ReLU : public Module {
 public:
  ReLU() : Module("ReLU") {}
  Tensor forward(const Tensor& x) const override;
};

/// ReLU on each part.
class CReLU : public Module {
 public:
  CReLU() : Module("CReLU") {}
  Tensor forward(const Tensor& x) const override;
};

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

  const Tensor& bias() const { return bias_; }
  Tensor forward(const Tensor& x) const override;
  ModReLU clone() const { return argand::clone(*this); }

 private:
  Tensor bias_;
};

/// The modulus: the usual way from complex features to real logits.
class Abs : public Module {
 public:
  Abs() : Module("Abs") {}
  Tensor forward(const Tensor& x) const override;
};

}  // namespace argand
