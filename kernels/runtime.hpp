#pragma once

#include <argand/core/accuracy.hpp>
#include <argand/core/device.hpp>

#include <string>
#include <vector>

namespace argand {

/// Controls the most threads that one CPU operation uses. The default is OpenMP's, which OMP_NUM_THREADS sets.
int num_threads();
void set_num_threads(int count);

/// Controls whether a GPU uses only kernels that give the same bits in every run, as the CPU always does. It is off by
/// default.
bool deterministic();
void set_deterministic(bool enabled);

/// Controls the accuracy of convolutions and matrix products on all threads, unless their options say otherwise. The
/// default is `checked`. A backward pass uses the setting of its forward call.
Accuracy accuracy();
void set_accuracy(Accuracy wanted);

/// Waits for the work queued on the device, and throws any error that occurred in it. Reading a tensor does the same.
void synchronize(Device device);

/// Describes this build of the library and the machine that it runs on.
struct RuntimeInfo {
  std::string version;
  /// The libraries behind the kernels, with their versions.
  std::vector<std::string> backends;
  /// The vector instruction set chosen for this CPU.
  std::string simd_target;
  /// The model name of each GPU.
  std::vector<std::string> gpus;
};

RuntimeInfo runtime_info();

}  // namespace argand
