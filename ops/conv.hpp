#pragma once

#include <argand/core/accuracy.hpp>
#include <argand/ops/pad.hpp>
#include <argand/tensor/tensor.hpp>

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>

namespace argand {

/// How much a convolution pads: `2`, `{2, 1}` (for each axis, at both ends), `same`, `causal` or `asymmetric`.
class Padding {
 public:
  enum class Rule : std::uint8_t { given, same, causal };

  Padding() : Padding(0) {}
  template <std::integral T>
    requires(!std::same_as<T, bool>)
  Padding(T amount) : Padding(Dims(amount)) {}
  Padding(std::initializer_list<int64_t> amounts) : Padding(Shape(amounts)) {}
  Padding(const Shape& amounts) : before_(amounts), after_(amounts) {}
  constexpr explicit Padding(Rule rule) : rule_(rule) {}

  static Padding asymmetric(const Dims& before, const Dims& after) {
    Padding padding(before);
    padding.after_ = after;
    return padding;
  }

  Rule rule() const { return rule_; }
  const Shape& before() const { return before_; }
  const Shape& after() const { return after_; }

 private:
  Rule rule_ = Rule::given;
  Shape before_;
  Shape after_;
};

/// The output has ceil(size / stride) positions; transposed, size * stride. An odd amount has its extra at the end.
inline constexpr Padding same(Padding::Rule::same);
/// The same sizes, with no output depending on a later input, unless reflect or circular padding repeats one.
inline constexpr Padding causal(Padding::Rule::causal);

std::string to_string(const Padding& padding);

struct ConvOptions {
  detail::ByName by_name{};
  Dims stride = 1;
  Padding padding{};
  Dims dilation = 1;
  int64_t groups = 1;
  PadMode padding_mode = PadMode::zeros;
  /// Overrules `set_accuracy`, for the gradients too.
  std::optional<Accuracy> accuracy{};
};

// Cross-correlation of x [N, in, ...] or [in, ...] with weight [out, in / groups, ...], plus bias [out]. Real and
// complex operands mix freely, and nothing is conjugated. The result's memory is channels-last.
Tensor conv1d(const Tensor& x, const Tensor& weight, const Tensor& bias = {}, const ConvOptions& options = {});
Tensor conv2d(const Tensor& x, const Tensor& weight, const Tensor& bias = {}, const ConvOptions& options = {});
Tensor conv3d(const Tensor& x, const Tensor& weight, const Tensor& bias = {}, const ConvOptions& options = {});

struct ConvTransposeOptions {
  detail::ByName by_name{};
  Dims stride = 1;
  /// What is cropped from the output.
  Padding padding{};
  Dims output_padding = 0;
  int64_t groups = 1;
  Dims dilation = 1;
  /// Any mode but zeros adds what is cropped to the elements that this mode would have padded with.
  PadMode padding_mode = PadMode::zeros;
  /// Overrules `set_accuracy`, for the gradients too.
  std::optional<Accuracy> accuracy{};
};

// The transpose of those, with weight [in, out / groups, ...].
Tensor conv_transpose1d(const Tensor& x, const Tensor& weight, const Tensor& bias = {},
                        const ConvTransposeOptions& options = {});
Tensor conv_transpose2d(const Tensor& x, const Tensor& weight, const Tensor& bias = {},
                        const ConvTransposeOptions& options = {});
Tensor conv_transpose3d(const Tensor& x, const Tensor& weight, const Tensor& bias = {},
                        const ConvTransposeOptions& options = {});

}  // namespace argand
