#pragma once

#include <string>
#include <vector>

namespace argand {

/// The most threads that one CPU operation uses. Starts at OpenMP's default, which OMP_NUM_THREADS sets.
int num_threads();
void set_num_threads(int count);

struct RuntimeInfo {
  std::string version;
  /// The libraries behind the kernels, with their versions.
  std::vector<std::string> backends;
  /// The vector instruction set chosen for this CPU.
  std::string simd_target;
};

RuntimeInfo runtime_info();

}  // namespace argand
