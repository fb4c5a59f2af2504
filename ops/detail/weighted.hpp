#pragma once

#include <argand/core/precision.hpp>
#include <argand/tensor/apply.hpp>

// What operations of the form "x times a weight, plus a bias" share.
namespace argand::detail {

/// Checks that x, a weight and an optional bias of `outputs` values go together, and gives their promoted dtype.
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

/// The dtype of the product of inputs 0 and 1, plus input 2. If a dtype is `wanted`, the result has its precision, and
/// is complex only if both that dtype and an input are.
inline DType product_dtype(const Inputs& in, int64_t outputs, std::optional<DType> wanted) {
  const DType promoted = weighted_dtype(in.op(), in[0], in[1], in[2], outputs);
  return wanted ? with_domain(*wanted, is_complex(*wanted) && is_complex(promoted)) : promoted;
}

/// Input 1 as the kernels need it. They add a complex bias only to a complex product.
inline Tensor kernel_weight(const Inputs& in) {
  const bool promotes = is_complex(in.optional_view(2).dtype) && !is_complex(in.view(0).dtype);
  return promotes ? in[1].to(complex_dtype(in.view(1).dtype)) : in[1];
}

}  // namespace argand::detail
