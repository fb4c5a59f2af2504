#include <argand/kernels/cpu/simd/targets.hpp>
#include <argand/tests/support/machines.hpp>
#include <argand/tests/support/testing.hpp>

#include <fmt/core.h>

namespace argand::testing {
namespace {

using namespace kernels::cpu;

struct Machine {
  std::string name;
  std::string simd_target;
  int64_t l2_bytes;
  int threads;
};

std::vector<Machine> machines() {
  const std::vector<std::string> targets = simd_targets();
  const auto or_best = [&](const char* name) { return std::ranges::count(targets, name) > 0 ? name : targets.front(); };
  return {{"a small CPU", targets.back(), 256 << 10, 1},
          {"Zen 3", or_best("AVX2"), 512 << 10, 2},
          {"Skylake Xeon", or_best("AVX3"), 1 << 20, 4},
          {"Sapphire Rapids Xeon", or_best("AVX3"), 2 << 20, 2}};
}

void become(const Machine& machine) {
  use_simd_target(machine.simd_target);
  use_l2_cache_bytes(machine.l2_bytes);
  set_num_threads(machine.threads);
}

class MachineScope {
 public:
  explicit MachineScope(const Machine& machine) { become(machine); }
  MachineScope(const MachineScope&) = delete;
  MachineScope& operator=(const MachineScope&) = delete;
  ~MachineScope() { become(outer_); }

 private:
  Machine outer_{"", current_simd_target(), l2_cache_bytes(), num_threads()};
};

}  // namespace

void for_each_machine(const std::function<void()>& check) {
  if (!device().is_cpu()) return check();
  for (const Machine& machine : machines()) {
    SCOPED_TRACE(fmt::format("as {}, with {}", machine.name, machine.simd_target));
    const MachineScope scope(machine);
    check();
  }
}

}  // namespace argand::testing
