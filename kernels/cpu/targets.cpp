#include <argand/core/check.hpp>
#include <argand/kernels/cpu/targets.hpp>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "argand/kernels/cpu/targets.cpp"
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

}  // namespace argand::kernels::cpu
#endif
