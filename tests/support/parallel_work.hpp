#pragma once

#include <argand/tests/support/testing.hpp>

namespace argand::testing {

/// Results and gradients of every family of kernels, and of every implementation of convolutions and products, on
/// seeded data that is large enough for several threads. They are joined as f32, and are the same at each call.
Tensor results_of_parallel_kernels();

}  // namespace argand::testing
