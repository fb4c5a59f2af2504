// This is the GPU's GRU and LSTM cell, with the formulas of kernels/math/cells.inl. A thread takes one unit of one
// sample: steps are small, so the most threads finish soonest.
#include <argand/kernels/cell.hpp>
#include <argand/kernels/cuda/implementations.hpp>
#include <argand/kernels/cuda/support/numbers.cuh>
#include <argand/kernels/cuda/support/walk.cuh>
#include <argand/kernels/elementwise.hpp>

namespace argand::kernels::cuda {

#include <argand/kernels/math/overloads.inl>

#include <argand/kernels/math/network_formulas.inl>

#include <argand/kernels/math/cells.inl>

namespace {

struct CellJob {
  CellLayout layout;
  Divider units;
  int64_t count;
};

template <class Z>
struct Unit {
  /// Both parts of a complex element move in one access.
  struct alignas(sizeof(Z)) Aligned {
    Z value;
  };

  ARGAND_LANE Aligned& at(CellOperand operand, int block) const {
    return as<Aligned>(layout.row_of(operand, block, row) + column * sizeof(Z));
  }
  ARGAND_LANE Z load(CellOperand operand, int block) const {
    const Aligned element = at(operand, block);
    return element.value;
  }
  ARGAND_LANE void store(CellOperand operand, int block, Z z) const { at(operand, block) = Aligned{z}; }

  const CellLayout& layout;
  int64_t row, column;
};

template <class Pass>
ARGAND_KERNEL cell_kernel(const __grid_constant__ CellJob job) {
  for (int64_t item = first_item(); item < job.count; item += item_step()) {
    int64_t row = item;
    const int64_t column = peel(row, job.units);
    Pass().apply(Unit<typename Pass::Element>{job.layout, row, column});
  }
}

struct Runner {
  template <class Pass>
  static void run(const CellProblem& problem) {
    const CellJob job{CellLayout(problem), Divider(problem.units()), problem.batch() * problem.units()};
    launch(problem.after.device, cell_kernel<Pass>, job, job.count);
  }
};

}  // namespace

void cell_units(const CellProblem& problem) {
  if (real_dtype(problem.after.dtype) == f64) return run_cell_pass<Runner, double>(problem);
  run_cell_pass<Runner, float>(problem);
}

}  // namespace argand::kernels::cuda
