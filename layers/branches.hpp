#pragma once

#include <argand/layers/module_list.hpp>

#include <optional>

// Containers whose input takes more than one path. Their modules are named, added and read as Sequential's are.
// What they add must have one shape: nothing is broadcast.
namespace argand {

/// x + f(x), where f runs the modules one after another. For a shortcut with layers of its own, use Parallel.
class Residual : public detail::ModuleList {
 public:
  template <std::derived_from<Module>... Modules>
  explicit Residual(const Modules&... modules) : ModuleList("Residual", modules...) {}

  Tensor forward(const Tensor& x) const override;
  Residual clone() const { return argand::clone(*this); }
};

/// Gives the input to every module, and adds or concatenates the results.
class Parallel : public detail::ModuleList {
 public:
  struct Options {
    detail::ByName by_name{};
    /// If set, the results are concatenated along this dimension.
    detail::OptionalInteger cat_dim{};
  };

  template <std::derived_from<Module>... Modules>
  explicit Parallel(const Options& options, const Modules&... modules)
      : ModuleList(describe(options), modules...), options_(options) {}
  template <std::derived_from<Module>... Modules>
  explicit Parallel(const Modules&... modules) : Parallel(Options(), modules...) {}

  Tensor forward(const Tensor& x) const override;
  Parallel clone() const { return argand::clone(*this); }

 private:
  friend struct detail::StreamRules;

  static std::string describe(const Options& options);
  Tensor merge(const std::vector<Tensor>& results) const;

  Options options_;
};

}  // namespace argand
