#include <argand/kernels/attention.hpp>
#include <argand/kernels/cpu/backend.hpp>

namespace argand::kernels::cpu {

Family<AttentionProblem> attention_family() { return {}; }

}  // namespace argand::kernels::cpu
