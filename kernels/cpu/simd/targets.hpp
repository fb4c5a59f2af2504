#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

// The choice of kernels reads these properties of the processor. Tests pin them to stand in for other machines.
namespace argand::kernels::cpu {

/// Lists the instruction sets that this build has and this CPU runs, starting with the best.
std::vector<std::string> simd_targets();
std::string current_simd_target();

/// Switches every thread to one of `simd_targets()`. No kernel may be running.
void use_simd_target(std::string_view name);

/// Returns the size of a core's L2 cache that plans count on. By default that is the system's figure, clamped to
/// between 256 KiB and 2 MiB.
std::int64_t l2_cache_bytes();
/// Overrides that size. No kernel may be running.
void use_l2_cache_bytes(std::int64_t bytes);

}  // namespace argand::kernels::cpu
