#pragma once

#include <argand/init/init.hpp>
#include <argand/layers/module.hpp>

namespace argand::detail {

/// A layer with the parameters "weight" and, optionally, "bias".
class WeightedLayer : public Module {
 public:
  const Tensor& weight() const { return weight_; }
  /// Undefined if there is none.
  const Tensor& bias() const { return bias_; }

 protected:
  struct Spec {
    std::string description;
    Shape weight_shape;
    /// 0 for no bias.
    int64_t bias_size;
    Device device;
    DType dtype;
    Init init;
  };

  explicit WeightedLayer(const Spec& spec);

 private:
  Tensor weight_;
  Tensor bias_;
};

}  // namespace argand::detail
