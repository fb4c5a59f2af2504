// This kernel writes the tables of a resampling on the GPU, with the formulas of kernels/math/sample_grid.hpp.
#include <argand/kernels/cuda/index/positions.hpp>
#include <argand/kernels/cuda/runtime/launch.cuh>

namespace argand::kernels::cuda {
namespace {

template <class T>
ARGAND_KERNEL positions_kernel(const __grid_constant__ SampleTable<T> table) {
#pragma unroll 1
  for (int64_t output = first_item(); output < table.outputs; output += item_step()) table.write(output);
}

template <class T>
void write_table(const PositionsProblem& problem) {
  const SampleTable<T> table(problem);
  launch(problem.sources.device, positions_kernel<T>, table, table.outputs);
}

}  // namespace

void write_positions(const PositionsProblem& problem) {
  problem.weights.dtype == f64 ? write_table<double>(problem) : write_table<float>(problem);
}

}  // namespace argand::kernels::cuda
