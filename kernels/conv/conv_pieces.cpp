#include <argand/kernels/conv/conv_pieces.hpp>

namespace argand::kernels {
namespace {

using detail::ceil_div;
using detail::floor_div;

Span within(Span span, int64_t size) {
  const int64_t first = std::clamp<int64_t>(span.first, 0, size);
  return {first, std::clamp(span.last, first, size)};
}

ConvProblem narrowed(ConvProblem problem, ConvOperand cut, int dim, Span kept) {
  Span inputs = kept;
  Span outputs = kept;
  if (dim > 0) {
    ConvAxis& axis = problem.axes[dim - 2];
    const AxisPiece piece(axis, problem.weight.shape[dim], problem.input.shape[dim], problem.output.shape[dim], cut,
                          kept);
    inputs = piece.inputs;
    outputs = piece.outputs;
    axis.padding = piece.padding;
  }
  problem.input = problem.input.slice(dim, inputs.first, inputs.size());
  problem.output = problem.output.slice(dim, outputs.first, outputs.size());
  return problem;
}

}  // namespace

AxisPiece::AxisPiece(const ConvAxis& axis, int64_t taps, int64_t input_size, int64_t output_size, ConvOperand cut,
                     Span kept)
    : inputs(kept), outputs(kept) {
  if (cut == ConvOperand::output) {
    inputs =
        within({kept.first * axis.stride - axis.padding, axis.covered(kept.last, taps) - axis.padding}, input_size);
  } else {
    outputs = within({ceil_div(kept.first + axis.padding - axis.extent(taps) + 1, axis.stride),
                      floor_div(kept.last - 1 + axis.padding, axis.stride) + 1},
                     output_size);
  }
  padding = axis.padding + inputs.first - outputs.first * axis.stride;
}

void for_each_piece(const ConvProblem& problem, ConvOperand cut, int64_t most_positions,
                    const std::function<void(const ConvProblem&)>& visit) {
  const View& view = cut == ConvOperand::input ? problem.input : problem.output;
  const int64_t positions = view.count() / view.shape[1];
  if (positions <= std::max<int64_t>(most_positions, 1)) return visit(problem);
  int dim = 0;
  while (dim == 1 || view.shape[dim] == 1) ++dim;
  const int64_t size = view.shape[dim];
  const int64_t longest = std::max<int64_t>(most_positions / (positions / size), 1);
  const int64_t length = ceil_div(size, ceil_div(size, longest));
  for (int64_t first = 0; first < size; first += length) {
    for_each_piece(narrowed(problem, cut, dim, {first, std::min(first + length, size)}), cut, most_positions, visit);
  }
}

}  // namespace argand::kernels
