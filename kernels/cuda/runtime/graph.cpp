#include <argand/core/check.hpp>
#include <argand/kernels/cuda/index/index_faults.hpp>
#include <argand/kernels/cuda/runtime/capture.hpp>
#include <argand/kernels/cuda/runtime/graph.hpp>
#include <argand/kernels/cuda/runtime/memory.hpp>
#include <argand/kernels/cuda/runtime/streams.hpp>

#include <list>

namespace argand::kernels::cuda {
namespace {

/// Holds the values that the host writes before each replay, and their place on the GPU. That is not from the capture's
/// own memory, where an earlier kernel of the graph could overwrite it.
class Values {
 public:
  Values(Device device, int64_t bytes)
      : device_(device), source_(memory_of(device)), host_(bytes), data_(source_.allocate(bytes)) {}
  Values(const Values&) = delete;
  Values& operator=(const Values&) = delete;
  ~Values() { source_.release(data_, std::ssize(host_)); }

  int64_t room() const { return std::ssize(host_) - used_; }
  /// Gives the new value's place on the host, and on the GPU.
  std::pair<std::byte*, const std::byte*> add(int64_t bytes) {
    const int64_t offset = std::exchange(used_, used_ + bytes);
    return {host_.data() + offset, static_cast<const std::byte*>(data_) + offset};
  }
  void upload() const { move_bytes(host_.data(), {}, static_cast<std::byte*>(data_), device_, used_); }

 private:
  Device device_;
  detail::Allocator& source_;
  std::vector<std::byte> host_;
  void* data_;
  int64_t used_ = 0;
};

class OwnGraph final : public Recording, public CapturedGraph {
 public:
  // A stream of its own serves even when the GPU's is the default one, which cannot be captured. The thread-local mode
  // lets other threads allocate and wait.
  explicit OwnGraph(Device device) : Recording(device), stream_(device) {
    const CurrentDevice current(device);
    check(cudaStreamBeginCapture(stream_, cudaStreamCaptureModeThreadLocal), "cudaStreamBeginCapture", device);
    own_recording() = this;
  }
  OwnGraph(const OwnGraph&) = delete;
  OwnGraph& operator=(const OwnGraph&) = delete;

  // CUDA keeps an executable until its launches end, and whatever uses the memory next is queued behind them.
  ~OwnGraph() override {
    if (own_recording() == this) stop();
    try {
      const RelaxedCaptureMode relaxed(device());  // it may go during another capture
      if (executable_ != nullptr) check(cudaGraphExecDestroy(executable_), "cudaGraphExecDestroy", device());
      if (graph_ != nullptr) check(cudaGraphDestroy(graph_), "cudaGraphDestroy", device());
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the next call reports CUDA's sticky errors
    }
  }

  Stream stream() const override { return stream_; }
  bool is_foreign() const override { return false; }
  void note_write(const std::shared_ptr<detail::Storage>& /*storage*/) override {}

  void before_replay(std::string_view /*op*/, std::function<void()> action) override {
    actions_.push_back(std::move(action));
  }

  const std::byte* replay_value(std::string_view /*op*/, int64_t bytes, std::function<void(std::byte*)> fill) override {
    constexpr int64_t least_bytes = int64_t{64} << 10;
    const int64_t taken = detail::round_up(bytes, 16);
    if (values_.empty() || values_.back().room() < taken) values_.emplace_back(device(), std::max(taken, least_bytes));
    const auto places = values_.back().add(taken);
    actions_.emplace_back([fill = std::move(fill), staged = places.first] { fill(staged); });
    return places.second;
  }

  void replay_only_if(std::string_view op, std::function<bool()> holds) override {
    conditions_.push_back({std::string(op), std::move(holds)});
  }

  detail::Capture& capture() override { return *this; }

  void end_capture() override {
    check(stop(), "cudaStreamEndCapture", device());
    const CurrentDevice current(device());
    const RelaxedCaptureMode relaxed(device());  // another thread may be capturing
    check(cudaGraphInstantiateWithFlags(&executable_, graph_, 0), "cudaGraphInstantiateWithFlags", device());
    check(cudaGraphDestroy(std::exchange(graph_, nullptr)), "cudaGraphDestroy", device());
  }

  std::string_view objector() const override {
    const auto failed =
        std::ranges::find_if(conditions_, [](const Condition& condition) { return !condition.holds(); });
    return failed != conditions_.end() ? failed->op : std::string_view();
  }

  std::exception_ptr launch() override {
    std::exception_ptr failure;
    for (const auto& action : actions_) {
      try {
        action();
      } catch (...) {
        if (!failure) failure = std::current_exception();
      }
    }
    for (const Values& values : values_) values.upload();
    const CurrentDevice current(device());
    const Stream target = ready_stream(device());
    const auto watch = follows_indices ? watch_replay(device()) : std::unique_lock<std::mutex>();
    check(cudaGraphLaunch(executable_, target), "cudaGraphLaunch", device());
    return failure;
  }

 private:
  struct Condition {
    std::string op;
    std::function<bool()> holds;
  };

  cudaError_t stop() noexcept {
    own_recording() = nullptr;
    const cudaError_t status = cudaStreamEndCapture(stream_, &graph_);
    if (status != cudaSuccess) cudaGetLastError();
    return status;
  }

  PrivateStream stream_;
  cudaGraph_t graph_ = nullptr;
  cudaGraphExec_t executable_ = nullptr;
  std::vector<Condition> conditions_;
  std::vector<std::function<void()>> actions_;
  std::list<Values> values_;
};

}  // namespace

std::unique_ptr<CapturedGraph> begin_capture(Device device) {
  refuse_capture(device, "the start of a capture");
  make_room_for_capture(device);
  return std::make_unique<OwnGraph>(device);
}

}  // namespace argand::kernels::cuda
