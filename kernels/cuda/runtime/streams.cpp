#include <argand/core/check.hpp>
#include <argand/kernels/cuda/runtime/capture.hpp>
#include <argand/kernels/cuda/runtime/streams.hpp>

namespace argand::kernels::cuda {
namespace {

using detail::fail;

/// The stream is a blocking one, so that a user's work on the default stream is in order with ours.
Stream make_own_stream(Device device) {
  Stream stream = nullptr;
  check(cudaStreamCreate(&stream), "cudaStreamCreate", device);
  return stream;
}

bool is_default(Stream stream) { return stream == nullptr || stream == cudaStreamLegacy; }

struct Selection {
  explicit Selection(Device device) : stream(per_device<Timeline>(device).own) {}

  std::atomic<Stream> stream;
  /// The thread that is inside a StreamScope holds this.
  std::recursive_mutex turn;
  /// The last stream that was found to belong to the GPU.
  Stream checked = nullptr;
};

struct DeferredReleases {
  explicit DeferredReleases(Device /*device*/) {}

  /// They must go without the lock, since an owner's deleter may release others.
  std::vector<std::shared_ptr<const void>> take() {
    const std::lock_guard lock(mutex);
    return std::exchange(resources, {});
  }

  std::mutex mutex;
  std::vector<std::shared_ptr<const void>> resources;
};

/// An event can be recorded only on a stream of its own GPU. CUDA has no direct way to ask before 12.8.
void require_stream_of(std::string_view op, Device device, Stream stream) {
  const CurrentDevice current(device);
  cudaEvent_t probe = nullptr;
  check(cudaEventCreateWithFlags(&probe, cudaEventDisableTiming), "cudaEventCreateWithFlags", device);
  const cudaError_t status = cudaEventRecord(probe, stream);
  check(cudaEventDestroy(probe), "cudaEventDestroy", device);
  if (status != cudaErrorInvalidResourceHandle) return check(status, "cudaEventRecord", device);
  cudaGetLastError();
  fail<DeviceError>(op, "the stream must belong to {}, but {} is of another GPU or context", device,
                    static_cast<const void*>(stream));
}

void require_selectable(std::string_view op, Device device, Stream stream) {
  if (own_recording() != nullptr) {
    fail<DeviceError>(op, "the stream cannot change inside a step that cuda::Graph captures; set it outside the step");
  }
  Stream& checked = per_device<Selection>(device).checked;
  if (stream == checked) return;
  require_usable_stream(op, device, stream);
  checked = stream;
}

}  // namespace

CaptureStatus capture_status(Device device, Stream stream) {
  const CurrentDevice current(device);  // which decides whose the default stream is
  cudaStreamCaptureStatus state = cudaStreamCaptureStatusNone;
  const cudaError_t status = cudaStreamIsCapturing(stream, &state);
  if (status == cudaErrorStreamCaptureImplicit) {
    cudaGetLastError();
    return {.is_captured = true};
  }
  check(status, "cudaStreamIsCapturing", device);
  CaptureStatus found{.is_captured = state != cudaStreamCaptureStatusNone};
  if (state == cudaStreamCaptureStatusActive) {
    check(cudaStreamGetCaptureInfo(stream, &state, &found.id, &found.graph), "cudaStreamGetCaptureInfo", device);
  }
  return found;
}

void require_usable_stream(std::string_view op, Device device, Stream stream) {
  if (stream == cudaStreamPerThread) {
    fail<DeviceError>(op, "all threads share the streams of {}, so none can be cudaStreamPerThread", device);
  }
  if (!is_default(stream)) require_stream_of(op, device, stream);
}

Stream shared_stream(Device device) { return per_device<Selection>(device).stream; }

Stream stream_of(Device device) {
  const Recording* const own = own_recording();
  return own != nullptr && own->device() == device ? own->stream() : shared_stream(device);
}

Stream ready_stream(Device device) {
  if (own_recording() != nullptr || !capture_status(device, shared_stream(device)).is_captured) recording_on(device);
  return stream_of(device);
}

void replace_stream(Device device, Stream stream) {
  constexpr std::string_view op = "cuda::set_stream";
  if (stream == stream_of(device)) return;
  Selection& selection = per_device<Selection>(device);
  const std::lock_guard lock(selection.turn);
  require_selectable(op, device, stream);
  auto& timeline = per_device<Timeline>(device);
  if (capture_status(device, stream).is_captured) {
    timeline.leave(selection.stream);
  } else {
    timeline.continue_on(stream);
  }
  selection.stream = stream;
}

Stream enter_stream(Device device, Stream stream) {
  Selection& selection = per_device<Selection>(device);
  std::unique_lock lock(selection.turn);
  require_selectable("cuda::StreamScope", device, stream);
  lock.release();
  return selection.stream.exchange(stream);
}

void leave_stream(Device device, Stream outer) noexcept try {
  Selection& selection = per_device<Selection>(device);
  const std::lock_guard lock(selection.turn, std::adopt_lock);
  per_device<Timeline>(device).leave(selection.stream.exchange(outer));
} catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the next call reports CUDA's sticky errors
}

Timeline::Timeline(Device device)
    : own(make_own_stream(device)), device_(device), last_(own), end_(std::make_shared<Event>(device)) {}

void Timeline::continue_on(Stream stream) {
  const std::lock_guard lock(mutex_);
  if (stream == last_ && !has_left_) return;
  if (!mark()) {
    fail<DeviceError>(to_string(device_),
                      "work on the stream {} must follow that on {}, which is being captured into a CUDA graph or "
                      "waits for one that is; end the capture first",
                      static_cast<const void*>(stream), static_cast<const void*>(last_));
  }
  // Even on a stream that was just left, since the handle may now be another's.
  end_->make_stream_wait(device_, stream);
  if (stream != last_) ++switches_;
  last_ = stream;
  has_left_ = false;
}

void Timeline::leave(Stream stream) {
  const std::lock_guard lock(mutex_);
  // The others last as long as the process.
  if (stream == last_ && stream != own && !is_default(stream)) has_left_ = mark();
}

std::shared_ptr<const Event> Timeline::end() {
  const std::lock_guard lock(mutex_);
  return mark() ? end_ : nullptr;
}

bool Timeline::mark() {
  if (has_left_) return true;
  if (capture_status(device_, last_).is_captured) return false;
  if (end_.use_count() > 1) end_ = std::make_shared<Event>(device_);
  end_->record(last_);
  return true;
}

void drain(Device device) {
  refuse_capture(device, "waiting for the GPU");
  const auto held_until_drained = per_device<DeferredReleases>(device).take();
  wait_for_stream(device);
}

void wait_for_stream(Device device) {
  const CurrentDevice current(device);
  check(cudaStreamSynchronize(stream_of(device)), "cudaStreamSynchronize", device);
}

void release_after_work(Device device, std::shared_ptr<const void> resource) noexcept try {
  const RelaxedCaptureMode relaxed(device);
  const bool may_wait = own_recording() == nullptr && !capture_status(device, shared_stream(device)).is_captured;
  if (const auto end = may_wait ? per_device<Timeline>(device).end() : nullptr) {
    end->wait();
    return resource.reset();
  }
  auto& [mutex, resources] = per_device<DeferredReleases>(device);
  const std::lock_guard lock(mutex);
  resources.push_back(std::move(resource));
} catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the next call reports CUDA's sticky errors
}

PrivateStream::PrivateStream(Device device) {
  const CurrentDevice current(device);
  check(cudaStreamCreateWithFlags(&stream_, cudaStreamNonBlocking), "cudaStreamCreateWithFlags", device);
}

PrivateStream::~PrivateStream() {
  if (cudaStreamDestroy(stream_) != cudaSuccess) cudaGetLastError();
}

}  // namespace argand::kernels::cuda
