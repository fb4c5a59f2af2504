#pragma once

#include <argand/python/extension/operation.hpp>

#include <vector>

namespace argand::python {

/// An operation with its operands. Those that need a gradient are leaves that require one.
struct Invocation {
  const Operation& operation;
  std::vector<Operand> operands;
  std::optional<DType> autocast{};
};

void require_gradients(const Invocation& call, const std::vector<bool>& needs_gradient);

/// A number gives an undefined tensor.
std::vector<Tensor> tensors_among(const std::vector<Operand>& operands);

/// Calls the function as PyTorch's operators must behave: no operand changes, and each result is dense in memory of its
/// own. If the function would write to operands, their updated copies follow its results. Which primitives it applies
/// does not depend on the operands' values, so a DryRun records the same history.
std::vector<Tensor> evaluate(const Invocation& call);

/// Whether an operand has integers that are neither a counter nor a seed.
bool may_have_indices(const Invocation& call);

}  // namespace argand::python
