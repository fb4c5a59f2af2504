#include <argand/core/check.hpp>
#include <argand/kernels/cpu/backend.hpp>
#include <argand/kernels/cpu/parallel.hpp>
#include <argand/kernels/cpu/targets.hpp>
#include <argand/kernels/runtime.hpp>

namespace argand {

int num_threads() { return kernels::cpu::thread_limit(); }

void set_num_threads(int count) {
  constexpr int most = 1024;  // OpenMP ends the process when it cannot start a thread
  if (count < 1 || count > most) detail::fail("set_num_threads", "the count must be 1 to {}, but is {}", most, count);
  kernels::cpu::set_thread_limit(count);
}

RuntimeInfo runtime_info() { return {ARGAND_VERSION, kernels::cpu::libraries(), kernels::cpu::current_simd_target()}; }

}  // namespace argand
