#include <argand/core/precision.hpp>
#include <argand/kernels/conv/doubled_weight.hpp>

namespace argand::kernels {
namespace {

using detail::parts;

/// The rows go with the parts of the output, and the columns with those of the input.
Blocks blocks_of(const ConvProblem& problem, const View& doubled) {
  const int rows = parts(problem.output.dtype);
  const int columns = parts(problem.input.dtype);
  const View first = doubled.slice(0, 0, problem.weight.shape[0], rows).slice(1, 0, problem.weight.shape[1], columns);
  return {first, rows, columns, doubled.strides[0], doubled.strides[1]};
}

}  // namespace

Shape doubled_weight_shape(const ConvProblem& problem) {
  Shape shape = problem.weight.shape;
  shape[0] *= parts(problem.output.dtype);
  shape[1] *= parts(problem.input.dtype);
  return shape;
}

BlockCopy weight_doubling(const ConvProblem& problem, const View& doubled) {
  // Computing the input applies the transposed block, which is the conjugate's.
  const bool flip = (problem.conjugated == ConvOperand::weight) != (problem.computed == ConvOperand::input);
  const Terms real{.first = 0};
  const Terms above{.second = 1, .subtract = !flip};
  const Terms below{.second = 1, .subtract = flip};
  return {Blocks::of(problem.weight), blocks_of(problem, doubled), {real, above, below, real}};
}

BlockCopy gradient_folding(const ConvProblem& problem, const View& doubled) {
  const Terms diagonal{0, 3};
  const Terms across = problem.conjugated == ConvOperand::output ? Terms{1, 2, true} : Terms{2, 1, true};
  return {blocks_of(problem, doubled), Blocks::of(problem.weight), {diagonal, across}};
}

}  // namespace argand::kernels
