#pragma once

#include <argand/layers/module.hpp>

namespace argand {

/// Runs its modules one after another. They are named "0", "1", ...
/// `Sequential{other}` with one Sequential is a copy of it, as always in C++; to nest it alone, use `push_back`.
class Sequential : public Module {
 public:
  template <std::derived_from<Module>... Modules>
  Sequential(const Modules&... modules) : Module("Sequential") {
    (push_back(modules), ...);
  }

  template <std::derived_from<Module> M>
  void push_back(const M& module) {
    add_child(std::to_string(size()), module, typeid(module) == typeid(M) ? detail::copy_module<M> : nullptr);
  }

  int64_t size() const { return child_count(); }
  Module& operator[](int64_t index) const { return child(index); }
  /// A module as its own type: `net.at<Dense>(0).weight()`.
  template <std::derived_from<Module> M>
  M& at(int64_t index) const {
    auto* typed = dynamic_cast<M*>(&child(index));
    if (typed == nullptr) detail::fail_wrong_type("Sequential::at", child(index));
    return *typed;
  }

  Tensor forward(const Tensor& x) const override {
    Tensor y = x;
    for (int64_t i = 0; i < size(); ++i) y = child(i)(y);
    return y;
  }

  Sequential clone() const { return argand::clone(*this); }
};

}  // namespace argand
