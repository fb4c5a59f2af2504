#pragma once

#include <argand/kernels/rescale.hpp>
#include <argand/tensor/impl.hpp>

#include <vector>

// What unscaling and clipping do to the gradients of parameters.
namespace argand::detail {

/// Returns the parameters that have a gradient, each once.
std::vector<Tensor> with_gradients(std::string_view op, const std::vector<Tensor>& parameters);

void require_one_device(std::string_view op, const std::vector<Tensor>& parameters);

/// The gradients of some parameters of one device, as the kernels take them, with memory for their next values.
///
/// The new values have 32 bits or more, because they are smaller and could underflow in 16. Memory that anything else
/// can see is not written. No gradient changes before `commit`, which cannot fail.
class GradientBatch {
 public:
  /// Adds a parameter's gradient, which will be replaced if `is_changed`, and is otherwise only read.
  void add(const Tensor& parameter, bool is_changed);

  // These leave out gradients without elements.
  std::span<const View* const> inputs() const { return inputs_; }
  std::span<const View* const> outputs() const { return outputs_; }

  /// Runs the problem on these gradients, and commits.
  void rescale(kernels::RescaleProblem problem);
  /// Makes the outputs the gradients.
  void commit();

 private:
  std::vector<const View*> inputs_, outputs_;
  std::vector<Tensor> copies_;
  std::vector<std::pair<TensorImpl*, Tensor>> results_;
};

}  // namespace argand::detail
