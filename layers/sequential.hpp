#pragma once

#include <argand/layers/module.hpp>

namespace argand {

/// Runs its modules one after another. They are named "0", "1", ...
class Sequential : public Module {
 public:
  template <std::derived_from<Module>... Modules>
  Sequential(const Modules&... modules) : Module("Sequential") {
    (push_back(modules), ...);
  }

  template <std::derived_from<Module> M>
  void push_back(const M& module) {
    register_module(std::to_string(size()), module);
  }

  int64_t size() const { return child_count(); }
  Module& operator[](int64_t index) const { return child(index); }

  Tensor forward(const Tensor& x) const override {
    Tensor y = x;
    for (int64_t i = 0; i < size(); ++i) y = child(i)(y);
    return y;
  }

  Sequential clone() const { return argand::clone(*this); }
};

}  // namespace argand
