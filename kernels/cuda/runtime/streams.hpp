#pragma once

#include <argand/kernels/cuda/runtime/context.hpp>

#include <memory>

// A GPU's work may move from stream to stream, but each stream first waits for the one before. So the work has one
// order, and memory that is freed may be handed out again at once: whatever uses it next runs later.
namespace argand::kernels::cuda {

struct CaptureStatus {
  /// This is also true for the default stream while a blocking stream of that GPU is captured, which makes it unusable.
  bool is_captured = false;
  /// The graph is null unless the stream's own capture is valid.
  cudaGraph_t graph = nullptr;
  unsigned long long id = 0;
};

CaptureStatus capture_status(Device device, Stream stream);

/// Throws DeviceError unless the stream belongs to the GPU and means the same in all threads.
void require_usable_stream(std::string_view op, Device device, Stream stream);

/// Returns the GPU's stream for all threads. `stream_of` differs from it in a thread that captures a step.
Stream shared_stream(Device device);

/// A Timeline keeps the work that is not captured in one order across streams. It is thread-safe.
class Timeline {
 public:
  explicit Timeline(Device device);

  /// Puts a stream that is not being captured behind the work so far.
  void continue_on(Stream stream);
  /// After this the stream may be destroyed. While a capture of it is in the way, nothing happens.
  void leave(Stream stream);
  /// Returns an event behind the work so far, or null if a capture is in the way.
  std::shared_ptr<const Event> end();
  /// Returns how often the work has moved to another stream.
  int64_t switches() const { return switches_; }

  /// The library's own stream.
  const Stream own;

 private:
  /// Records `end_` on `last_`, unless that has been left.
  bool mark();

  Device device_;
  std::mutex mutex_;
  Stream last_;
  bool has_left_ = false;
  std::shared_ptr<Event> end_;
  std::atomic<int64_t> switches_ = 0;
};

/// Makes the host wait for the work queued on a GPU, and then lets go of what `release_after_work` had to keep.
void drain(Device device);
/// This only waits, so no user's deleter runs. The caller has refused a capture.
void wait_for_stream(Device device);

/// Lets go of something that queued work may use, once that work is done. The host waits for that; during a capture it
/// cannot, and the resource stays until the next `drain`.
void release_after_work(Device device, std::shared_ptr<const void> resource) noexcept;

/// A PrivateStream is not synchronised with any other stream.
class PrivateStream {
 public:
  explicit PrivateStream(Device device);
  PrivateStream(const PrivateStream&) = delete;
  PrivateStream& operator=(const PrivateStream&) = delete;
  ~PrivateStream();

  operator Stream() const { return stream_; }

 private:
  Stream stream_ = nullptr;
};

}  // namespace argand::kernels::cuda
