#include <argand/kernels/attention.hpp>
#include <argand/kernels/cuda/families.hpp>

namespace argand::kernels::cuda {

Family<AttentionProblem> attention_family() { return {}; }

}  // namespace argand::kernels::cuda
