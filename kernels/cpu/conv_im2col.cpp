// Convolution as a product with the im2col matrix, of which only one cache-sized block exists at a time.
#include <argand/kernels/cpu/backend.hpp>
#include <argand/kernels/cpu/correlation.hpp>

namespace argand::kernels::cpu {
namespace {

/// For each group: positions x channels.
Matrix by_position(const View& activations) { return {activations, {1}, {0, 3, 4, 5}, {2}}; }

/// For each group: result channels x (tap, signal channel).
Matrix by_filter(const View& weight) { return {weight, {0}, {1}, {3, 4, 5, 2}}; }

}  // namespace

void conv_im2col(const ConvProblem& problem) {
  if (problem.computed == ConvOperand::weight) {
    const Correlation operands = grouped(problem);
    const Patches patches(operands, problem.conjugated == ConvOperand::input);
    const TransposedFactor left(patches);
    const Matrix outputs = by_position(operands.result);
    const MatrixFactor right(outputs.transposed(), problem.conjugated == ConvOperand::output);
    return multiply({&left, &right, outputs.rows.count(), by_filter(operands.weight).transposed()});
  }
  for_each_correlation(problem, [&](const Correlation& correlation) {
    const Patches patches(correlation, false);
    const MatrixFactor filters(by_filter(correlation.weight), problem.conjugated == ConvOperand::weight);
    multiply({&patches, &filters, patches.depth(), by_position(correlation.result),
              correlation.bias ? by_position(correlation.bias) : Matrix()});
  });
}

}  // namespace argand::kernels::cpu
