#pragma once

#include <argand/layers/container.hpp>

namespace argand {

/// Runs its modules one after another. They are named "0", "1" and so on.
/// `Sequential{other}` with a single Sequential is a copy of it, as always in C++. To nest it alone, use `push_back`.
class Sequential : public detail::Container {
 public:
  template <std::derived_from<Module>... Modules>
  Sequential(const Modules&... modules) : Container("Sequential", modules...) {}

  Tensor forward(const Tensor& x) const override { return run_in_turn(x); }
  Sequential clone() const { return argand::clone(*this); }
};

}  // namespace argand
