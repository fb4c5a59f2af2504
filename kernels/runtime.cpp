#include <argand/core/check.hpp>
#include <argand/kernels/cpu/backend.hpp>
#include <argand/kernels/cpu/simd/targets.hpp>
#include <argand/kernels/cpu/support/parallel.hpp>
#include <argand/kernels/cuda/backend.hpp>
#include <argand/kernels/runtime.hpp>

#include <atomic>

namespace argand {
namespace {

std::atomic<bool> deterministic_enabled = false;
std::atomic<Accuracy> usual_accuracy = Accuracy::checked;

}  // namespace

int num_threads() { return kernels::cpu::thread_limit(); }

void set_num_threads(int count) {
  constexpr int most = 1024;  // kernels keep workspace for each
  if (count < 1 || count > most) detail::fail("set_num_threads", "the count must be 1 to {}, but is {}", most, count);
  kernels::cpu::set_thread_limit(count);
}

bool deterministic() { return deterministic_enabled; }
void set_deterministic(bool enabled) { deterministic_enabled = enabled; }

Accuracy accuracy() { return usual_accuracy; }
void set_accuracy(Accuracy wanted) { usual_accuracy = wanted; }

void synchronize(Device device) {
  if (!device.is_cpu()) kernels::cuda::synchronize(device);
}

RuntimeInfo runtime_info() {
  RuntimeInfo info{ARGAND_VERSION, kernels::cpu::libraries(), kernels::cpu::current_simd_target(),
                   kernels::cuda::model_names()};
  std::ranges::move(kernels::cuda::libraries(), std::back_inserter(info.backends));
  return info;
}

}  // namespace argand
