#pragma once

#include <argand/kernels/elementwise.hpp>
#include <argand/kernels/total_norm.hpp>
#include <argand/tensor/impl.hpp>

#include <vector>

// What unscaling and clipping do to the gradients of parameters.
namespace argand::detail {

/// The parameters that have a gradient, each once.
std::vector<Tensor> with_gradients(std::string_view op, const std::vector<Tensor>& parameters);

void require_one_device(std::string_view op, const std::vector<Tensor>& parameters);

/// Two f32, or f64 if any gradient has 64 bits: the norm, and the norm times `kernels::norm_reduction` for when that
/// overflows. The parameters have gradients and share a device; there is at least one.
Tensor gradient_norm(const std::vector<Tensor>& parameters, kernels::Norm norm);

/// Replaces the gradient g by formula(g, operand), or formula(g) if `operand` is undefined. The result has 32 bits or
/// more, since it is smaller than g and 16 bits would lose it. Memory that anything else can see is not written.
void transform_gradient(const Tensor& parameter, kernels::Formula formula, const Tensor& operand,
                        const kernels::Coefficients& coefficients = {});

}  // namespace argand::detail
