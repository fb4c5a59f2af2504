#pragma once

#include <argand/tensor/tensor.hpp>

namespace argand {

/// Real values only.
Tensor relu(const Tensor& x);
/// relu on each part.
Tensor crelu(const Tensor& z);
/// relu(|z| + bias) z / |z|, and 0 at 0. The real `bias` has one value, or one for each channel of `z` [N, C, ...].
Tensor modrelu(const Tensor& z, const Tensor& bias);

// Real values only.
Tensor softmax(const Tensor& x, int64_t dim);
Tensor log_softmax(const Tensor& x, int64_t dim);

}  // namespace argand
