#include <argand/kernels/copy.hpp>
#include <argand/kernels/cuda/runtime/graph.hpp>
#include <argand/kernels/gpu.hpp>
#include <argand/kernels/measure.hpp>
#include <argand/kernels/runtime.hpp>
#include <argand/kernels/tf32_scope.hpp>
#include <argand/tensor/autocast.hpp>
#include <argand/tensor/autograd.hpp>
#include <argand/tensor/creation.hpp>
#include <argand/tensor/cuda_graph.hpp>
#include <argand/tensor/step_trace.hpp>
#include <argand/tensor/write_log.hpp>

#include <list>
#include <mutex>

namespace argand::cuda {

using namespace detail;

namespace {

constexpr std::string_view op = "cuda::Graph";

using Tensors = std::vector<Tensor>;
/// The switches that operations consult, and then the arguments' dtypes, shapes and memory orders.
using Signature = std::vector<int64_t>;

Signature switches() {
  const std::optional<DType> precision = autocast_precision();
  return {is_grad_enabled(),
          precision ? static_cast<int64_t>(*precision) : -1,
          kernels::Tf32Scope::allowed(),
          deterministic(),
          autotune(),
          static_cast<int64_t>(accuracy())};
}

Signature signature_of(const Tensors& arguments) {
  Signature signature = switches();
  for (const Tensor& argument : arguments) {
    signature.push_back(argument.defined() ? argument.dim() : -1);
    if (!argument.defined()) continue;
    const View& view = view_of(argument);
    signature.push_back(static_cast<int64_t>(view.dtype));
    for (const Shape& sizes : {view.shape, view.order()}) signature.insert(signature.end(), sizes.begin(), sizes.end());
  }
  return signature;
}

Tensor detached(const Tensor& tensor) { return tensor.defined() ? tensor.detach() : tensor; }
Tensor copied(const Tensor& tensor) { return tensor.defined() ? converted(view_of(tensor), tensor.dtype()) : tensor; }
int64_t version_of(const Tensor& tensor) { return tensor.defined() ? TensorImpl::of(tensor)->storage->version() : 0; }

template <class Function>
auto mapped(const Tensors& tensors, Function function) {
  std::vector<decltype(function(tensors.front()))> results;
  results.reserve(tensors.size());
  for (const Tensor& tensor : tensors) results.push_back(function(tensor));
  return results;
}

/// A replay records no history. A result without one would drop its gradient silently, so it gets one that throws.
Tensor with_refusing_history(Tensor result) {
  return record_op(op, std::move(result), {empty({}).requires_grad_()}, {}, [](const Backward& /*back*/) -> Gradients {
    fail<GradientError>(op, "no gradient passes through a step's results; call backward() inside the step");
  });
}

/// One captured graph, with the tensors that it reads its arguments from and leaves its results in.
struct Variant {
  Signature signature;
  Tensors inputs;
  std::unique_ptr<kernels::cuda::CapturedGraph> graph{};
  std::unique_ptr<StepTrace> trace{};
  Tensors outputs{};
  std::vector<bool> outputs_require_grad{};
  int64_t last_call = 0;

  /// The step would see its own writes through an argument that shares memory with what it writes.
  bool fits(const Tensors& arguments) const {
    const auto is_written = [&](const Tensor& x) { return x.defined() && trace->writes(*TensorImpl::of(x)->storage); };
    return std::ranges::none_of(arguments, is_written) && trace->fits() && graph->objector().empty();
  }

  Tensors results() const {
    Tensors copies = mapped(outputs, copied);
    for (std::size_t i = 0; i < copies.size(); ++i) {
      if (outputs_require_grad[i]) copies[i] = with_refusing_history(std::move(copies[i]));
    }
    return copies;
  }
};

/// Decides when the calls of one signature are captured. Captures that are not replayed become ever rarer.
struct Patience {
  static constexpr int64_t most_calls = 1024;

  int64_t needed;
  int64_t eager_calls = 0;
  int64_t last_call = 0;
};

}  // namespace

class Graph::State {
 public:
  State(Device device, Step step, const Options& options) : device_(device), step_(std::move(step)), options_(options) {
    if (!step_) fail(op, "the step function is empty");
    if (options.warmup < 1) fail(op, "warmup must be at least 1, but is {}", options.warmup);
    if (options.max_graphs < 0) fail(op, "max_graphs cannot be negative, but is {}", options.max_graphs);
  }

  Tensors call(const Tensors& arguments) {
    for (const Tensor& argument : arguments) {
      if (!argument.defined() || argument.device() == device_) continue;
      fail<DeviceError>(op, "the arguments must be on {}, but one is on {}; move it with to()", device_,
                        argument.device());
    }
    const std::lock_guard lock(mutex_);
    ++calls_;
    if (device_.is_cpu()) {
      ++stats_.eager_calls;
      return step_(arguments);
    }
    if (must_run_eagerly(arguments)) return run_eagerly(arguments);
    drop_outdated();
    const Signature signature = signature_of(arguments);
    Patience& patience = patience_for(signature);
    for (Variant& variant : variants_) {
      if (variant.signature != signature || !variant.fits(arguments)) continue;
      patience.needed = std::max<int64_t>(options_.warmup, patience.needed - 1);
      return replay(variant, arguments);
    }
    if (patience.eager_calls < patience.needed || may_be_written(arguments)) return warm_up(patience, arguments);
    // Such a graph has failed a condition all through the warm-up, as it does once an optimizer has new state.
    variants_.remove_if([&](const Variant& old) {
      const std::string_view objector = old.signature == signature ? old.graph->objector() : std::string_view();
      if (!objector.empty()) stats_.obstacle = fmt::format("{} does not find the state that was captured", objector);
      return !objector.empty();
    });
    if (!make_room()) return warm_up(patience, arguments);
    patience.eager_calls = 0;
    if (patience.needed < Patience::most_calls) patience.needed *= 2;
    return capture(signature, arguments);
  }

  void reset() {
    const std::lock_guard lock(mutex_);
    if (is_inside_step_) fail(op, "reset() cannot be called by the step itself");
    variants_.clear();
    patience_.clear();
    warm_up_writes_ = {};
  }

  Stats stats() {
    const std::lock_guard lock(mutex_);
    Stats all = stats_;
    all.graphs = std::ssize(variants_);
    return all;
  }

 private:
  /// Inside another capture, the step becomes part of that one. A profile times each kernel.
  bool must_run_eagerly(const Tensors& arguments) const {
    return is_inside_step_ || capture_on(device_) != nullptr || kernels::is_measured() ||
           (is_grad_enabled() && std::ranges::any_of(arguments, &Tensor::requires_grad)) ||
           kernels::cuda::may_have_fault_elsewhere(device_);
  }

  /// A capture reads copies of the arguments, which would miss what the step writes to their memory under another name.
  bool may_be_written(const Tensors& arguments) const {
    return std::ranges::any_of(arguments, [&](const Tensor& x) {
      return x.defined() && warm_up_writes_.contains(TensorImpl::of(x)->storage);
    });
  }

  Tensors call_step(const Tensors& arguments) {
    const bool was_inside = std::exchange(is_inside_step_, true);
    try {
      Tensors results = step_(arguments);
      is_inside_step_ = was_inside;
      return results;
    } catch (...) {
      is_inside_step_ = was_inside;
      throw;
    }
  }

  /// The step gets handles of its own, as it does in a capture.
  Tensors run_eagerly(const Tensors& arguments) {
    ++stats_.eager_calls;
    Tensors results = call_step(mapped(arguments, [](const Tensor& x) { return needs_record(x) ? x : detached(x); }));
    for (Tensor& result : results) {
      if (!result.defined()) continue;
      const bool required_grad = result.requires_grad();
      result = result.detach();
      if (TensorImpl::of(result)->storage.use_count() > 1) result = copied(result);  // a later step may write it
      if (required_grad) result = with_refusing_history(std::move(result));
    }
    return results;
  }

  Tensors warm_up(Patience& patience, const Tensors& arguments) {
    const std::vector<int64_t> versions = mapped(arguments, version_of);
    const WriteLog::Scope logging(warm_up_writes_);
    const int64_t earlier_requests = eager_requests().count;
    Tensors results = run_eagerly(arguments);
    ++patience.eager_calls;
    if (eager_requests().count != earlier_requests) {
      patience.eager_calls = 0;
      stats_.obstacle = fmt::format("the step {}", eager_requests().last_reason);
    }
    if (mapped(arguments, version_of) != versions) {
      patience.eager_calls = 0;
      stats_.obstacle = "the step writes to an argument; return the new value instead";
    }
    return results;
  }

  Tensors capture(const Signature& signature, const Tensors& arguments) {
    std::list<Variant> made(1);
    Variant& variant =
        made.front() = {.signature = signature, .inputs = mapped(arguments, copied), .last_call = calls_};
    std::exception_ptr late_failure;
    bool has_ended = false;
    const auto end_and_launch = [&] {
      if (std::exchange(has_ended, true)) return;
      try {
        variant.trace->stop();
        variant.trace->finish();
        variant.graph->end_capture();
        late_failure = variant.graph->launch();
      } catch (...) {
        variant.trace->discard();
        throw;
      }
    };
    std::exception_ptr failure = record(variant, end_and_launch);
    try {
      // Also after a failure: the host's state is as if the work up to there had run.
      end_and_launch();
    } catch (...) {
      if (!failure) throw;
      std::rethrow_exception(failure);
    }
    if (!failure) failure = late_failure;
    ++stats_.captures;
    for (std::size_t i = 0; i < arguments.size(); ++i) {
      if (version_of(variant.inputs[i]) == 0) continue;
      arguments[i].detach().copy_(variant.inputs[i]);
      variant.trace->forbid_replay("writes to an argument; return the new value instead");
    }
    if (failure) std::rethrow_exception(failure);
    Tensors results = variant.results();
    variants_.splice(variants_.end(), made);
    drop_outdated();
    return results;
  }

  /// Begins the capture and calls the step. Returns what the step threw.
  std::exception_ptr record(Variant& variant, std::function<void()> end_early) {
    const Signature before = switches();
    variant.graph = kernels::cuda::begin_capture(device_);
    variant.trace = std::make_unique<StepTrace>(variant.graph->capture(), std::move(end_early));
    try {
      const Tensors results = call_step(mapped(variant.inputs, detached));
      for (const Tensor& result : results) TensorImpl::of(result);  // an older tensor may be returned unseen
      variant.trace->stop();
      if (switches() != before) variant.trace->forbid_replay("leaves one of the library's switches changed");
      variant.outputs = mapped(results, detached);
      variant.outputs_require_grad = mapped(results, [](const Tensor& x) { return x.requires_grad(); });
      return nullptr;
    } catch (...) {
      variant.trace->stop();
      return std::current_exception();
    }
  }

  Tensors replay(Variant& variant, const Tensors& arguments) {
    for (std::size_t i = 0; i < arguments.size(); ++i) {
      if (arguments[i].defined()) kernels::copy(view_of(arguments[i]), view_of(variant.inputs[i]));
    }
    variant.last_call = calls_;
    variant.trace->repeat_writes();
    const std::exception_ptr failure = variant.graph->launch();
    variant.trace->repeat_gradients_and_flags();
    ++stats_.replays;
    if (failure) std::rethrow_exception(failure);
    return variant.results();
  }

  void drop_outdated() {
    variants_.remove_if([&](const Variant& variant) {
      std::string obstacle = variant.trace->obstacle();
      if (obstacle.empty()) return false;
      stats_.obstacle = std::move(obstacle);
      return true;
    });
  }

  /// A graph gives way only after a long rest. Shapes that take turns would otherwise be captured again and again.
  bool make_room() {
    constexpr int64_t long_rest = 256;
    if (std::ssize(variants_) < options_.max_graphs) return true;
    const auto idlest = std::ranges::min_element(variants_, {}, &Variant::last_call);
    if (idlest == variants_.end() || calls_ - idlest->last_call < long_rest) return false;
    variants_.erase(idlest);
    return true;
  }

  Patience& patience_for(const Signature& signature) {
    constexpr std::size_t most_signatures = 256;
    if (patience_.size() == most_signatures && !patience_.contains(signature)) {
      patience_.erase(std::ranges::min_element(patience_, {}, [](const auto& item) { return item.second.last_call; }));
    }
    Patience& patience = patience_.try_emplace(signature, Patience{options_.warmup}).first->second;
    patience.last_call = calls_;
    return patience;
  }

  Device device_;
  Step step_;
  Options options_;
  std::recursive_mutex mutex_;
  bool is_inside_step_ = false;
  int64_t calls_ = 0;
  std::list<Variant> variants_;
  std::map<Signature, Patience> patience_;
  WriteLog warm_up_writes_;
  Stats stats_;
};

Graph::Graph(Device device, Step step, const Options& options)
    : state_(std::make_unique<State>(device, std::move(step), options)) {}
Graph::Graph(Graph&&) noexcept = default;
Graph& Graph::operator=(Graph&&) noexcept = default;
Graph::~Graph() = default;

Tensors Graph::operator()(const Tensors& arguments) { return state().call(arguments); }
void Graph::reset() { state().reset(); }
Graph::Stats Graph::stats() const { return state().stats(); }

Graph::State& Graph::state() const {
  if (!state_) fail(op, "the graph has been moved from");
  return *state_;
}

}  // namespace argand::cuda
