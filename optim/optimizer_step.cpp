// The step of the built-in optimizers, which is one fused kernel for each device.
#include <argand/core/capture.hpp>
#include <argand/kernels/copy.hpp>
#include <argand/kernels/index_faults.hpp>
#include <argand/optim/captured_state.hpp>
#include <argand/optim/optimizer_step.hpp>

#include <algorithm>
#include <cstring>

namespace argand::detail {
namespace {

using Settings = std::vector<kernels::StepSettings<double>>;

Settings settings_of(const std::vector<ParameterGroup>& groups) {
  Settings settings;
  settings.reserve(groups.size());
  for (const ParameterGroup& group : groups) settings.push_back(group.options.settings());
  return settings;
}

/// A parameter that takes part in a step.
struct Member {
  ParameterState* state;
  int group;
  /// The index of the parameter in its group.
  std::size_t index;
  ParameterState::Operands operands{};
};

/// Whether a parameter shares memory with another, or with a gradient.
bool have_overlap(const std::vector<Member>& members) {
  struct Span {
    Extent extent;
    bool is_written;
  };
  std::vector<Span> spans;
  const auto add = [&](const Tensor& tensor, bool is_written) {
    const std::shared_ptr<Storage>& storage = TensorImpl::of(tensor)->storage;
    if (storage.use_count() > 1 || storage->exposed()) spans.push_back({Extent(view_of(tensor)), is_written});
  };
  for (const Member& member : members) {
    add(member.state->parameter, true);
    add(member.operands.gradient, false);
  }
  const auto address = [](const std::byte* pointer) { return reinterpret_cast<std::uintptr_t>(pointer); };
  std::ranges::sort(spans, {}, [&](const Span& span) { return address(span.extent.begin); });
  std::uintptr_t end_of_all = 0;
  std::uintptr_t end_of_written = 0;
  for (const auto& [extent, is_written] : spans) {
    if (address(extent.begin) < (is_written ? end_of_all : end_of_written)) return true;
    end_of_all = std::max(end_of_all, address(extent.end));
    if (is_written) end_of_written = std::max(end_of_written, address(extent.end));
  }
  return false;
}

/// What a captured step reads of one parameter. Holding its storage makes a checkpoint load into that.
class CapturedMember {
 public:
  explicit CapturedMember(const Member& member)
      : group_(member.group),
        index_(member.index),
        state_(*member.state),
        storage_(TensorImpl::of(state_.parameter)->storage) {}

  bool is_current(const std::vector<ParameterGroup>& groups) const {
    const ParameterState& now = groups[group_].states[index_];
    const auto is_kept = [&](Tensor ParameterState::* field) {
      return TensorImpl::of(now.*field) == TensorImpl::of(state_.*field);
    };
    return TensorImpl::of(now.parameter)->storage == storage_ && !storage_->frozen() &&
           is_kept(&ParameterState::master) && is_kept(&ParameterState::average) &&
           is_kept(&ParameterState::velocity) && is_kept(&ParameterState::root) && is_kept(&ParameterState::steps);
  }

 private:
  int group_;
  std::size_t index_;
  ParameterState state_;
  std::shared_ptr<Storage> storage_;
};

/// The part of a step that runs on one device.
class DeviceStep {
 public:
  explicit DeviceStep(Device where) : device(where), capture(capture_on(where)) {}

  /// Allocates all that `run` needs, and changes no value.
  void prepare(const OptimizerParts& optimizer, const Tensor& peak) {
    for (Member& member : members) {
      const Moments moments = optimizer.groups[member.group].options.moments();
      if (capture != nullptr && !member.state->is_ready(moments)) {
        const auto undo = [life = optimizer.lifetime.watch(), groups = &optimizer.groups, group = member.group,
                           index = member.index, before = *member.state] {
          if (!life.expired()) (*groups)[group].states[index] = before;
        };
        note_new_state(optimizer.name, device, "the first step of a parameter, which makes its state,", undo);
      }
      member.operands = member.state->prepare(moments);
    }
    std::erase_if(members, [](const Member& member) { return member.state->parameter.numel() == 0; });
    are_in_turn_ = have_overlap(members);
    arrays_.reserve(members.size());
    for (const Member& member : members) {
      auto& arrays =
          arrays_.emplace_back(member.state->arrays(optimizer.groups[member.group].options.moments(), member.operands));
      arrays.group = member.group;
      // The host cannot know what a replay or an overlapping parameter will have written.
      if (capture != nullptr || are_in_turn_) arrays.may_be_edited = arrays.rounded != nullptr;
    }
    if (peak.defined()) peak_ = peak.to(device);
    if (device.is_cpu()) return;
    faults_ = fault_flags_on(device);
    const auto found = std::ranges::find(optimizer.finished_blocks, device, &Tensor::device);
    finished_blocks_ = found != optimizer.finished_blocks.end() ? *found : allocate_zeros({}, i32, device, {});
    // Zeros that a capture has made exist only once the graph has run.
    if (found == optimizer.finished_blocks.end() && capture == nullptr)
      optimizer.finished_blocks.push_back(finished_blocks_);
    if (capture != nullptr) register_replays(optimizer);
  }

  void run(kernels::StepRule rule, const Settings& settings) {
    const auto optional = [](const Tensor& tensor) { return tensor.defined() ? &view_of(tensor) : nullptr; };
    const std::size_t at_once = are_in_turn_ ? 1 : members.size();
    for (std::size_t first = 0; first < members.size(); first += at_once) {
      if (are_in_turn_) copy_if_apart(members[first].state->parameter, members[first].operands.weight);
      kernels::step({rule, settings, replayed_, std::span(arrays_).subspan(first, at_once), optional(peak_),
                     optional(faults_), optional(finished_blocks_)});
      for (const Member& member : std::span(members).subspan(first, at_once)) {
        copy_if_apart(member.operands.weight, member.state->parameter);
      }
    }
    if (are_in_turn_ || capture != nullptr) return;
    for (const Member& member : members) member.state->note_step();
  }

  Device device;
  Capture* capture;
  std::vector<Member> members;

 private:
  static void copy_if_apart(const Tensor& source, const Tensor& target) {
    if (view_of(source).data != view_of(target).data) kernels::copy(view_of(source), view_of(target));
  }

  void register_replays(const OptimizerParts& optimizer) {
    const std::vector<ParameterGroup>* const groups = &optimizer.groups;
    const std::weak_ptr<const void> life = optimizer.lifetime.watch();
    const Settings captured = settings_of(*groups);
    capture->replay_only_if(optimizer.name, [=, read = std::vector<CapturedMember>(members.begin(), members.end())] {
      // The kernel can leave a velocity alone, but it has none that was not in use.
      const auto is_served = [](const ParameterGroup& group, const kernels::StepSettings<double>& then) {
        return then.uses_velocity || !group.options.moments().velocity;
      };
      return !life.expired() && std::ranges::equal(*groups, captured, is_served) &&
             std::ranges::all_of(read, [&](const CapturedMember& member) { return member.is_current(*groups); });
    });
    // The first launch is the captured step itself, and the rest of that step may have changed the options since.
    const auto fill = [=, is_first = true](std::byte* target) mutable {
      for (std::size_t i = 0; i < captured.size(); ++i) {
        kernels::StepSettings<double> now = is_first ? captured[i] : (*groups)[i].options.settings();
        now.uses_velocity = now.uses_velocity && captured[i].uses_velocity;
        const kernels::ReplayedSettings both{now.as<float>(), now};
        std::memcpy(target + i * sizeof(both), &both, sizeof(both));
      }
      is_first = false;
    };
    const auto bytes = static_cast<int64_t>(captured.size() * sizeof(kernels::ReplayedSettings));
    replayed_ = reinterpret_cast<const kernels::ReplayedSettings*>(capture->replay_value(optimizer.name, bytes, fill));
  }

  /// Parameters that overlap step one after another.
  bool are_in_turn_ = false;
  std::vector<kernels::StepArrays> arrays_;
  Tensor peak_, faults_, finished_blocks_;
  const kernels::ReplayedSettings* replayed_ = nullptr;
};

std::vector<DeviceStep> shares_of(const OptimizerParts& optimizer) {
  std::vector<DeviceStep> shares;
  for (int group = 0; group < std::ssize(optimizer.groups); ++group) {
    std::vector<ParameterState>& states = optimizer.groups[group].states;
    for (std::size_t index = 0; index < states.size(); ++index) {
      const TensorImpl& impl = *TensorImpl::of(states[index].parameter);
      if (!impl.grad.defined()) continue;
      require_unfrozen(optimizer.name, states[index].parameter);
      auto share = std::ranges::find(shares, impl.view.device, &DeviceStep::device);
      if (share == shares.end()) share = shares.emplace(share, impl.view.device);
      share->members.push_back({&states[index], group, index});
    }
  }
  for (const DeviceStep& share : shares) {
    if (shares.size() > 1) refuse_capture(optimizer.name, share.device, "a step on several devices");
  }
  return shares;
}

}  // namespace

Tensor fault_flags_on(Device device) {
  const std::vector<Device> suspects = kernels::gpus_with_unread_faults(device);
  if (suspects.empty()) return {};
  Tensor faults = allocate("step", {std::ssize(suspects)}, i32, device);
  for (int64_t i = 0; i < std::ssize(suspects); ++i) {
    const Tensor fault = suspects[i] == device ? faults[i] : allocate("step", {}, i32, suspects[i]);
    kernels::copy_fault_flag(view_of(fault));
    if (suspects[i] != device) faults[i].copy_(fault);
  }
  return faults;
}

void step_groups(const OptimizerParts& optimizer, const Tensor& peak) {
  std::vector<DeviceStep> shares = shares_of(optimizer);
  const Settings settings = settings_of(optimizer.groups);
  for (DeviceStep& share : shares) share.prepare(optimizer, peak);
  for (const DeviceStep& share : shares) {
    for (const Member& member : share.members) begin_write("step", member.state->parameter);
  }
  for (DeviceStep& share : shares) share.run(optimizer.rule, settings);
}

}  // namespace argand::detail
