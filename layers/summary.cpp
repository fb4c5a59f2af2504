#include <argand/core/check.hpp>
#include <argand/layers/module_state.hpp>

#include <ostream>

namespace argand {

using detail::ModuleState;

std::string to_string(const Module& module) {
  std::vector<std::pair<std::string, std::string>> rows;
  std::size_t width = 0;
  ModuleState::of(module).for_each([&](const ModuleState& state, const std::string& prefix) {
    const std::string indent(2 * std::ranges::count(prefix, '.'), ' ');
    const std::string name = prefix.empty() ? "" : prefix.substr(0, prefix.size() - 1) + ": ";
    auto& [layer, tensors] = rows.emplace_back(indent + name + state.description, "");
    for (const ModuleState::Entry& entry : state.tensors) {
      tensors += fmt::format("{}{} {} {}", tensors.empty() ? "" : ", ", entry.name, entry.tensor.dtype(),
                             entry.tensor.shape());
    }
    if (!tensors.empty()) width = std::max(width, layer.size());
  });
  std::string text;
  for (const auto& [layer, tensors] : rows) {
    text += tensors.empty() ? layer + "\n" : fmt::format("{:<{}}  {}\n", layer, width, tensors);
  }
  return text + fmt::format("{} real parameters on {}\n", module.real_parameter_count(), module.device());
}

std::ostream& operator<<(std::ostream& stream, const Module& module) { return stream << to_string(module); }

}  // namespace argand
