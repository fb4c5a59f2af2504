// The step of a user's optimizer, which calls `Optimizer::update` for one parameter after another.
//
// `update` is host code that may read and change anything, so it must not run in a skipped step, and no CUDA graph can
// replay it. The host therefore decides whether to skip, and waits for the device where that is necessary.
#include <argand/core/precision.hpp>
#include <argand/ops/compare.hpp>
#include <argand/optim/optimizer_step.hpp>
#include <argand/tensor/autocast.hpp>
#include <argand/tensor/creation.hpp>
#include <argand/tensor/step_trace.hpp>

#include <algorithm>
#include <cmath>
#include <utility>

namespace argand {

using namespace detail;

namespace {

/// Returns the tensor that `update` changes: the parameter, or its master copy with any edits that the parameter has
/// had.
Tensor working_copy(ParameterState& state) {
  state.follow_parameter();
  Tensor parameter = state.parameter.detach();
  if (!state.master.defined()) return parameter;
  state.master = dense_in(view_of(parameter).order(), state.master);
  if (state.may_be_edited()) {
    // Only the values tell which elements were edited. The others keep their extra digits.
    state.master.copy_(where(state.master.to(parameter.dtype()) == parameter, state.master, parameter));
  }
  return state.master.detach();
}

/// Reading the flags throws the error of a bad index or a singular matrix on a GPU, so that no such gradient is
/// applied.
bool has_recorded_fault(Device device) {
  const Tensor faults = device.is_cpu() ? Tensor() : fault_flags_on(device);
  return faults.defined() && std::ranges::any_of(faults.to_vector<int>(), [](int fault) { return fault != 0; });
}

/// A step that makes a new state and passes over a loaded one has probably renamed it, and would restart it unnoticed.
void require_all_used(const std::string& op, const ParameterState& state, const std::vector<const Tensor*>& used) {
  for (const auto& [name, tensor] : state.named) {
    if (std::ranges::count(used, &tensor) > 0) continue;
    fail(op,
         "the checkpoint's state '{}' was not used, and one that it lacks was started afresh; use the names that were "
         "saved, or if this is meant, ask for '{}' too",
         name, name);
  }
}

}  // namespace

Optimizer::Update::Update(const Optimizer& optimizer, int64_t group_index, ParameterState& kept)
    : parameter(working_copy(kept)),
      grad(kept.parameter.grad().detach().to(parameter.dtype())),
      lr(optimizer.lr(group_index)),
      momentum(optimizer.momentum(group_index)),
      weight_decay(optimizer.groups_[group_index].options.weight_decay),
      step(kept.updates + 1),
      group(group_index),
      optimizer_name_(optimizer.name_),
      kept_(kept) {}

const Tensor& Optimizer::Update::state(const std::string& name, const OptimizerStateOptions& options) const {
  if (!ParameterState::can_name_state(name)) {
    fail(optimizer_name_, "a state's name cannot be empty, hold a dot, or be 'master' or 'steps', but is '{}'", name);
  }
  const View& view = view_of(parameter);
  auto found = kept_.named.find(name);
  const bool is_in_use = found != kept_.named.end() && std::ranges::count(returned_, &found->second) > 0;
  const View& defaults = is_in_use ? view_of(found->second) : view;
  const Shape shape = options.shape.value_or(defaults.shape);
  const DType dtype = options.dtype.value_or(defaults.dtype);
  if (found == kept_.named.end())
    found = kept_.named.emplace(name, full(shape, options.init, dtype, view.device)).first;
  Tensor& tensor = found->second;
  if (tensor.shape() != shape || is_floating(tensor.dtype()) != is_floating(dtype) ||
      is_complex(tensor.dtype()) != is_complex(dtype) || (is_in_use && tensor.dtype() != dtype)) {
    fail(optimizer_name_, "the state '{}' is {} {} from an earlier call or a checkpoint, but {} {} is asked for", name,
         tensor.dtype(), tensor.shape(), dtype, shape);
  }
  if (is_in_use) return tensor;
  // A sum depends on the memory order. With a fixed order, a run that was loaded from a file gives the same bits.
  const Shape order = shape == view.shape ? view.order() : row_major_order(shape.size());
  tensor = dense_in(order, tensor.to(dtype).to(view.device));
  returned_.push_back(&tensor);
  return tensor;
}

void Optimizer::update(const Update& /*update*/) {
  fail<TypeError>(name_, "the optimizer does not override update(), or was moved into a plain Optimizer");
}

void Optimizer::update_unless(const Tensor& peak) {
  const NoAutocast no_autocast;
  require_eager_step(fmt::format("calls the update() of {}", name_));
  std::vector<std::pair<int64_t, std::size_t>> stepping;
  std::vector<Device> devices;
  for (int64_t group = 0; group < param_group_count(); ++group) {
    for (std::size_t index = 0; index < groups_[group].states.size(); ++index) {
      const Tensor& parameter = groups_[group].states[index].parameter;
      if (!parameter.grad().defined() || parameter.numel() == 0) continue;
      require_unfrozen(name_, parameter);
      stepping.emplace_back(group, index);
      if (std::ranges::count(devices, parameter.device()) == 0) devices.push_back(parameter.device());
    }
  }
  for (const Device device : devices) refuse_capture(name_, device, "the step of a user's optimizer");
  if (peak.defined() && !std::isfinite(peak.item<float>())) return;
  if (std::ranges::any_of(devices, has_recorded_fault)) return;

  for (const auto& [group, index] : stepping) {
    ParameterState& state = groups_[group].states[index];
    const std::size_t states_before = state.named.size();
    const Update current(*this, group, state);
    update(current);
    if (std::exchange(state.is_just_loaded, false) && state.named.size() > states_before) {
      require_all_used(name_, state, current.returned_);
    }
    ++state.updates;
    if (state.master.defined()) state.parameter.copy_(state.master);
    state.note_step();
  }
}

}  // namespace argand
