#include <argand/layers/weighted.hpp>
#include <argand/tensor/impl.hpp>

namespace argand::detail {

WeightedLayer::WeightedLayer(const Spec& spec) : Module(spec.description) {
  require_floating(spec.description, spec.dtype);
  const auto allocated = [&](const Shape& shape) { return allocate(spec.description, shape, spec.dtype, spec.device); };
  weight_ = register_parameter("weight", initialize(allocated(spec.weight_shape), spec.init));
  if (spec.bias_size == 0) return;
  bias_ =
      register_parameter("bias", initialize_bias(allocated({spec.bias_size}), product(erased(spec.weight_shape, 0))));
}

}  // namespace argand::detail
