#include <argand/core/precision.hpp>
#include <argand/kernels/copy.hpp>
#include <argand/kernels/doubled_weight.hpp>
#include <argand/kernels/elementwise.hpp>

namespace argand::kernels {
namespace {

using detail::parts;

/// One entry of every block, with the weight's shape; empty if the blocks lack it.
View block_entry(const ConvProblem& problem, const View& doubled, int row, int column) {
  const int rows = parts(problem.output.dtype);
  const int columns = parts(problem.input.dtype);
  if (row >= rows || column >= columns) return {};
  return doubled.slice(0, row, problem.weight.shape[0], rows).slice(1, column, problem.weight.shape[1], columns);
}

/// target = plus - minus, where either may be absent.
void subtract(const View& plus, const View& minus, const View& target) {
  if (!target) return;
  if (!minus) return copy(plus, target);
  if (!plus) return elementwise(Formula::Negate, {minus}, target);
  elementwise(Formula::Subtract, {plus, minus}, target);
}

}  // namespace

Shape doubled_weight_shape(const ConvProblem& problem) {
  Shape shape = problem.weight.shape;
  shape[0] *= parts(problem.output.dtype);
  shape[1] *= parts(problem.input.dtype);
  return shape;
}

void expand_weight(const ConvProblem& problem, const View& doubled) {
  // Computing the input applies the transposed block, which is the conjugate's.
  const bool flip = (problem.conjugated == ConvOperand::weight) != (problem.computed == ConvOperand::input);
  const auto entry = [&](int row, int column) { return block_entry(problem, doubled, row, column); };
  subtract(problem.weight.plane(0), {}, entry(0, 0));
  subtract(problem.weight.plane(0), {}, entry(1, 1));
  subtract(problem.weight.plane(1), {}, flip ? entry(0, 1) : entry(1, 0));
  subtract({}, problem.weight.plane(1), flip ? entry(1, 0) : entry(0, 1));
}

void fold_weight(const ConvProblem& problem, const View& doubled) {
  const auto entry = [&](int row, int column) { return block_entry(problem, doubled, row, column); };
  if (entry(1, 1)) {
    elementwise(Formula::Add, {entry(0, 0), entry(1, 1)}, problem.weight.plane(0));
  } else {
    copy(entry(0, 0), problem.weight.plane(0));
  }
  const bool flip = problem.conjugated == ConvOperand::output;
  subtract(flip ? entry(0, 1) : entry(1, 0), flip ? entry(1, 0) : entry(0, 1), problem.weight.plane(1));
}

}  // namespace argand::kernels
