#include <argand/core/precision.hpp>
#include <argand/kernels/copy.hpp>
#include <argand/optim/gradients.hpp>
#include <argand/tensor/accumulation.hpp>

#include <unordered_set>
#include <utility>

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

void GradientBatch::add(const Tensor& parameter, bool is_changed) {
  TensorImpl& impl = *TensorImpl::of(parameter);
  const View* input = &view_of(impl.grad);
  const View* output = nullptr;
  const DType wide = widened(impl.view.dtype);
  if (!is_changed) {
    if (!input->is_dense(input->order())) input = &view_of(copies_.emplace_back(converted(*input, input->dtype)));
  } else if (input->dtype == wide && is_disposable(impl.grad)) {
    output = input;
  } else {
    output = &view_of(results_.emplace_back(&impl, allocate_like(impl.view, wide)).second);
    if (!input->is_dense(output->order())) kernels::copy(*std::exchange(input, output), *output);
  }
  if (input->count() == 0) return;
  inputs_.push_back(input);
  outputs_.push_back(output);
}

void GradientBatch::rescale(kernels::RescaleProblem problem) {
  problem.inputs = inputs_;
  problem.outputs = outputs_;
  if (!inputs_.empty()) kernels::rescale(problem);
  commit();
}

void GradientBatch::commit() {
  for (auto& [parameter, result] : results_) parameter->grad = std::move(result);
  results_.clear();
}

}  // namespace argand::detail
