#pragma once

#include <argand/kernels/cuda/support/lanes.cuh>

namespace argand::kernels::cuda {

#include <argand/kernels/math/pair.inl>

}  // namespace argand::kernels::cuda
