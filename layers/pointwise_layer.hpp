#pragma once

#include <argand/layers/module.hpp>

#include <initializer_list>
#include <string_view>

// The base classes of the activation layers.
namespace argand::detail {

/// A layer whose output at each time depends only on its input at that time. It streams without a rule of its own.
class PointwiseLayer : public Module {
 protected:
  /// Only the class `layer` is taken to be point-wise, because one that derives from it may have another `forward`.
  PointwiseLayer(const std::type_info& layer, std::string description)
      : Module(std::move(description)), layer_(&layer) {}

 private:
  friend struct StreamRules;

  const std::type_info* layer_;
};

struct ShownNumber {
  std::string_view name;
  double value;
  double default_value;
};

/// Returns a line for the summary, such as "Softplus(beta=2)". It shows the numbers that differ from their defaults.
std::string describe_numbers(std::string_view layer, const std::vector<ShownNumber>& numbers);

struct NoOptions {};

/// A point-wise layer of the class `Layer`, which keeps its options and describes them.
template <class Layer, class LayerOptions = NoOptions>
class Activation : public PointwiseLayer {
 public:
  using Options = LayerOptions;

 private:
  friend Layer;

  /// The name and the member of each option that the summary shows.
  using Fields = std::initializer_list<std::pair<std::string_view, double Options::*>>;

  explicit Activation(std::string description, const Options& options = {})
      : PointwiseLayer(typeid(Layer), std::move(description)), options_(options) {}
  Activation(std::string_view name, const Options& options, Fields fields)
      : Activation(describe(name, options, fields), options) {}

  static std::string describe(std::string_view name, const Options& options, Fields fields) {
    const Options defaults{};
    std::vector<ShownNumber> numbers;
    for (const auto& [field, member] : fields) numbers.push_back({field, options.*member, defaults.*member});
    return describe_numbers(name, numbers);
  }

  Options options_;
};

}  // namespace argand::detail
