#pragma once

#include <argand/python/extension/evaluation.hpp>

namespace argand::python {

/// A vector-Jacobian product of any order, with a gradient for each of `wanted`. An undefined tensor stands for zero.
///
/// The first order takes a cotangent for each result, and gives a gradient for each operand. Each further order
/// differentiates the one before it as a function of its operands and cotangents. So it appends a cotangent for each
/// gradient of that order, and gives a gradient for each operand and each earlier cotangent. The length of `wanted`
/// thus tells the order.
///
/// The history is recorded again by a DryRun, and `saved` fills it in as SavedTensors describes. Without `saved`, the
/// function runs again if its gradient reads more than the operands.
std::vector<Tensor> differentiate(const Invocation& call, const std::optional<std::vector<Tensor>>& saved,
                                  const std::vector<Tensor>& cotangents, const std::vector<bool>& wanted);

}  // namespace argand::python
