#pragma once

#include <argand/kernels/cuda/backend.hpp>

#include <cuda_runtime_api.h>

#include <atomic>
#include <mutex>
#include <vector>

// Every part of the back end needs these: error checks, the current GPU, state for each GPU, and events.
namespace argand::kernels::cuda {

/// Throws DeviceError or MemoryError for a failure, with advice on what to do about it.
void check(cudaError_t status, const char* call, Device device);

/// Returns the number of GPUs, after checking that `device` is one of them.
int checked_gpu_count(Device device);

/// Returns the major number of the compute capability.
int generation_of(Device device);

/// Makes a GPU the thread's current one, and then restores the user's.
class CurrentDevice {
 public:
  explicit CurrentDevice(Device device);
  CurrentDevice(const CurrentDevice&) = delete;
  CurrentDevice& operator=(const CurrentDevice&) = delete;
  ~CurrentDevice();

 private:
  int outer_ = 0;
  bool changed_ = false;
};

/// While it lives, this thread may allocate, and wait for work that is not captured, without invalidating a capture.
class RelaxedCaptureMode {
 public:
  explicit RelaxedCaptureMode(Device device);
  RelaxedCaptureMode(const RelaxedCaptureMode&) = delete;
  RelaxedCaptureMode& operator=(const RelaxedCaptureMode&) = delete;
  ~RelaxedCaptureMode();

 private:
  cudaStreamCaptureMode other_mode_ = cudaStreamCaptureModeRelaxed;
};

/// Returns the one T of a GPU, which is made on first use while that GPU is current. It is never destroyed: the driver
/// may be gone by then, and static tensors may not be.
template <class T>
T& per_device(Device device) {
  const int count = checked_gpu_count(device);
  static auto* const slots = new std::vector<std::atomic<T*>>(count);
  std::atomic<T*>& slot = (*slots)[device.index()];
  if (slot == nullptr) {
    static std::mutex mutex;
    const std::lock_guard lock(mutex);
    const CurrentDevice current(device);
    const RelaxedCaptureMode relaxed(device);
    if (slot == nullptr) slot = new T(device);
  }
  return *slot;
}

/// An Event wraps a CUDA event, which marks a point in the work of one GPU.
class Event {
 public:
  explicit Event(Device device, bool timed = false);
  Event(const Event&) = delete;
  Event& operator=(const Event&) = delete;
  ~Event();

  /// Marks the end of the work queued so far.
  void record() const { record(stream_of(device_)); }
  void record(Stream stream) const;
  /// Makes a stream of any GPU wait for the event.
  void make_stream_wait(Device device, Stream stream) const;
  /// Returns true also if the event was never recorded.
  bool has_passed() const;
  /// Makes the host wait, unless it has passed.
  void wait() const;
  float milliseconds_since(const Event& start) const;

 private:
  Device device_;
  cudaEvent_t event_ = nullptr;
};

}  // namespace argand::kernels::cuda
