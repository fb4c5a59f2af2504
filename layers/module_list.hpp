#pragma once

#include <argand/layers/module.hpp>

namespace argand::detail {

/// What Sequential, Residual and Parallel share: a list of modules named "0", "1", ...
class ModuleList : public Module {
 public:
  template <std::derived_from<Module> M>
  void push_back(const M& module) {
    add_child(std::to_string(size()), module, typeid(module) == typeid(M) ? copy_module<M> : nullptr,
              /*is_read_from_list=*/true);
  }

  int64_t size() const { return child_count(); }
  Module& operator[](int64_t index) const { return child(index); }
  void operator[](detail::NotInteger auto index) const = delete;
  /// A module as its own type: `net.at<Dense>(0).weight()`.
  template <std::derived_from<Module> M>
  M& at(int64_t index) const {
    auto* typed = dynamic_cast<M*>(&child(index));
    if (typed == nullptr) fail_wrong_type("at", child(index));
    return *typed;
  }

 protected:
  template <std::derived_from<Module>... Modules>
  explicit ModuleList(std::string description, const Modules&... modules) : Module(std::move(description)) {
    (push_back(modules), ...);
  }

  Tensor run_in_turn(const Tensor& x) const;
};

}  // namespace argand::detail
