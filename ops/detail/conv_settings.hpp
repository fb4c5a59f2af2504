#pragma once

#include <argand/ops/conv.hpp>

namespace argand::detail {

/// A convolution's options with one value for each axis. They have been checked, as far as that needs no input.
struct ConvSettings {
  ConvSettings(std::string_view op, int axes, const ConvOptions& options);
  ConvSettings(std::string_view op, int axes, const ConvTransposeOptions& options);

  /// Turns `same` and `causal` into amounts. A transposed convolution may crop a negative amount from its end.
  void resolve_padding(int axis, int64_t size, int64_t extent);

  Shape stride;
  Shape dilation;
  Shape output_padding;
  Padding::Rule rule;
  /// The padding at the start and at the end. Unless the rule is `given`, they are 0 until `resolve_padding`.
  Shape before;
  Shape after;
  int64_t groups;
  PadMode mode;
  std::optional<Accuracy> accuracy;
  bool transposed = false;
};

}  // namespace argand::detail
