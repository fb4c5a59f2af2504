#pragma once

#include <argand/layers/container.hpp>

namespace argand {

/// Holds modules for a parent whose `forward` calls them itself. They are named "0", "1" and so on.
class ModuleList : public detail::Container {
 public:
  template <std::derived_from<Module>... Modules>
  ModuleList(const Modules&... modules) : Container("ModuleList", modules...) {}
  template <std::derived_from<Module> M>
  explicit ModuleList(const std::vector<M>& modules) : ModuleList() {
    for (const M& module : modules) push_back(module);
  }

  ModuleList clone() const { return argand::clone(*this); }

 private:
  /// Throws, because a list does not say how its modules are connected.
  Tensor forward(const Tensor& x) const override;
};

}  // namespace argand
