#pragma once

#include <argand/layers/module.hpp>

namespace argand::detail {

struct ModuleState {
  struct Entry {
    std::string name;
    Tensor tensor;
    bool is_parameter;
  };
  struct Child {
    std::string name;
    std::shared_ptr<Module> module;
    ModuleCopier copier;
  };

  static ModuleState& of(const Module& module) { return *module.state_.get(); }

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
};

}  // namespace argand::detail
