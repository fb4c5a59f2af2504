#include <argand/core/check.hpp>
#include <argand/kernels/cpu/simd/targets.hpp>

#include <unistd.h>

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "argand/kernels/cpu/simd/targets.cpp"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace argand::kernels::cpu::HWY_NAMESPACE {
namespace {

int64_t running_target() { return HWY_TARGET; }

}  // namespace
}  // namespace argand::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace argand::kernels::cpu {
namespace {

HWY_EXPORT(running_target);

// Asked once, because asking again would reset Highway's choice.
const std::vector<int64_t>& usable_targets() {
  static const std::vector<int64_t> targets = hwy::SupportedAndGeneratedTargets();
  return targets;
}

int64_t& assumed_l2_bytes() {
  static int64_t bytes = [] {
    long reported = 0;
#ifdef _SC_LEVEL2_CACHE_SIZE
    reported = sysconf(_SC_LEVEL2_CACHE_SIZE);
#endif
    return std::clamp(reported > 0 ? reported : 512L << 10, 256L << 10, 2L << 20);
  }();
  return bytes;
}

}  // namespace

std::vector<std::string> simd_targets() {
  std::vector<std::string> names;
  for (const int64_t target : usable_targets()) names.emplace_back(hwy::TargetName(target));
  return names;
}

std::string current_simd_target() { return hwy::TargetName(HWY_DYNAMIC_DISPATCH(running_target)()); }

void use_simd_target(std::string_view name) {
  for (const int64_t target : usable_targets()) {
    if (hwy::TargetName(target) == name) return hwy::GetChosenTarget().Update(target);
  }
  detail::fail("use_simd_target", "this build and CPU have no target '{}'", name);
}

int64_t l2_cache_bytes() { return assumed_l2_bytes(); }
void use_l2_cache_bytes(int64_t bytes) { assumed_l2_bytes() = bytes; }

}  // namespace argand::kernels::cpu
#endif
