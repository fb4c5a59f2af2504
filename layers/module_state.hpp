#pragma once

#include <argand/layers/module.hpp>

#include <optional>

namespace argand::detail {

struct ModuleState {
  struct Entry {
    std::string name;
    Tensor tensor;
    bool is_parameter;
    /// Only for a constant: its values in double precision, on the host.
    Tensor exact{};
    /// If so, a checkpoint may lack it.
    bool follows_from_options = false;
  };
  struct Child {
    std::string name;
    std::shared_ptr<Module> module;
    ModuleCopier copier;
    /// If so, the parent reads it from this list. Otherwise the parent keeps a handle of its own.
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
  /// Set once the module is a child: how to copy it, and the type that this copies.
  ModuleCopier copier = nullptr;
  const std::type_info* type = nullptr;
  bool training = true;
  /// Where `to` last moved it; it matters only to a module without tensors.
  Device device;
  std::optional<ReceptiveField> receptive_field;
};

/// Registers a buffer that `to(dtype)` keeps at 32 bits or more, and widens without loss. The name may hold dots.
Tensor register_statistic(const Module& module, const std::string& name, const Tensor& value);
/// The same for a buffer that follows from the layer's options.
Tensor register_constant(const Module& module, const std::string& name, const Tensor& value);

}  // namespace argand::detail
