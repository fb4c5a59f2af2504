#include <argand/kernels/cuda/families.hpp>
#include <argand/kernels/scan.hpp>

namespace argand::kernels::cuda {

Family<ScanProblem> scan_family() { return {}; }

}  // namespace argand::kernels::cuda
