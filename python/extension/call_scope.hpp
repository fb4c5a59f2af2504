#pragma once

#include <argand/kernels/gpu_interop.hpp>
#include <argand/kernels/tf32_scope.hpp>
#include <argand/python/extension/gpu_memory.hpp>

#include <optional>

namespace argand::python {

/// PyTorch's state at a call. All but the threads concern only a GPU.
struct Settings {
  int threads;
  /// The bits of a cudaStream_t.
  std::uintptr_t stream = 0;
  bool deterministic = false;
  /// PyTorch's flag for this kind of operation.
  bool tf32 = false;
  /// See GpuAllocations.
  nb::object allocate{};
};

/// While it lives, other Python threads run, and this one's operations on `device` follow the settings. A GPU has one
/// stream at a time, so its calls take turns. They wait for that without the GIL, which the one before may need.
class CallScope {
 public:
  CallScope(const Settings& settings, Device device);

 private:
  WithoutGil without_gil_;
  kernels::Tf32Scope tf32_;
  std::optional<cuda::StreamScope> stream_;
  std::optional<GpuAllocations> allocations_;
};

}  // namespace argand::python
