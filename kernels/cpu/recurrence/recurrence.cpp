// These are the CPU's GRU and LSTM. "fused" packs the weights, and then takes some rows of the batch through the whole
// sequence with all their intermediate values in the cache. "steps" packs nothing, and so wins on a few steps of a
// large layer.
//
//   fused_sequence.*       the loops over threads and time, forward and backward
//   timeline.hpp           the addresses of a sequence's steps, and copies to and from the workspace
//   gate_map.*             a packed weight, and its three products in real numbers
//   sequence_kernels.*     the vector kernels: their table, and a product of any height
//   flush_to_zero.hpp      the scope that keeps subnormals out of long passes
//   fused_cells-inl.hpp    the cells on rows of a workspace
//   paired_lanes-inl.hpp   the lane type of the cells in single precision
//
// A cost is the cycles spent on other things than the arithmetic that both have in common.
#include <argand/core/precision.hpp>
#include <argand/kernels/cpu/backend.hpp>
#include <argand/kernels/cpu/recurrence/fused_sequence.hpp>
#include <argand/kernels/recurrence/steps.hpp>

namespace argand::kernels::cpu {
namespace {

double numbers_in(const GateWeights& map) {
  return static_cast<double>(map.weight.count() * detail::parts(map.weight.dtype));
}

double fused_overhead(const RecurrenceProblem& problem) {
  constexpr double cycles_to_pack = 2;
  constexpr double cycles_to_unpack = 2;
  constexpr double cycles_per_missing_unit = 100;
  double cycles = 0;
  for (const GateWeights* map : {&problem.from_input, &problem.from_hidden}) {
    // Training changes the weights between calls. The choice never reads the cache, so that every call has the same
    // bits.
    if (map->cache == nullptr || problem.sums) cycles += cycles_to_pack * numbers_in(*map);
    if (map->for_weight) cycles += cycles_to_unpack * numbers_in(*map);
  }
  // With so few units, the cell of "steps" gains by filling its vectors from several rows.
  const int64_t missing_units = std::max<int64_t>(4 - problem.units(), 0) * detail::parts(problem.state_dtype());
  return cycles + cycles_per_missing_unit * static_cast<double>(missing_units * problem.length() * problem.batch());
}

double steps_overhead(const RecurrenceProblem& problem) {
  constexpr double cycles_per_step = 8000;
  // Each step's product packs the weight anew, unless it has very few rows.
  const double cycles_per_number = problem.batch() > 4 ? 0.5 : 0.1;
  return static_cast<double>(problem.length() + 1) *
         (cycles_per_step + cycles_per_number * numbers_in(problem.from_hidden));
}

bool has_input(const RecurrenceProblem& problem) { return problem.input.count() > 0; }

}  // namespace

Family<RecurrenceProblem> recurrence_family() {
  return {{"steps", plan_of<recur_in_steps, steps_overhead>},
          {"fused", plan_of<recur_fused, fused_overhead, has_input>}};
}

}  // namespace argand::kernels::cpu
