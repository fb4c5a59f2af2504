#pragma once

#include <argand/kernels/elementwise.hpp>
#include <argand/tensor/impl.hpp>

#include <vector>

namespace argand::detail {

/// What an optimizer keeps for one parameter.
struct ParameterState {
  explicit ParameterState(Tensor trained) : parameter(std::move(trained)) {}

  /// Brings the master copy and the moments in line with a parameter that was edited, cast or moved.
  void refresh();
  /// Adds a moment of zeros, which is complex only if it may be and the parameter is.
  void add_moment(bool may_be_complex);
  /// Runs a fused step on (weight, gradient, moments...), and counts it.
  void apply(kernels::Formula formula, const kernels::Coefficients& coefficients, std::size_t moment_count);

  Tensor parameter;
  /// Defined only for a 16-bit parameter.
  Tensor master;
  std::vector<Tensor> moments;
  int64_t steps = 0;

 private:
  // The parameter's memory after our last step.
  std::weak_ptr<Storage> storage_;
  int64_t version_ = 0;
};

}  // namespace argand::detail
