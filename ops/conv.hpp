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

/// Padding says how much a convolution pads its input. Write `2` or `{2, 1}` to pad each axis equally at both ends, or
/// use `same`, `causal` or `Padding::asymmetric`.
class Padding {
 public:
  enum class Rule : std::uint8_t { given, same, causal };

  Padding() : Padding(0) {}
  template <std::integral T>
    requires(!std::same_as<T, bool>)
  Padding(T amount) : Padding(Dims(amount)) {}
  Padding(std::initializer_list<int64_t> amounts) : Padding(Shape(amounts)) {}
  Padding(const Shape& amounts) : before_(amounts), after_(amounts) {}
  template <std::integral T>
  Padding(const std::vector<T>& amounts) : Padding(Shape(amounts)) {}
  constexpr explicit Padding(Rule rule) : rule_(rule) {}

  /// Pads each axis by `before` at its start and by `after` at its end.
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

/// Pads so that the output has ceil(size / stride) positions, or size * stride in a transposed convolution. If the
/// total amount is odd, the extra element goes at the end.
inline constexpr Padding same(Padding::Rule::same);
/// Gives the output the same size as `same` does, but lets no output depend on a later input, unless reflect or
/// circular padding repeats one.
inline constexpr Padding causal(Padding::Rule::causal);

std::string to_string(const Padding& padding);

struct ConvOptions {
  detail::ByName by_name{};
  Dims stride = 1;
  Padding padding{};
  Dims dilation = 1;
  int64_t groups = 1;
  PadMode padding_mode = PadMode::zeros;
  /// If set, this overrides `set_accuracy`, for the gradients too.
  std::optional<Accuracy> accuracy{};
};

// These compute the cross-correlation of x [N, in, ...] or [in, ...] with weight [out, in / groups, ...], and add bias
// [out]. Real and complex operands mix freely, and nothing is conjugated. The result's memory is channels-last.
Tensor conv1d(const Tensor& x, const Tensor& weight, const Tensor& bias = {}, const ConvOptions& options = {});
Tensor conv2d(const Tensor& x, const Tensor& weight, const Tensor& bias = {}, const ConvOptions& options = {});
Tensor conv3d(const Tensor& x, const Tensor& weight, const Tensor& bias = {}, const ConvOptions& options = {});

struct ConvTransposeOptions {
  detail::ByName by_name{};
  Dims stride = 1;
  /// The amount that is cropped from the output.
  Padding padding{};
  /// The number of positions that are added at the end of each axis of the output.
  Dims output_padding = 0;
  int64_t groups = 1;
  Dims dilation = 1;
  /// Any mode but zeros adds each cropped element to the one that this mode would have copied into its place.
  PadMode padding_mode = PadMode::zeros;
  /// If set, this overrides `set_accuracy`, for the gradients too.
  std::optional<Accuracy> accuracy{};
};

// These compute the transposed convolution of x [N, in, ...] or [in, ...] with weight [in, out / groups, ...], and add
// bias [out].
Tensor conv_transpose1d(const Tensor& x, const Tensor& weight, const Tensor& bias = {},
                        const ConvTransposeOptions& options = {});
Tensor conv_transpose2d(const Tensor& x, const Tensor& weight, const Tensor& bias = {},
                        const ConvTransposeOptions& options = {});
Tensor conv_transpose3d(const Tensor& x, const Tensor& weight, const Tensor& bias = {},
                        const ConvTransposeOptions& options = {});

}  // namespace argand
