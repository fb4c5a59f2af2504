#pragma once

#include <argand/tensor/impl.hpp>

#include <vector>

namespace argand::detail {

/// The dtype of x times weight plus an optional bias with `outputs` values, once the three are known to go together.
inline DType weighted_dtype(std::string_view op, const Tensor& x, const Tensor& weight, const Tensor& bias,
                            int64_t outputs) {
  DType dtype = view_of(x).dtype;
  for (const Tensor* operand : {&x, &weight, &bias}) {
    if (!operand->defined()) continue;
    require_floating(op, operand->dtype());
    require_same_device(op, view_of(x), view_of(*operand));
    dtype = promote_types(dtype, operand->dtype());
  }
  if (bias.defined() && bias.shape() != Shape{outputs}) {
    fail(op, "the bias has shape {}, but the weight (shape {}) needs [{}]", bias.shape(), weight.shape(), outputs);
  }
  return dtype;
}

/// Kernels add a complex bias only to a complex product.
inline Tensor weight_for_bias(const Tensor& x, const Tensor& weight, const Tensor& bias) {
  const bool lone_complex_bias =
      is_complex(view_of(bias).dtype) && !is_complex(x.dtype()) && !is_complex(weight.dtype());
  return lone_complex_bias ? weight.to(complex_dtype(weight.dtype())) : weight;
}

/// Each factor, if the other's gradient needs it: first for x's gradient, then for the weight's.
inline std::vector<Tensor> factors_to_save(const Tensor& x, const Tensor& weight) {
  return {x.requires_grad() ? weight : Tensor(), weight.requires_grad() ? x : Tensor()};
}

}  // namespace argand::detail
