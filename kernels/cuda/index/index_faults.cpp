#include <argand/core/check.hpp>
#include <argand/kernels/cuda/index/index_faults.hpp>
#include <argand/kernels/cuda/runtime/capture.hpp>
#include <argand/kernels/cuda/runtime/context.hpp>
#include <argand/kernels/cuda/runtime/graph.hpp>
#include <argand/kernels/cuda/runtime/streams.hpp>
#include <argand/kernels/index_faults.hpp>
#include <argand/kernels/linalg/matrix_fault.hpp>

#include <limits>
#include <map>
#include <optional>
#include <set>

namespace argand::kernels::cuda {
namespace {

/// Returns a number for this thread which, unlike a std::thread::id, is never given to a later one.
int64_t this_thread() {
  static std::atomic<int64_t> count = 0;
  thread_local const int64_t number = ++count;
  return number;
}

/// What a kernel of some operation may find: a fault of a matrix, or else an index, which the operation calls `noun`.
struct FaultSite {
  friend bool operator==(const FaultSite&, const FaultSite&) = default;

  std::string op;
  std::string noun{};
  std::optional<MatrixFault> of_matrix{};
};

[[noreturn]] void fail_at(const FaultSite& site, const FaultRecord& fault, Device device) {
  constexpr std::string_view consequences =
      "so what was computed from it is wrong, and optimizer steps since then have changed nothing";
  if (!site.of_matrix) {
    detail::fail(site.op, "the {} {} is outside [0, {}); it was skipped on {}, {}", site.noun, fault.index, fault.limit,
                 device, consequences);
  }
  try {
    fail_matrix(*site.of_matrix, {site.op, fault.batch}, static_cast<int64_t>(~fault.inverted_position));
  } catch (const ValueError& error) {
    throw ValueError(fmt::format("{}. The work on {} went on, {}", error.what(), device, consequences));
  }
}

/// Tracks a GPU's fault record, and which threads must report a fault. Whoever uses it holds its mutex.
class FaultLog {
 public:
  explicit FaultLog(Device device) : device_(device) {}

  FaultRecord* record() {
    if (record_ == nullptr) {
      const CurrentDevice current(device_);
      // This may be during a capture, whose replays must not clear it.
      const RelaxedCaptureMode relaxed(device_);
      const PrivateStream stream(device_);
      void* memory = nullptr;
      check(cudaMalloc(&memory, sizeof(FaultRecord)), "cudaMalloc", device_);
      check(cudaMemsetAsync(memory, 0, sizeof(FaultRecord), stream), "cudaMemsetAsync", device_);
      check(cudaStreamSynchronize(stream), "cudaStreamSynchronize", device_);
      record_ = static_cast<FaultRecord*>(memory);
    }
    return record_;
  }

  /// Call this before work that writes or reads the record is queued or captured.
  void note_launch() {
    launchers_.insert(this_thread());
    Recording* const recording = recording_on(device_);
    if (recording == nullptr || recording->follows_indices) return;
    if (recording->is_foreign()) {
      recording->keep_alive(foreign_graphs_);
      has_unseen_replays_ = true;
    }
    recording->follows_indices = true;
  }

  int enter(const FaultSite& site) {
    note_launch();
    auto found = std::ranges::find(sites_, site);
    if (found == sites_.end()) found = sites_.insert(found, site);
    return static_cast<int>(found - sites_.begin()) + 1;
  }

  int next_launch() { return last_launch_ = last_launch_ % std::numeric_limits<int>::max() + 1; }

  void throw_fault() {
    if (!launchers_.empty() || has_unseen_replays_) read_record();
    const auto owed = owed_.extract(this_thread());
    if (owed.empty()) return;
    fail_at(sites_[owed.mapped().site - 1], owed.mapped(), device_);
  }

  bool owes_fault() const { return owed_.contains(this_thread()); }
  bool may_have_fault() const { return !launchers_.empty() || has_unseen_replays_ || owes_fault(); }

  void copy_fault(std::byte* flag) {
    const CurrentDevice current(device_);
    if (recording_on(device_) == nullptr && owes_fault()) {  // another thread has read the record, and cleared it
      return check(cudaMemsetAsync(flag, 1, sizeof(int), stream_of(device_)), "cudaMemsetAsync", device_);
    }
    note_launch();
    check(cudaMemcpyAsync(flag, &record()->site, sizeof(int), cudaMemcpyDeviceToDevice, stream_of(device_)),
          "cudaMemcpyAsync", device_);
  }

  std::mutex mutex;
  /// The GPUs that have sent this one a tensor since it was last read.
  std::set<int> sources;

 private:
  void read_record() {
    refuse_capture(device_, "reading a tensor");  // which may not be the GPU that is being read
    const CurrentDevice current(device_);
    FaultRecord fault{};
    check(cudaMemcpyAsync(&fault, record_, sizeof(fault), cudaMemcpyDeviceToHost, stream_of(device_)),
          "cudaMemcpyAsync", device_);
    wait_for_stream(device_);
    has_unseen_replays_ = foreign_graphs_.use_count() > 1;
    if (fault.site != 0) {
      clear();
      launchers_.insert(this_thread());
      for (const int64_t thread : launchers_) owed_.emplace(thread, fault);
    }
    launchers_.clear();
  }

  void clear() const {
    check(cudaMemsetAsync(record_, 0, sizeof(FaultRecord), stream_of(device_)), "cudaMemsetAsync", device_);
  }

  Device device_;
  std::vector<FaultSite> sites_;
  int last_launch_ = 0;
  FaultRecord* record_ = nullptr;
  /// The threads that may have written the record, or have acted on it, since it was read.
  std::set<int64_t> launchers_;
  std::map<int64_t, FaultRecord> owed_;
  /// Each graph of another library that uses the record holds a copy of this. Such a graph may run at any time.
  std::shared_ptr<const int> foreign_graphs_ = std::make_shared<const int>();
  bool has_unseen_replays_ = false;
};

}  // namespace

FaultWatch::FaultWatch(Device device, std::string_view op, std::string_view noun)
    : lock_(per_device<FaultLog>(device).mutex),
      record_(per_device<FaultLog>(device).record()),
      site_(per_device<FaultLog>(device).enter({std::string(op), std::string(noun)})) {}

FaultWatch::FaultWatch(Device device, std::string_view op, MatrixFault fault)
    : lock_(per_device<FaultLog>(device).mutex),
      record_(per_device<FaultLog>(device).record()),
      site_(per_device<FaultLog>(device).enter({.op = std::string(op), .of_matrix = fault})),
      launch_(per_device<FaultLog>(device).next_launch()) {}

std::unique_lock<std::mutex> watch_replay(Device device) {
  auto& fault_log = per_device<FaultLog>(device);
  std::unique_lock lock(fault_log.mutex);
  fault_log.note_launch();
  return lock;
}

bool may_have_fault_elsewhere(Device device) {
  const std::vector<Device> suspects = gpus_with_unread_faults(device);
  if (std::ranges::any_of(suspects, [&](Device suspect) { return suspect != device; })) return true;
  auto& fault_log = per_device<FaultLog>(device);
  const std::lock_guard lock(fault_log.mutex);
  return fault_log.owes_fault();
}

void pass_on_faults(Device source, Device target) {
  auto& fault_log = per_device<FaultLog>(target);
  const std::lock_guard lock(fault_log.mutex);
  fault_log.sources.insert(source.index());
}

void throw_recorded_fault(Device device) {
  auto& fault_log = per_device<FaultLog>(device);
  std::unique_lock lock(fault_log.mutex);
  fault_log.throw_fault();
  while (!fault_log.sources.empty()) {
    const int source = fault_log.sources.extract(fault_log.sources.begin()).value();
    lock.unlock();
    throw_recorded_fault(Device::cuda(source));
    lock.lock();
  }
}

}  // namespace argand::kernels::cuda

namespace argand::kernels {

std::vector<Device> gpus_with_unread_faults(Device gpu) {
  if (cuda::recording_on(gpu) != nullptr) return {gpu};  // any replay may come after a fault
  std::vector<Device> suspects;
  std::vector<Device> reached = {gpu};
  for (std::size_t i = 0; i < reached.size(); ++i) {
    auto& fault_log = cuda::per_device<cuda::FaultLog>(reached[i]);
    const std::lock_guard lock(fault_log.mutex);
    if (fault_log.may_have_fault()) suspects.push_back(reached[i]);
    for (const int source : fault_log.sources) {
      if (std::ranges::count(reached, Device::cuda(source)) == 0) reached.push_back(Device::cuda(source));
    }
  }
  return suspects;
}

void copy_fault_flag(const View& flag) {
  auto& fault_log = cuda::per_device<cuda::FaultLog>(flag.device);
  const std::lock_guard lock(fault_log.mutex);
  fault_log.copy_fault(flag.data);
}

}  // namespace argand::kernels
