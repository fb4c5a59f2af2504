#pragma once

#include <argand/tensor/operand.hpp>

#include <string_view>

// Moduli and distances that the losses and reductions share. All are real, have 32 bits or more, and are
// differentiable.
namespace argand::detail {

/// |z|.
Tensor wide_modulus(std::string_view op, const Tensor& z);

/// |a - b|^2. Unlike the square of `abs`, it has the right second derivative at 0.
Tensor squared_distance(std::string_view op, const Tensor& a, const Operand& b);

/// The mean of |a - b|^2 for tensors of one shape. It overflows only if the result does.
Tensor mean_squared_distance(std::string_view op, const Tensor& a, const Tensor& b);

/// Throws unless the shapes are equal. Broadcasting [N, 1] against [N] would run, and train on nonsense.
void require_same_shape(std::string_view op, const Tensor& input, const Tensor& target);

}  // namespace argand::detail
