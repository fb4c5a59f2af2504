// This file writes the tables of a resampling on the CPU, with the formulas of kernels/math/sample_grid.hpp.
#include <argand/kernels/cpu/backend.hpp>

namespace argand::kernels::cpu {
namespace {

template <class T>
void write_table(const SampleTable<T> table) {
  for (int64_t output = 0; output < table.outputs; ++output) table.write(output);
}

}  // namespace

void write_positions(const PositionsProblem& problem) {
  problem.weights.dtype == f64 ? write_table(SampleTable<double>(problem)) : write_table(SampleTable<float>(problem));
}

}  // namespace argand::kernels::cpu
