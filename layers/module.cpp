#include <argand/core/clone_scope.hpp>
#include <argand/core/precision.hpp>
#include <argand/layers/module_state.hpp>
#include <argand/ops/compare.hpp>
#include <argand/tensor/autograd.hpp>
#include <argand/tensor/impl.hpp>
#include <argand/tensor/step_trace.hpp>

#include <unordered_set>

namespace argand {

using namespace detail;

namespace {

/// Lists every tensor of a module once, under its first full name.
std::vector<ModuleState::Entry> all_tensors(ModuleState& root) {
  std::vector<ModuleState::Entry> entries;
  std::unordered_set<const TensorImpl*> seen;
  root.for_each([&](const ModuleState& state, const std::string& prefix) {
    for (const ModuleState::Entry& entry : state.tensors) {
      if (seen.insert(TensorImpl::of(entry.tensor).get()).second) entries.emplace_back(entry).name.insert(0, prefix);
    }
  });
  return entries;
}

std::vector<std::pair<std::string, Tensor>> named_tensors(const Module& module, bool parameters) {
  note_members(module);
  std::vector<std::pair<std::string, Tensor>> named;
  for (const ModuleState::Entry& entry : all_tensors(ModuleState::of(module))) {
    if (entry.is_parameter == parameters) named.emplace_back(entry.name, entry.tensor);
  }
  return named;
}

std::vector<Tensor> without_names(const std::vector<std::pair<std::string, Tensor>>& named) {
  std::vector<Tensor> tensors;
  tensors.reserve(named.size());
  for (const auto& entry : named) tensors.push_back(entry.second);
  return tensors;
}

/// Lists every child once, under its first name.
std::vector<ModuleState::Child> distinct_children(const Module& module) {
  note_members(module);
  std::vector<ModuleState::Child> children;
  std::unordered_set<const ModuleState*> seen;
  for (const ModuleState::Child& child : ModuleState::of(module).children) {
    if (seen.insert(&ModuleState::of(*child.module)).second) children.push_back(child);
  }
  return children;
}

std::size_t checked_index(std::string_view op, int64_t index, int64_t count) {
  if (index < -count || index >= count) fail(op, "the index {} is out of range for {} modules", index, count);
  return index < 0 ? index + count : index;
}

/// Gives every tensor and gradient new contents under the same handle. Nothing changes if a conversion throws.
/// `convert` is told whether the tensor is a constant or a widened gradient, which keep 32 bits.
template <class Convert>
void convert_in_place(ModuleState& root, const Convert& convert) {
  const NoGrad no_grad;
  const std::vector<ModuleState::Entry> entries = all_tensors(root);
  std::vector<std::pair<Tensor, Tensor>> replacements;
  for (const ModuleState::Entry& entry : entries) {
    const Tensor grad = entry.tensor.grad();
    replacements.emplace_back(convert(entry.tensor, entry.exact, entry.exact.defined()),
                              grad.defined() ? convert(grad, {}, grad.dtype() != entry.tensor.dtype()) : grad);
  }
  for (std::size_t i = 0; i < entries.size(); ++i) {
    TensorImpl& impl = *TensorImpl::of(entries[i].tensor);
    if (impl.storage->frozen()) replacements[i].first.freeze();
    impl.storage = TensorImpl::of(replacements[i].first)->storage;
    impl.view = view_of(replacements[i].first);
    impl.grad = replacements[i].second;
  }
}

/// Elements that were overwritten keep their new values; the others regain their digits.
Tensor recast_constant(const Tensor& constant, const Tensor& exact, DType dtype) {
  if (constant.dtype() == dtype) return constant;
  const Tensor untouched = exact.to(constant.dtype()).to(constant.device()) == constant;
  return where(untouched, exact.to(dtype).to(constant.device()), constant.to(dtype));
}

void check_name(std::string_view op, const ModuleState& state, const std::string& name) {
  if (name.empty() || name.find('.') != std::string::npos) {
    fail(op, "a name cannot be empty or hold a dot, but is '{}'", name);
  }
  const auto is_taken = [&](const auto& entry) { return entry.name == name; };
  if (std::ranges::any_of(state.tensors, is_taken) || std::ranges::any_of(state.children, is_taken)) {
    fail(op, "{} already has a member named '{}'", state.description, name);
  }
}

Tensor add_tensor(std::string_view op, ModuleState& state, const std::string& name, const Tensor& value,
                  bool is_parameter) {
  check_name(op, state, name);
  if (impl_of(op, value).node) {
    fail<GradientError>(op, "'{}' is computed from other parameters; compute it in forward, or detach() it", name);
  }
  if (is_parameter) {
    require_floating(op, value.dtype());
    value.requires_grad_();
  }
  return state.tensors.emplace_back(ModuleState::Entry{name, value, is_parameter}).tensor;
}

/// Copies a module inside a CloneScope. A member that is held by value takes a new handle to its clone. If none is
/// taken, though the original has handles beside the module's list, the copy may be using one of those.
std::shared_ptr<Module> copy_with_members(const Module& module, const ModuleType& type, const Clones& clones) {
  struct Member {
    std::string_view name;
    const std::shared_ptr<void>& clone;
    long handles_before;
  };
  std::vector<Member> members;
  const auto watch = [&](const std::string& name, const auto& original) {
    const std::shared_ptr<void>& clone = clones.at(original.get());
    if (original.use_count() > 1) members.push_back({name, clone, clone.use_count()});
  };
  const ModuleState& state = ModuleState::of(module);
  for (const ModuleState::Entry& entry : state.tensors) watch(entry.name, TensorImpl::of(entry.tensor));
  for (const ModuleState::Child& child : state.children) {
    if (!child.is_read_from_list) watch(child.name, ModuleState::shared(*child.module));
  }
  std::shared_ptr<Module> copy = type.copy(module);
  for (const Member& member : members) {
    if (member.clone.use_count() > member.handles_before) continue;
    fail("clone",
         "{} does not hold '{}' by value, and through a pointer or reference its clone would use the original's "
         "weights; keep what register_module, register_parameter or register_buffer returns as a plain member",
         state.description, member.name);
  }
  return copy;
}

/// A captured step may be replayed only with the modes that it found.
void note_modes(StepTrace& trace, const Module& module) {
  note_members(module);
  const std::shared_ptr<ModuleState>& state = ModuleState::shared(module);
  trace.note_flag({state, &state->training});
  for (const ModuleState::Child& child : state->children) note_modes(trace, *child.module);
}

}  // namespace

void detail::note_members(const Module& module) {
  StepTrace* const trace = StepTrace::current();
  if (trace == nullptr) return;
  const std::shared_ptr<ModuleState>& state = ModuleState::shared(module);
  if (!trace->note_list(state, [&held = *state] { return held.tensors.size() + held.children.size(); })) return;
  for (const ModuleState::Child& child : state->children) note_members(*child.module);
}

Module::Module(std::string description) : state_(std::make_shared<ModuleState>()) {
  state_->description = std::move(description);
}

Module& Module::operator=(const Module& other) {
  if (this == &other) return *this;
  if (state_->is_child && state_.get() != other.state_.get()) {
    fail("Module", "{} is a child of another module and cannot be replaced; build a new parent", state_->description);
  }
  state_ = other.state_;
  return *this;
}

Tensor UnaryForward::forward(const Tensor& x) const {
  const auto& module = static_cast<const Module&>(*this);
  const ModuleState& state = ModuleState::of(module);
  if (state.type != nullptr && state.type->forward != nullptr && *state.type->id == typeid(module)) {
    return state.type->forward(module, x);
  }
  if (typeid(module) == typeid(Module)) {
    fail<TypeError>(state.description,
                    "the module was copied into a plain Module, which has no forward; hold it as its own type, or by "
                    "reference, as in 'auto& layer = net[0]'");
  }
  fail<TypeError>(state.description,
                  "the module does not override Tensor forward(const Tensor&) const, as containers and streams need; "
                  "call another signature through its forward() directly, or give it an operator()");
}

std::vector<std::pair<std::string, Tensor>> Module::named_parameters() const { return named_tensors(*this, true); }
std::vector<std::pair<std::string, Tensor>> Module::named_buffers() const { return named_tensors(*this, false); }
std::vector<Tensor> Module::parameters() const { return without_names(named_parameters()); }
std::vector<Tensor> Module::buffers() const { return without_names(named_buffers()); }

std::vector<std::pair<std::string, Module&>> Module::named_children() const {
  std::vector<std::pair<std::string, Module&>> named;
  for (const ModuleState::Child& child : distinct_children(*this)) named.emplace_back(child.name, *child.module);
  return named;
}

ModuleRange Module::children() const {
  std::vector<std::shared_ptr<Module>> modules;
  for (const ModuleState::Child& child : distinct_children(*this)) modules.push_back(child.module);
  return ModuleRange(std::move(modules));
}

std::map<std::string, Tensor> Module::state_dict() const {
  note_members(*this);
  std::map<std::string, Tensor> named;
  state_->for_each([&](const ModuleState& state, const std::string& prefix) {
    for (const ModuleState::Entry& entry : state.tensors) named[prefix + entry.name] = entry.tensor.detach();
  });
  return named;
}

int64_t Module::real_parameter_count() const {
  int64_t count = 0;
  for (const Tensor& parameter : parameters()) count += parameter.numel() * parts(parameter.dtype());
  return count;
}

void Module::zero_grad() {
  for (const Tensor& parameter : parameters()) parameter.set_grad({});
}

void Module::requires_grad_(bool required) {
  for (const Tensor& parameter : parameters()) parameter.requires_grad_(required);
}

void Module::train(bool training) {
  if (StepTrace* const trace = StepTrace::current()) note_modes(*trace, *this);
  state_->for_each([&](ModuleState& state, const std::string& /*prefix*/) { state.training = training; });
}

bool Module::is_training() const {
  if (StepTrace* const trace = StepTrace::current()) note_modes(*trace, *this);
  return state_->training;
}

void Module::freeze() {
  for (const Tensor& parameter : parameters()) parameter.freeze();
}

void Module::unfreeze() {
  for (const Tensor& parameter : parameters()) parameter.unfreeze();
}

void Module::to(Device device) {
  allocator(device);  // throws if the device is missing, also for a module without tensors
  convert_in_place(*state_.get(), [&](const Tensor& tensor, const Tensor& /*exact*/, bool /*stays_wide*/) {
    return tensor.to(device);
  });
  state_->for_each([&](ModuleState& state, const std::string& /*prefix*/) { state.device = device; });
}

void Module::to(DType dtype) {
  require_floating("Module::to", dtype);
  convert_in_place(*state_.get(), [&](const Tensor& tensor, const Tensor& exact, bool stays_wide) {
    if (!is_floating(tensor.dtype())) return tensor;
    const DType target = with_domain(stays_wide ? widened(dtype) : dtype, is_complex(tensor.dtype()));
    return exact.defined() ? recast_constant(tensor, exact, target) : tensor.to(target);
  });
}

Device Module::device() const {
  const std::vector<ModuleState::Entry> entries = all_tensors(*state_.get());
  return entries.empty() ? state_->device : entries.front().tensor.device();
}

Tensor Module::register_parameter(const std::string& name, const Tensor& value) {
  return add_tensor("register_parameter", *state_.get(), name, value, true);
}

Tensor Module::register_buffer(const std::string& name, const Tensor& value) {
  return add_tensor("register_buffer", *state_.get(), name, value, false);
}

Tensor detail::register_statistic(const Module& module, const std::string& name, const Tensor& value) {
  if (value.requires_grad()) {
    fail<GradientError>(ModuleState::of(module).description,
                        "'{}' is copied into a buffer, and would not be trained; detach() it, or pass it to the "
                        "function instead of the layer",
                        name);
  }
  const Tensor exact = value.to(Device::cpu()).to(promote_types(value.dtype(), f64)).clone();
  const Tensor constant = exact.to(with_domain(f32, is_complex(exact.dtype()))).to(value.device());
  return ModuleState::of(module).tensors.emplace_back(ModuleState::Entry{name, constant, false, exact}).tensor;
}

Tensor detail::register_constant(const Module& module, const std::string& name, const Tensor& value) {
  Tensor constant = register_statistic(module, name, value);
  ModuleState::of(module).tensors.back().follows_from_options = true;
  return constant;
}

void Module::add_child(const std::string& name, const Module& module, const ModuleType* type, bool is_read_from_list) {
  check_name("register_module", *state_.get(), name);
  module.state_->for_each([&](const ModuleState& state, const std::string& /*prefix*/) {
    if (&state == state_.get()) fail("register_module", "{} cannot contain itself", state.description);
  });
  type = &known_type("register_module", module, type);
  state_->children.push_back({name, type->copy(module), type, is_read_from_list});
  // A plain Module shares its state with the module that it was copied from, which must keep its own type.
  if (module.state_->type == nullptr || typeid(module) != typeid(Module)) module.state_->type = type;
  module.state_->is_child = true;
}

int64_t Module::child_count() const {
  note_members(*this);
  return std::ssize(state_->children);
}

Module& Module::child(int64_t index) const {
  return *state_->children[checked_index(state_->description, index, child_count())].module;
}

Module& ModuleRange::operator[](int64_t index) const { return *modules_[checked_index("children", index, size())]; }

const ModuleType& detail::known_type(const char* op, const Module& module, const ModuleType* type) {
  if (type == nullptr) type = ModuleState::of(module).type;
  if (type == nullptr || *type->id != typeid(module)) fail_wrong_type(op, module);
  return *type;
}

std::shared_ptr<const Module> detail::share_module(const char* op, const Module& module, const ModuleType* type) {
  return known_type(op, module, type).copy(module);
}

void detail::fail_wrong_type(const char* op, const Module& module) {
  fail<TypeError>(op, "{} is needed as its own type, not as a base class or another",
                  ModuleState::of(module).description);
}

std::shared_ptr<Module> detail::clone_module(const Module& module, const ModuleType& type) {
  ModuleState& root = ModuleState::of(module);
  Clones clones;
  for (const ModuleState::Entry& entry : all_tensors(root)) {
    const Tensor copy = entry.tensor.detach().clone().requires_grad_(entry.tensor.requires_grad());
    clones[TensorImpl::of(entry.tensor).get()] = TensorImpl::of(copy);
  }
  root.for_each([&](const ModuleState& state, const std::string& /*prefix*/) {
    clones[&state] = std::make_shared<ModuleState>();
  });
  const CloneScope scope(clones);
  root.for_each([&](const ModuleState& state, const std::string& /*prefix*/) {
    ModuleState& copy = *static_cast<ModuleState*>(clones.at(&state).get());
    copy = state;
    for (ModuleState::Child& child : copy.children)
      child.module = copy_with_members(*child.module, *child.type, clones);
  });
  ModuleState& copy = *static_cast<ModuleState*>(clones.at(&root).get());
  copy.type = &type;
  copy.is_child = false;
  return copy_with_members(module, type, clones);
}

}  // namespace argand
