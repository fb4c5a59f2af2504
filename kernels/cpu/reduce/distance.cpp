// This is the CPU's sum of squared distances. It squares and sums in two passes. Where that overflows, it does both
// again with scaled-down squares.
#include <argand/core/allocator.hpp>
#include <argand/kernels/cpu/backend.hpp>

#include <algorithm>
#include <cmath>
#include <span>

namespace argand::kernels::cpu {
namespace {

template <class T>
void add_squares(const DistanceProblem& problem) {
  const auto& [input, centre, output, divisor] = problem;
  const detail::Buffer memory(input.count() * element_size(output.dtype));
  const View squares = detail::dense_view(memory.data(), output.dtype, output.device, input.shape, input.order());
  elementwise(Formula::SquaredDistance, {input, centre}, squares);
  reduce({Reducer::sum, squares, output, divisor});
  const std::span results(reinterpret_cast<T*>(output.data), output.count());
  if (divisor <= 1 || std::ranges::none_of(results, [](T result) { return std::isinf(result); })) return;

  constexpr double shrink = 0x1p-64;
  const detail::Buffer spare(output.count() * element_size(output.dtype));
  View again = output;
  again.data = spare.data();
  elementwise(Formula::ScaledSquaredDistance, {input, centre, Scalar(shrink)}, squares);
  reduce({Reducer::sum, squares, again, divisor * shrink});
  for (std::size_t i = 0; i < results.size(); ++i) {
    if (std::isinf(results[i])) results[i] = spare.data<T>()[i];
  }
}

}  // namespace

void distance_passes(const DistanceProblem& problem) {
  problem.output.dtype == f64 ? add_squares<double>(problem) : add_squares<float>(problem);
}

}  // namespace argand::kernels::cpu
