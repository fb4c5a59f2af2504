#include <argand/kernels/real_time.hpp>
#include <argand/layers/module_state.hpp>
#include <argand/layers/streaming/rules.hpp>
#include <argand/layers/streaming/signal_stream.hpp>
#include <argand/tensor/autocast.hpp>
#include <argand/tensor/autograd.hpp>
#include <argand/tensor/step_trace.hpp>

namespace argand {

using namespace detail;

namespace {

constexpr std::string_view op_name = "SignalStream";

/// What the stages take for granted, though a user can change it through another handle to the model.
class Assumptions {
 public:
  explicit Assumptions(const Module& model) { add({&model, ""}); }

  void check() const {
    for (const NamedLayer& layer : in_eval_mode_) {
      if (layer.module->is_training()) layer.refuse("it is in training mode; call eval()");
    }
    for (const auto& [state, children] : lengths_) {
      if (state->children.size() == children) continue;
      fail(op_name, "{} has grown from {} modules to {}; make a new stream", state->description, children,
           state->children.size());
    }
    for (const auto& [tensor, dtype, device] : tensors_) {
      if (tensor.dtype() == dtype && tensor.device() == device) continue;
      fail(op_name, "the model has changed from {} on {} to {} on {}; make a new stream", dtype, device, tensor.dtype(),
           tensor.device());
    }
  }

 private:
  struct Placed {
    Tensor tensor;
    DType dtype;
    Device device;
  };

  void add(const NamedLayer& layer) {
    if (needs_eval_mode(*layer.module)) in_eval_mode_.push_back(layer);
    const ModuleState& state = ModuleState::of(*layer.module);
    lengths_.emplace_back(&state, state.children.size());
    for (const ModuleState::Entry& entry : state.tensors) {
      tensors_.push_back({entry.tensor, entry.tensor.dtype(), entry.tensor.device()});
    }
    for (const NamedLayer& child : layer.children()) add(child);
  }

  std::vector<NamedLayer> in_eval_mode_;
  std::vector<std::pair<const ModuleState*, std::size_t>> lengths_;
  std::vector<Placed> tensors_;
};

BlockFormat format_of(const View& example, int64_t time_dim) {
  return {example.shape, example.order(), example.dtype, example.device,
          checked_dim(op_name, time_dim, example.rank())};
}

/// The waits repeat with the period, and those of the first are at least as long as the later ones.
int64_t latency_of(const StreamStage& stage) {
  const BlockFormat& output = stage.output();
  int64_t longest = 0;
  for (int64_t step = 0; step < output.steps; ++step) {
    const int64_t time = checked_multiply(op_name, step, output.period) / output.steps;
    longest = std::max(longest, stage.inputs_for(step + 1) - 1 - time);
  }
  return longest;
}

}  // namespace

struct SignalStream::State {
  State(std::shared_ptr<Module> handle, const BlockFormat& format, bool is_real_time)
      : model(std::move(handle)), assumptions(*model), input(format), real_time(is_real_time) {
    assumptions.check();  // before a probe can touch running statistics
    const NoGrad no_grad;
    const kernels::RealTimeScope scope(real_time);
    stage = make_stage({{model.get(), ""}, input});
    stage->reset();
    latency = latency_of(*stage);
  }

  void check_ready() const {
    if (interrupted) fail(op_name, "an earlier call failed halfway; reset() the stream");
    assumptions.check();
  }

  Tensor push(const Tensor& block, bool ends) {
    forbid_replay_of(op_name, input.device);
    const NoGrad no_grad;
    const Autocast autocast(precision.value_or(f32), {.enabled = precision.has_value()});
    const kernels::RealTimeScope scope(real_time);
    interrupted = true;
    Tensor result = stage->push(block, ends);
    if (!result.defined()) result = stage->output().zeros(0);
    interrupted = false;
    return result;
  }

  std::shared_ptr<Module> model;
  Assumptions assumptions;
  BlockFormat input;
  bool real_time;
  /// The stages' dtypes follow from it.
  std::optional<DType> precision = autocast_precision();
  StagePointer stage;
  int64_t latency = 0;
  bool interrupted = false;
};

SignalStream::SignalStream(const Module& model, const ModuleType* type, const Tensor& example, const Options& options)
    : state_(std::make_unique<State>(known_type("SignalStream", model, type).copy(model),
                                     format_of(view_of(op_name, example), options.time_dim), options.real_time)) {}

SignalStream::SignalStream(SignalStream&& other) noexcept = default;
SignalStream& SignalStream::operator=(SignalStream&& other) noexcept = default;
SignalStream::~SignalStream() = default;

SignalStream::State& SignalStream::state() const {
  if (!state_) fail(op_name, "the stream has been moved from");
  return *state_;
}

Tensor SignalStream::process(const Tensor& block) {
  const BlockFormat& input = state().input;
  const View& view = view_of(op_name, block);
  if (view.rank() != input.shape.size() || view.shape != input.shape_with(view.shape[input.time_dim])) {
    fail(op_name, "the blocks must be {}, but this one has shape {}", to_string(input), view.shape);
  }
  if (view.dtype != input.dtype) {
    fail<TypeError>(op_name, "the blocks must be {}, but this one is {}; convert it with to()", input.dtype,
                    view.dtype);
  }
  if (view.device != input.device) {
    fail<DeviceError>(op_name, "the blocks must be on {}, but this one is on {}; move it with to()", input.device,
                      view.device);
  }
  state_->check_ready();
  return state_->push(input.length_of(block) > 0 ? block.detach() : Tensor(), false);
}

Tensor SignalStream::flush() {
  state().check_ready();
  Tensor rest = state_->push({}, true);
  reset();
  return rest;
}

void SignalStream::reset() {
  forbid_replay_of(op_name, state().input.device);
  const kernels::RealTimeScope scope(state().real_time);
  state_->stage->reset();
  state_->interrupted = false;
}

int64_t SignalStream::latency() const { return state().latency; }

void Module::declare_streamable(const ReceptiveField& field) {
  if (std::min(field.past, field.future) < 0 || std::max(field.past, field.future) > max_elements) {
    fail("declare_streamable", "past and future must lie in [0, 2^56], but are {} and {} for {}", field.past,
         field.future, state_->description);
  }
  state_->receptive_field = field;
}

}  // namespace argand
