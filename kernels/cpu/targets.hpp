#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace argand::kernels::cpu {

/// The instruction sets that this build has and this CPU runs, the best first.
std::vector<std::string> simd_targets();
std::string current_simd_target();

/// Switches every thread to one of `simd_targets()`. No kernel may be running.
void use_simd_target(std::string_view name);

}  // namespace argand::kernels::cpu
