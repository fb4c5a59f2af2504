#include <argand/kernels/cpu/backend.hpp>
#include <argand/kernels/cpu/scan/line_tiles.hpp>

namespace argand::kernels::cpu {
namespace {

void scan_tiles(const ScanProblem& problem) {
  problem.is_filter() ? direct_form_tiles(problem) : first_order_tiles(problem);
}

}  // namespace

Family<ScanProblem> scan_family() { return {{"tiles", plan_of<scan_tiles>}}; }

}  // namespace argand::kernels::cpu
