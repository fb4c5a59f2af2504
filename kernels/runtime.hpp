#pragma once

#include <argand/core/accuracy.hpp>
#include <argand/core/device.hpp>

#include <string>
#include <vector>

namespace argand {

/// The most threads that one CPU operation uses. Starts at OpenMP's default, which OMP_NUM_THREADS sets.
int num_threads();
void set_num_threads(int count);

/// Whether a GPU keeps to kernels that give the same bits in every run, as the CPU always does. Off at first.
bool deterministic();
void set_deterministic(bool enabled);

/// What convolutions and matrix products keep to, on all threads, unless their options say otherwise. `checked` at
/// first. A backward pass keeps to what its forward call did.
Accuracy accuracy();
void set_accuracy(Accuracy wanted);

/// Waits for the work queued on the device, and throws what went wrong in it. Reading a tensor does the same.
void synchronize(Device device);

struct RuntimeInfo {
  std::string version;
  /// The libraries behind the kernels, with their versions.
  std::vector<std::string> backends;
  /// The vector instruction set chosen for this CPU.
  std::string simd_target;
  /// The model of each GPU.
  std::vector<std::string> gpus;
};

RuntimeInfo runtime_info();

}  // namespace argand
