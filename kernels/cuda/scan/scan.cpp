#include <argand/kernels/cuda/families.hpp>
#include <argand/kernels/cuda/scan/scan_lines.hpp>

namespace argand::kernels::cuda {
namespace {

void scan_segments(const ScanProblem& problem) {
  problem.is_filter() ? direct_form_segments(problem) : first_order_segments(problem);
}

}  // namespace

ScanLines::ScanLines(const ScanProblem& problem, const std::array<const View*, operands>& views, bool by_parts) {
  std::array<const View*, operands> present{};
  Axis parts{by_parts ? 2 : 1};
  for (int i = 0; i < operands; ++i) {
    if (views[i] == nullptr || !*views[i]) continue;
    present[i] = views[i];
    if (is_complex(views[i]->dtype)) parts.strides[i] = element_size(real_dtype(views[i]->dtype));
  }
  Shape others = problem.output.shape;
  others[problem.dim] = 1;
  const Shape order = problem.leading_operand().order();
  const Axes whole(present, others, order);
  axes.wrap(parts);
  for (int i = 0; i < whole.rank(); ++i) axes.wrap(whole[i]);
  adjacent = parts.size;
  for (int i = order.size() - 1; order[i] != problem.dim; --i) adjacent *= others[order[i]];
  if (problem.length() == 1) adjacent = axes.count();
}

Family<ScanProblem> scan_family() { return {{"segments", plan_of<scan_segments>}}; }

}  // namespace argand::kernels::cuda
