#include <argand/kernels/cpu/backend.hpp>
#include <argand/kernels/scan.hpp>

namespace argand::kernels::cpu {

Family<ScanProblem> scan_family() { return {}; }

}  // namespace argand::kernels::cpu
