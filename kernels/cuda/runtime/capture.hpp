#pragma once

#include <argand/core/capture.hpp>
#include <argand/kernels/cuda/runtime/capture_memory.hpp>
#include <argand/kernels/cuda/runtime/context.hpp>

#include <string_view>

// Stream capture records work into a CUDA graph. Each way into the back end first asks `recording_on`.
namespace argand::kernels::cuda {

/// A Recording is one capture, and all that its graph uses. It lives as long as the graph.
class Recording : public detail::Capture {
 public:
  explicit Recording(Device device) : device_(device), memory_(Arena::make(device)), constants_(device) {}

  Device device() const { return device_; }
  /// Returns the stream on which the work is being recorded.
  virtual Stream stream() const = 0;
  /// Returns the allocator for the tensors and workspace of the recorded work.
  detail::Allocator& memory() { return *memory_; }
  /// Returns a pinned copy, which each replay can upload.
  const std::byte* constant(const std::byte* from, int64_t bytes) { return constants_.add(from, bytes); }

  void keep_alive(std::shared_ptr<const void> resource) final;

  /// Whether the recorded work writes or reads the GPU's record of index faults.
  bool follows_indices = false;

 private:
  Device device_;
  Arena::Owner memory_;
  PinnedConstants constants_;
  std::mutex mutex_;
  std::vector<std::shared_ptr<const void>> resources_;
};

/// Readies the GPU's stream for work from this thread. Returns null if that work will run, and not be captured.
Recording* recording_on(Device device);

/// Returns the capture of a step that this thread is making, on any GPU, or null.
Recording*& own_recording();

/// Readies the stream as `recording_on` does, and throws DeviceError if it is being captured. `what` completes
/// "... cannot be captured".
void refuse_capture(Device device, std::string_view what);

/// Returns a number that grows with each call, to tell which captures came after an allocation.
int64_t next_timestamp();
/// Returns the graphs of other libraries that have recorded work since then. Which memory that work uses is not known.
std::vector<std::shared_ptr<Recording>> foreign_graphs_since(Device device, int64_t timestamp);
/// Frees what belonged to those that are gone. A user's deleter may run, so the caller holds no lock that it may need.
void collect_foreign_graphs(Device device);

}  // namespace argand::kernels::cuda
