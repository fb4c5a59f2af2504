// This is the CPU's GRU and LSTM cell, which runs the formulas of kernels/math/cells.inl on the operands in place. The
// units that fill no vector of their row share vectors with those of other rows.
#include <argand/kernels/cpu/backend.hpp>
#include <argand/kernels/cpu/support/parallel.hpp>

#include <algorithm>
#include <array>
#include <cstring>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "argand/kernels/cpu/elementwise/cell.cpp"
#include <hwy/foreach_target.h>

#include <argand/kernels/cpu/simd/lanes-inl.hpp>

#undef ARGAND_CALLED
#define ARGAND_CALLED HWY_INLINE

HWY_BEFORE_NAMESPACE();
namespace argand::kernels::cpu::HWY_NAMESPACE {
namespace {

#include <argand/kernels/math/overloads.inl>

#include <argand/kernels/math/network_formulas.inl>

#include <argand/kernels/math/cells.inl>

/// Stands for as many units as a vector has lanes: those from one place on, or else some with a place for each.
template <class L, class Z>
struct Units {
  using T = Real<L>;
  static constexpr bool complex = !std::is_same_v<Z, L>;
  static constexpr int64_t parts = complex ? 2 : 1;
  static constexpr int64_t bytes = parts * sizeof(T);

  struct Place {
    int64_t row, column;
  };

  HWY_INLINE std::byte* first_of(CellOperand operand, int block) const {
    return layout.row_of(operand, block, places[0].row) + places[0].column * bytes;
  }
  HWY_INLINE Z load(CellOperand operand, int block) const {
    return load_elements<T, complex>(adjoin ? first_of(operand, block) : gather(operand, block), 0);
  }
  HWY_INLINE void store(CellOperand operand, int block, Z z) const {
    store_elements(z, adjoin ? static_cast<void*>(first_of(operand, block)) : buffer, 0);
    if (!adjoin) scatter(operand, block);
  }

  HWY_NOINLINE const void* gather(CellOperand operand, int block) const {
    const std::byte* first = layout.row_of(operand, block, 0);
    const int64_t step = layout.operands[static_cast<int>(operand)].row_step;
    alignas(64) T numbers[L::width * parts];
    for (int lane = 0; lane < L::width; ++lane) {
      std::memcpy(numbers + lane * parts, first + places[lane].row * step + places[lane].column * bytes, bytes);
    }
    for (int part = 0; part < parts; ++part) L::load(numbers + part * L::width).store(buffer + part * L::width);
    return buffer;
  }
  HWY_NOINLINE void scatter(CellOperand operand, int block) const {
    std::byte* first = layout.row_of(operand, block, 0);
    const int64_t step = layout.operands[static_cast<int>(operand)].row_step;
    for (int lane = 0; lane < L::width; ++lane) {
      std::memcpy(first + places[lane].row * step + places[lane].column * bytes, buffer + lane * parts, bytes);
    }
  }

  const CellLayout& layout;
  bool adjoin;
  Place places[L::width]{};
  mutable T buffer[L::width * parts]{};
};

struct Runner {
  template <class Pass, class SomeUnits>
  static HWY_NOINLINE void apply(const SomeUnits& units) {
    Pass().apply(units);
  }

  template <class Pass>
  static void run_rows(const CellLayout& layout, Range rows, int64_t columns) {
    constexpr int64_t width = Pass::Lane::width;
    Units<typename Pass::Lane, typename Pass::Element> adjoining{layout, true};
    Units<typename Pass::Lane, typename Pass::Element> rest{layout, false};
    int taken = 0;
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      int64_t column = 0;
      for (; column + width <= columns; column += width) {
        adjoining.places[0] = {row, column};
        apply<Pass>(adjoining);
      }
      for (; column < columns; ++column) {
        rest.places[taken] = {row, column};
        taken = (taken + 1) % width;
        if (taken == 0) apply<Pass>(rest);
      }
    }
    if (taken == 0) return;
    // Spare lanes repeat the last unit, and store the same results again.
    std::fill(rest.places + taken, rest.places + width, rest.places[taken - 1]);
    apply<Pass>(rest);
  }

  template <class Pass>
  static void run(const CellProblem& problem) {
    const CellLayout layout(problem);
    const double cycles_per_byte = 3;
    const int64_t bytes = problem.batch() * problem.units() * element_size(problem.after.dtype);
    parallel_ranges(problem.batch(), 1, threads_for(cycles_per_byte * static_cast<double>(bytes)),
                    [&](Range rows) HWY_ATTR { run_rows<Pass>(layout, rows, problem.units()); });
  }
};

void run_cell(const CellProblem& problem) {
  if (real_dtype(problem.after.dtype) == f64) return run_cell_pass<Runner, Lanes<double>>(problem);
  run_cell_pass<Runner, Lanes<float>>(problem);
}

}  // namespace
}  // namespace argand::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace argand::kernels::cpu {

HWY_EXPORT(run_cell);

void cell_rows(const CellProblem& problem) { HWY_DYNAMIC_DISPATCH(run_cell)(problem); }

}  // namespace argand::kernels::cpu
#endif
