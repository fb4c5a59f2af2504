#pragma once

#include <argand/layers/container.hpp>

#include <optional>

// Containers whose input takes more than one path. Their modules are named, added and read as Sequential's are.
// The tensors that they add must have the same shape, because nothing is broadcast.
namespace argand {

/// Computes x + f(x), where f runs the modules in turn. For a shortcut with layers of its own, use Parallel.
class Residual : public detail::Container {
 public:
  template <std::derived_from<Module>... Modules>
  explicit Residual(const Modules&... modules) : Container("Residual", modules...) {}

  Tensor forward(const Tensor& x) const override;
  Residual clone() const { return argand::clone(*this); }
};

/// Gives the input to every module, and adds or concatenates the results.
class Parallel : public detail::Container {
 public:
  struct Options {
    detail::ByName by_name{};
    /// If set, the results are concatenated along this dimension.
    detail::OptionalInteger cat_dim{};
  };

  template <std::derived_from<Module>... Modules>
  explicit Parallel(const Options& options, const Modules&... modules)
      : Container(describe(options), modules...), options_(options) {}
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
