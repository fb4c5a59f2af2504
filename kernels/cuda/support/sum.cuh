#pragma once

#include <argand/kernels/cuda/support/pair.cuh>

namespace argand::kernels::cuda {

#include <argand/kernels/math/compensated_sum.inl>

}  // namespace argand::kernels::cuda
