#pragma once

#include <argand/layers/module.hpp>

#include <optional>

namespace argand::detail {

/// What all copies of a module share.
struct ModuleState {
  struct Entry {
    std::string name;
    Tensor tensor;
    bool is_parameter;
    /// A constant keeps its values here in double precision, on the host. Other tensors leave it undefined.
    Tensor exact{};
    /// Whether the layer's options determine it, so that a checkpoint may lack it.
    bool follows_from_options = false;
  };
  struct Child {
    std::string name;
    std::shared_ptr<Module> module;
    const ModuleType* type;
    /// Whether the parent reads it from this list. Otherwise the parent keeps a handle of its own.
    bool is_read_from_list;
  };

  static ModuleState& of(const Module& module) { return *module.state_.get(); }
  static const std::shared_ptr<ModuleState>& shared(const Module& module) { return module.state_.shared(); }

  /// Calls `visit(state, prefix)` on this and on every descendant, parents first.
  template <class Visit>
  void for_each(const Visit& visit, const std::string& prefix = "") {
    visit(*this, prefix);
    for (const Child& child : children) of(*child.module).for_each(visit, prefix + child.name + ".");
  }

  std::string description;
  std::vector<Entry> tensors;
  std::vector<Child> children;
  /// The module's own type. It is known for a clone, and once the module is the child of another.
  const ModuleType* type = nullptr;
  bool is_child = false;
  bool training = true;
  /// Where `to` last moved the module. This matters only if it has no tensors.
  Device device;
  std::optional<ReceptiveField> receptive_field;
};

/// Returns `type`, or if that is null, the type under which the module became a child, as `net[0]` is. Otherwise
/// throws.
const ModuleType& known_type(const char* op, const Module& module, const ModuleType* type);

/// Tells the step that is being captured, if any, that it may be replayed only while the module has these members.
void note_members(const Module& module);

/// Registers a buffer that `to(dtype)` keeps at 32 bits or more, and widens without loss. The name may hold dots.
Tensor register_statistic(const Module& module, const std::string& name, const Tensor& value);
/// Registers such a buffer whose values follow from the layer's options.
Tensor register_constant(const Module& module, const std::string& name, const Tensor& value);

}  // namespace argand::detail
