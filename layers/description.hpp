#pragma once

#include <argand/core/accuracy.hpp>
#include <argand/core/check.hpp>

#include <optional>
#include <string>

namespace argand::detail {

/// Builds a layer's line in the summary, such as "Conv1d(1, 16, 7, padding=same)".
class Description {
 public:
  explicit Description(std::string_view layer) : text_(std::string(layer) + "(") {}

  Description& argument(std::string_view text) {
    if (text_.back() != '(') text_ += ", ";
    text_ += text;
    return *this;
  }
  Description& argument(const Dims& sizes) {
    return argument(sizes.size() == 1 ? std::to_string(sizes[0]) : to_string(sizes));
  }
  /// Shown only if it differs from its default.
  Description& option(std::string_view name, std::string_view text, std::string_view usual) {
    return text == usual ? *this : argument(fmt::format("{}={}", name, text));
  }
  Description& option(std::string_view name, const Dims& sizes, const Dims& usual) {
    if (sizes == usual) return *this;
    return option(name, sizes.size() == 1 ? std::to_string(sizes[0]) : to_string(sizes), "");
  }
  Description& option(std::string_view name, std::optional<Accuracy> accuracy) {
    constexpr std::array<std::string_view, 3> names = {"normwise", "checked", "elementwise"};
    return accuracy ? option(name, names.at(static_cast<std::size_t>(*accuracy)), "") : *this;
  }
  Description& flag(std::string_view name, bool value, bool usual) {
    return value == usual ? *this : argument(fmt::format("{}={}", name, value));
  }

  std::string text() const { return text_ + ")"; }

 private:
  std::string text_;
};

}  // namespace argand::detail
