#pragma once

#include <argand/init/init.hpp>
#include <argand/layers/module.hpp>

namespace argand::detail {

/// The base of layers that have the parameter "weight" and, optionally, "bias".
class WeightedLayer : public Module {
 public:
  const Tensor& weight() const { return weight_; }
  /// The bias is undefined if the layer has none.
  const Tensor& bias() const { return bias_; }

 protected:
  struct Spec {
    std::string description;
    Shape weight_shape;
    /// A size of 0 means that the layer has no bias.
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
