#include <argand/core/precision.hpp>
#include <argand/optim/gradients.hpp>
#include <argand/tensor/backward.hpp>

#include <unordered_set>

namespace argand::detail {

std::vector<Tensor> with_gradients(std::string_view op, const std::vector<Tensor>& parameters) {
  std::vector<Tensor> found;
  found.reserve(parameters.size());
  std::unordered_set<const TensorImpl*> seen;
  for (const Tensor& parameter : parameters) {
    const TensorImpl& impl = impl_of(op, parameter);
    if (impl.node) {
      fail<GradientError>(op, "only leaves keep a gradient, but a tensor of shape {} is none", impl.view.shape);
    }
    if (impl.grad.defined() && seen.insert(&impl).second) found.push_back(parameter);
  }
  return found;
}

void require_one_device(std::string_view op, const std::vector<Tensor>& parameters) {
  for (const Tensor& parameter : parameters) require_same_device(op, view_of(parameters.front()), view_of(parameter));
}

Tensor gradient_norm(const std::vector<Tensor>& parameters, kernels::Norm norm) {
  std::vector<Tensor> copies;
  std::vector<const View*> inputs;
  inputs.reserve(parameters.size());
  DType dtype = f32;
  for (const Tensor& parameter : parameters) {
    const View& view = view_of(TensorImpl::of(parameter)->grad);
    if (real_dtype(view.dtype) == f64) dtype = f64;
    if (view.count() == 0) continue;
    inputs.push_back(view.is_dense(view.order()) ? &view : &view_of(copies.emplace_back(converted(view, view.dtype))));
  }
  const Device device = parameters.front().device();
  if (inputs.empty()) return allocate_zeros({2}, dtype, device, {0});
  Tensor result = allocate("norm", {2}, dtype, device);
  kernels::total_norm({norm, inputs, view_of(result)});
  return result;
}

void transform_gradient(const Tensor& parameter, kernels::Formula formula, const Tensor& operand,
                        const kernels::Coefficients& coefficients) {
  TensorImpl& impl = *TensorImpl::of(parameter);
  const DType wide = widened(impl.view.dtype);
  Tensor result = impl.grad.dtype() == wide && is_disposable(impl.grad) ? impl.grad : allocate_like(impl.view, wide);
  const std::array<kernels::Input, 2> inputs = {view_of(impl.grad), view_of(operand)};
  const std::array outputs = {&view_of(result)};
  kernels::elementwise({.formula = formula,
                        .arithmetic = real_dtype(operand.defined() ? promote_types(wide, operand.dtype()) : wide),
                        .inputs = {inputs.data(), operand.defined() ? 2U : 1U},
                        .outputs = outputs,
                        .coefficients = coefficients});
  impl.grad = std::move(result);
}

}  // namespace argand::detail
