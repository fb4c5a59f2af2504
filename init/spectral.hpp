#pragma once

#include <argand/init/init.hpp>

#include <string_view>

// The parameters of a spectral convolution, for the C++ layer and the Python one.
namespace argand::detail {

/// An uninitialised complex weight [out, in, modes...] for fields of this dtype. For real fields it is one-sided along
/// the last axis. It is stored mode by mode, which is how the products read it.
Tensor empty_spectral_weight(std::string_view op, int axes, int64_t in, int64_t out, const Dims& n_modes, DType dtype,
                             Device device);

/// Overwrites each mode's matrix of such a weight by the scheme, and then the bias if it is defined.
void initialize_spectral(const Tensor& weight, const Tensor& bias, Init scheme, const Generator& generator);

}  // namespace argand::detail
