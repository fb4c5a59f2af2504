#pragma once

#include <argand/layers/module.hpp>

namespace argand::detail {

/// The base of ModuleList, Sequential, Residual and Parallel: a list of modules that are named "0", "1" and so on.
class Container : public Module {
 public:
  template <std::derived_from<Module> M>
  void push_back(const M& module) {
    add_child(std::to_string(size()), module, exact_type(module), /*is_read_from_list=*/true);
  }

  int64_t size() const { return child_count(); }
  /// A negative index counts from the end.
  Module& operator[](int64_t index) const { return child(index); }
  void operator[](detail::NotInteger auto index) const = delete;
  /// Returns a module as its own type, as in `net.at<Dense>(0).weight()`.
  template <std::derived_from<Module> M>
  M& at(int64_t index) const {
    auto* typed = dynamic_cast<M*>(&child(index));
    if (typed == nullptr) fail_wrong_type("at", child(index));
    return *typed;
  }

  ModuleIterator<Container> begin() const { return {this, 0}; }
  ModuleIterator<Container> end() const { return {this, size()}; }

 protected:
  template <std::derived_from<Module>... Modules>
  explicit Container(std::string description, const Modules&... modules) : Module(std::move(description)) {
    (push_back(modules), ...);
  }

  /// Gives each module the result of the one before it.
  Tensor run_in_turn(const Tensor& x) const;
};

}  // namespace argand::detail
