#include <argand/core/precision.hpp>
#include <argand/kernels/elementwise.hpp>
#include <argand/kernels/gemm.hpp>
#include <argand/kernels/recurrence/steps.hpp>
#include <argand/kernels/reduce.hpp>
#include <argand/kernels/staging.hpp>

namespace argand::kernels {
namespace {

using detail::row_major_order;
using detail::with_domain;

/// A row-major array that lives as long as one pass.
struct Temporary {
  Temporary(const Shape& shape, DType dtype, Device device)
      : buffer(detail::product(shape) * element_size(dtype), device),
        view(detail::dense_view(buffer.data(), dtype, device, shape, row_major_order(shape.size()))) {}

  detail::Buffer buffer;
  View view;
};

/// An optional operand in a given dtype. A row-major one is also aligned to an element, as the cells need.
struct Operand : Staged {
  static Operand row_major(const View& given, DType dtype) {
    return {given, dtype, row_major_order(given.rank()), element_size(dtype)};
  }
  /// Products take either order of a matrix, and real factors beside complex ones.
  static Operand factor(const View& given, DType precision, bool complex = false) {
    return {given, with_domain(precision, complex || is_complex(given.dtype)), given.order(), 1};
  }

  Operand(const View& given, DType dtype, const Shape& order, int64_t alignment)
      : Staged(given, given.rank() > 0 ? dtype : given.dtype, order, alignment) {
    load();
  }
};

/// Joins time and batch, in a sequence whose steps follow each other in memory.
View all_rows(const View& sequence) {
  const int64_t row_step = sequence.strides[sequence.shape[1] == 1 ? 0 : 1];
  return {sequence.data,
          sequence.dtype,
          sequence.device,
          {sequence.shape[0] * sequence.shape[1], sequence.shape[2]},
          {row_step, 1}};
}

Temporary projected_input(const RecurrenceProblem& problem) {
  const GateWeights& map = problem.from_input;
  const Operand input(problem.input, problem.input.dtype, row_major_order(3), 1);
  const Operand bias = Operand::factor(map.bias, problem.state_dtype());
  // A complex bias needs a complex factor.
  const Operand weight = Operand::factor(map.weight, problem.state_dtype(),
                                         is_complex(map.bias.dtype) && !is_complex(problem.input.dtype));
  Temporary projected({problem.length(), problem.batch(), map.weight.shape[0]},
                      promote_types(problem.input.dtype, weight.view().dtype), problem.input.device);
  gemm({all_rows(input.view()), weight.view().transpose(0, 1), all_rows(projected.view), bias.view(), false, false,
        problem.accuracy});
  return projected;
}

void run_steps(const RecurrenceProblem& problem, const View& states, const View& sums) {
  const StepOrder order{problem.length(), problem.reversed};
  const Temporary projected = projected_input(problem);
  const Operand inputs = Operand::row_major(projected.view, states.dtype);
  const Operand bias = Operand::row_major(problem.from_hidden.bias, states.dtype);
  const Operand weight = Operand::factor(problem.from_hidden.weight, states.dtype);
  const View matrix = weight.view().transpose(0, 1);
  CellProblem step{.kind = problem.kind, .bias = bias.view(), .keeps_sums = static_cast<bool>(problem.sums)};
  copy(problem.initial, states.select(1, order.start()));
  for (int64_t i = 0; i < order.length; ++i) {
    const int64_t now = order.time(i);
    step.sums = sums.select(0, step.keeps_sums ? now : 0);
    step.before = states.select(1, order.before(now));
    step.after = states.select(1, order.after(now));
    step.projected = inputs.view().select(0, now);
    const View products = step.sums.slice(1, 0, matrix.shape[1]);
    gemm({step.before.select(0, 0), matrix, products, {}, false, false, problem.accuracy});
    cell(step);
  }
  copy(states.select(0, 0).slice(0, order.after(0), order.length), problem.output);
  copy(states.select(1, order.end()), problem.last);
}

void forward_in_steps(const RecurrenceProblem& problem) {
  if (problem.states) return run_steps(problem, problem.states, problem.sums);
  const View& last = problem.last;
  const Temporary states(detail::inserted(last.shape, 1, problem.length() + 1), last.dtype, last.device);
  // Sums that are not kept have one entry, which all steps share.
  const Temporary sums({1, problem.batch(), 4 * problem.units()}, last.dtype, last.device);
  run_steps(problem, states.view, sums.view);
}

/// Puts the cotangents of the output and the last state in their places among those of all states.
Temporary cotangents_of_states(const RecurrenceProblem& problem) {
  const StepOrder order{problem.length(), problem.reversed};
  Temporary all(problem.states.shape, problem.states.dtype, problem.states.device);
  fill(all.view, 0);
  if (problem.for_output) copy(problem.for_output, all.view.select(0, 0).slice(0, order.after(0), order.length));
  const View at_end = all.view.select(1, order.end());
  if (problem.for_last) elementwise(Formula::Add, {at_end, problem.for_last}, at_end);
  return all;
}

/// Backpropagation through time. Fills `for_sums` and the initial state's gradient.
void pull_back_steps(const RecurrenceProblem& problem, const View& for_sums) {
  const StepOrder order{problem.length(), problem.reversed};
  const View& states = problem.states;
  const Temporary for_states = cotangents_of_states(problem);
  const Temporary through_weight({problem.batch(), problem.units()}, states.dtype, states.device);
  const Operand given = Operand::factor(problem.from_hidden.weight, states.dtype);
  // cuBLAS conjugates only a factor that it transposes, so each product would make its own conjugate copy.
  const bool conjugates = states.device.is_cpu() || !is_complex(given.view().dtype);
  const Temporary conjugate(conjugates ? Shape{0} : given.view().shape, states.dtype, states.device);
  if (!conjugates) elementwise(Formula::Conjugate, {given.view()}, conjugate.view);
  const View& weight = conjugates ? given.view() : conjugate.view;

  CellProblem step{.kind = problem.kind};
  for (int64_t i = order.length - 1; i >= 0; --i) {
    const int64_t now = order.time(i);
    step.sums = problem.sums.select(0, now);
    step.before = states.select(1, order.before(now));
    step.after = states.select(1, order.after(now));
    step.for_sums = for_sums.select(0, now);
    step.for_before = for_states.view.select(1, order.before(now));
    step.for_after = for_states.view.select(1, order.after(now));
    cell(step);
    if (i == 0 && !problem.for_initial) return;
    step.through_weight = through_weight.view;
    const View for_products = step.for_sums.slice(1, 0, weight.shape[0]);
    gemm({for_products, weight, step.through_weight, {}, false, conjugates, problem.accuracy});
  }
  elementwise(Formula::Add, {step.for_before.select(0, 0), step.through_weight}, problem.for_initial.select(0, 0));
  if (problem.kind == CellKind::lstm) copy(step.for_before.select(0, 1), problem.for_initial.select(0, 1));
}

void parameter_gradients(const GateWeights& map, const View& operand, const View& for_shares, Accuracy accuracy) {
  if (map.for_weight) {
    const Operand rows(operand, operand.dtype, row_major_order(3), 1);
    gemm({for_shares.transpose(0, 1), all_rows(rows.view()), map.for_weight, {}, false, true, accuracy});
  }
  if (map.for_bias) {
    reduce(
        {Reducer::sum, is_complex(map.for_bias.dtype) ? for_shares : for_shares.plane(0), map.for_bias.unsqueeze(0)});
  }
}

void gradient_in_steps(const RecurrenceProblem& problem) {
  const View& sums = problem.sums;
  const Temporary all_sums(sums.shape, sums.dtype, sums.device);
  pull_back_steps(problem, all_sums.view);

  const View for_sums = all_rows(all_sums.view);
  const int64_t columns = problem.from_hidden.weight.shape[0];
  const View for_shares = for_sums.slice(1, 0, columns);
  const StepOrder order{problem.length(), problem.reversed};
  const View earlier = problem.states.select(0, 0).slice(0, order.before(0), order.length);
  parameter_gradients(problem.from_hidden, earlier, for_shares, problem.accuracy);

  // The input's share of a GRU's candidate is in the fourth block, so that takes the place of the third.
  const int64_t units = problem.units();
  if (problem.kind == CellKind::gru) copy(for_sums.slice(1, 3 * units, units), for_sums.slice(1, 2 * units, units));
  parameter_gradients(problem.from_input, problem.input, for_shares, problem.accuracy);
  if (!problem.for_input) return;
  const Operand weight = Operand::factor(problem.from_input.weight, sums.dtype);
  gemm({for_shares, weight.view(), all_rows(problem.for_input), {}, false, true, problem.accuracy});
}

}  // namespace

void recur_in_steps(const RecurrenceProblem& problem) {
  problem.is_gradient ? gradient_in_steps(problem) : forward_in_steps(problem);
}

}  // namespace argand::kernels
