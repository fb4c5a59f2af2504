// This file finds out whether work is being captured, and follows the captures that other libraries begin.
#include <argand/core/check.hpp>
#include <argand/core/dry_run.hpp>
#include <argand/core/storage.hpp>
#include <argand/kernels/cuda/runtime/capture.hpp>
#include <argand/kernels/cuda/runtime/streams.hpp>

#include <list>

namespace argand::kernels::cuda {
namespace {

using detail::fail;

class ForeignRecording final : public Recording {
 public:
  ForeignRecording(Device device, Stream stream, const CaptureStatus& status)
      : Recording(device), id(status.id), last_(stream) {
    // CUDA drops the object once the graph, its executables and their launches are gone. The callback may not call
    // CUDA.
    auto flag = std::make_unique<Flag>(is_gone_);
    cudaUserObject_t object = nullptr;
    check(cudaUserObjectCreate(&object, flag.get(), raise, 1, cudaUserObjectNoDestructorSync), "cudaUserObjectCreate",
          device);
    static_cast<void>(flag.release());  // NOLINT(bugprone-unused-return-value): `raise` deletes it
    check(cudaGraphRetainUserObject(status.graph, object, 1, cudaGraphUserObjectMove), "cudaGraphRetainUserObject",
          device);
  }

  Stream stream() const override { return last_; }
  bool is_foreign() const override { return true; }
  void before_replay(std::string_view op, std::function<void()> /*action*/) override { refuse(op); }
  const std::byte* replay_value(std::string_view op, int64_t /*bytes*/,
                                std::function<void(std::byte*)> /*fill*/) override {
    refuse(op);
  }
  void replay_only_if(std::string_view op, std::function<bool()> /*holds*/) override { refuse(op); }

  void note_write(const std::shared_ptr<detail::Storage>& storage) override {
    const std::lock_guard lock(mutex_);
    written_.push_back(storage);
  }

  /// A capture may span several streams. Our work keeps one order among them, as it does outside.
  void continue_on(Stream stream) {
    const std::lock_guard lock(mutex_);
    last_use = next_timestamp();
    if (stream == last_) return;
    const Event handover(device());
    handover.record(last_);
    handover.make_stream_wait(device(), stream);
    last_ = stream;
  }

  /// Replays will change these storages without their versions, as a user's pointer would. Marking them during the
  /// capture would only add copies to the graph.
  void expose_written() {
    std::unique_lock lock(mutex_);
    const std::vector<std::weak_ptr<detail::Storage>> written = std::exchange(written_, {});
    lock.unlock();
    for (const auto& weak : written) {
      if (const auto storage = weak.lock()) storage->expose();
    }
  }

  bool is_gone() const { return *is_gone_; }

  const unsigned long long id;
  std::atomic<int64_t> last_use = 0;

 private:
  using Flag = std::shared_ptr<std::atomic<bool>>;

  static void CUDART_CB raise(void* flag) { **std::unique_ptr<Flag>(static_cast<Flag*>(flag)) = true; }

  [[noreturn]] void refuse(std::string_view op) const {
    fail<DeviceError>(op,
                      "its state on the host must advance at each replay, but the capture of {} was begun outside "
                      "Argand, which will not learn of the replays; use cuda::Graph, or do this outside the capture",
                      device());
  }

  Flag is_gone_ = std::make_shared<std::atomic<bool>>(false);
  std::mutex mutex_;
  Stream last_;
  std::vector<std::weak_ptr<detail::Storage>> written_;
};

struct ForeignGraphs {
  explicit ForeignGraphs(Device /*device*/) {}

  std::mutex mutex;
  std::list<std::shared_ptr<ForeignRecording>> all;
  /// Whether any has recorded work since `expose_written`.
  std::atomic<bool> has_new_work = false;
};

ForeignRecording& join_capture(Device device, Stream stream, const CaptureStatus& status) {
  auto& graphs = per_device<ForeignGraphs>(device);
  const std::lock_guard lock(graphs.mutex);
  auto found = std::ranges::find(graphs.all, status.id, &ForeignRecording::id);
  if (found == graphs.all.end()) {
    found = graphs.all.insert(found, std::make_shared<ForeignRecording>(device, stream, status));
  }
  (*found)->continue_on(stream);
  graphs.has_new_work = true;
  return **found;
}

void expose_written(Device device) {
  auto& graphs = per_device<ForeignGraphs>(device);
  if (!graphs.has_new_work) return;
  std::unique_lock lock(graphs.mutex);
  const auto all = graphs.all;
  graphs.has_new_work = false;
  lock.unlock();  // exposing a storage frees memory
  for (const auto& graph : all) graph->expose_written();
}

}  // namespace

void Recording::keep_alive(std::shared_ptr<const void> resource) {
  const std::lock_guard lock(mutex_);
  resources_.push_back(std::move(resource));
}

Recording*& own_recording() {
  thread_local Recording* recording = nullptr;
  return recording;
}

Recording* recording_on(Device device) {
  if (Recording* const own = own_recording()) {
    if (own->device() == device) return own;
    fail<DeviceError>("cuda::Graph", "a graph holds the work of one GPU, which is {}, but the step uses {}",
                      own->device(), device);
  }
  const Stream stream = shared_stream(device);
  const CaptureStatus status = capture_status(device, stream);
  if (status.graph != nullptr) return &join_capture(device, stream, status);
  if (status.is_captured) {
    fail<DeviceError>(to_string(device),
                      "the stream {} takes no work, since its capture into a CUDA graph has failed, or it is the "
                      "default stream and a blocking one is being captured; end the capture first",
                      static_cast<const void*>(stream));
  }
  per_device<Timeline>(device).continue_on(stream);
  expose_written(device);
  return nullptr;
}

void refuse_capture(Device device, std::string_view what) { detail::refuse_capture(to_string(device), device, what); }

int64_t next_timestamp() {
  static std::atomic<int64_t> clock = 0;
  return ++clock;
}

std::vector<std::shared_ptr<Recording>> foreign_graphs_since(Device device, int64_t timestamp) {
  auto& graphs = per_device<ForeignGraphs>(device);
  const std::lock_guard lock(graphs.mutex);
  std::vector<std::shared_ptr<Recording>> found;
  for (const auto& graph : graphs.all) {
    if (graph->last_use > timestamp && !graph->is_gone()) found.push_back(graph);
  }
  return found;
}

void collect_foreign_graphs(Device device) {
  auto& graphs = per_device<ForeignGraphs>(device);
  std::list<std::shared_ptr<ForeignRecording>> gone;
  std::unique_lock lock(graphs.mutex);
  for (auto next = graphs.all.begin(); next != graphs.all.end();) {
    if (const auto graph = next++; (*graph)->is_gone()) gone.splice(gone.end(), graphs.all, graph);
  }
  lock.unlock();
  for (const auto& graph : gone) graph->expose_written();
}

}  // namespace argand::kernels::cuda

argand::detail::Capture* argand::detail::capture_on(Device device) {
  return device.is_cpu() || is_dry_run() ? nullptr : kernels::cuda::recording_on(device);
}

void argand::detail::refuse_capture(std::string_view op, Device device, std::string_view what) {
  if (capture_on(device) == nullptr) return;
  fail<DeviceError>(op, "{} cannot be captured into a CUDA graph, but the stream of {} is being captured; {}", what,
                    device, "do it before or after the captured step");
}
