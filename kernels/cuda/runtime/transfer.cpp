#include <argand/kernels/cuda/index/index_faults.hpp>
#include <argand/kernels/cuda/runtime/capture.hpp>
#include <argand/kernels/cuda/runtime/context.hpp>
#include <argand/kernels/cuda/runtime/memory.hpp>
#include <argand/kernels/cuda/runtime/streams.hpp>

#include <array>
#include <cstring>

namespace argand::kernels::cuda {
namespace {

/// A copy from ordinary memory may wait for the GPU, so uploads pass through a ring of pinned segments. The host waits
/// only when it is a whole ring ahead.
class Uploader {
 public:
  explicit Uploader(Device device) : device_(device), drained_{Event(device), Event(device), Event(device)} {
    void* pinned = nullptr;
    check(cudaHostAlloc(&pinned, drained_.size() * segment_bytes, cudaHostAllocDefault), "cudaHostAlloc", device);
    ring_ = static_cast<std::byte*>(pinned);
  }

  void upload(const std::byte* from, std::byte* to, int64_t bytes) {
    const std::lock_guard lock(mutex_);
    const CurrentDevice current(device_);
    for (int64_t done = 0; done < bytes;) {
      if (used_ == segment_bytes) begin_next_segment();
      const int64_t piece = std::min(bytes - done, segment_bytes - used_);
      std::byte* staged = ring_ + segment_ * segment_bytes + used_;
      std::memcpy(staged, from + done, piece);
      check(cudaMemcpyAsync(to + done, staged, piece, cudaMemcpyHostToDevice, stream_of(device_)), "cudaMemcpyAsync",
            device_);
      used_ += detail::round_up(piece, 256);
      done += piece;
    }
  }

 private:
  static constexpr int64_t segment_bytes = int64_t{8} << 20;

  void begin_next_segment() {
    const std::size_t next = (segment_ + 1) % drained_.size();
    drained_[segment_].record();
    const RelaxedCaptureMode relaxed(device_);  // another thread may be capturing
    drained_[next].wait();
    segment_ = next;
    used_ = 0;
  }

  Device device_;
  std::mutex mutex_;
  std::array<Event, 3> drained_;
  std::byte* ring_ = nullptr;
  std::size_t segment_ = 0;
  int64_t used_ = 0;
};

void upload(const std::byte* from, std::byte* to, Device target, int64_t bytes) {
  Recording* const recording = recording_on(target);
  if (recording == nullptr) return per_device<Uploader>(target).upload(from, to, bytes);
  const CurrentDevice current(target);
  check(cudaMemcpyAsync(to, recording->constant(from, bytes), bytes, cudaMemcpyHostToDevice, stream_of(target)),
        "cudaMemcpyAsync", target);
}

void download(const std::byte* from, Device source, std::byte* to, int64_t bytes) {
  refuse_capture(source, "reading a tensor");
  const CurrentDevice current(source);
  check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToHost, stream_of(source)), "cudaMemcpyAsync", source);
  synchronize(source);
}

/// The copy follows the work of both GPUs, and the later work of both follows it.
void copy_between_gpus(const std::byte* from, Device source, std::byte* to, Device target, int64_t bytes) {
  for (const Device device : {source, target}) refuse_capture(device, "a copy between two GPUs");
  const Event written(source);
  written.record();
  written.make_stream_wait(target, stream_of(target));
  const Event copied(target);
  const CurrentDevice current(target);
  check(cudaMemcpyPeerAsync(to, target.index(), from, source.index(), bytes, stream_of(target)), "cudaMemcpyPeerAsync",
        target);
  copied.record();
  copied.make_stream_wait(source, stream_of(source));
  pass_on_faults(source, target);
}

}  // namespace

void move_bytes(const std::byte* from, Device source, std::byte* to, Device target, int64_t bytes) {
  if (source.is_cpu()) return upload(from, to, target, bytes);
  if (target.is_cpu()) return download(from, source, to, bytes);
  copy_between_gpus(from, source, to, target, bytes);
}

void synchronize(Device device) {
  drain(device);
  reclaim_memory(device);
  throw_recorded_fault(device);
}

}  // namespace argand::kernels::cuda
