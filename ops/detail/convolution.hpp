#pragma once

#include <argand/kernels/conv.hpp>
#include <argand/ops/detail/pointwise.hpp>
#include <argand/ops/pad.hpp>
#include <argand/tensor/apply.hpp>

namespace argand::detail {

/// The primitive behind all convolutions. A cross-correlation ties together an input, a weight and an output, and each
/// of its three passes computes one of them from the other two. The gradients of a pass are the other two passes.
///
///   computed   inputs
///   output     input, weight, optional bias
///   input      output, weight, optional bias
///   weight     input, output, an undefined tensor
///
/// Inputs and outputs are [N, C, ...], with one to three spatial axes. Their shapes must fit the options.
struct Convolution {
  static constexpr std::string_view name = "convolution";
  static constexpr bool autocasts = true;

  kernels::ConvOperand computed = kernels::ConvOperand::output;
  kernels::ConvOperand conjugated = kernels::ConvOperand::none;
  /// The shape of the result. With a stride, it does not follow from the other two operands.
  Shape shape{};
  /// Overrules the promoted dtype of the inputs. A real dtype takes the real part.
  std::optional<DType> dtype{};
  // These have a value for each axis. The last two are the padding of the input.
  Shape stride{}, dilation{}, before{}, after{};
  int64_t groups = 1;
  PadMode mode = PadMode::zeros;
  Accuracy accuracy = Accuracy::checked;
  Fields fields() {
    return {{"computed", computed}, {"conjugated", conjugated}, {"shape", shape},
            {"dtype", dtype},       {"stride", stride},         {"dilation", dilation},
            {"before", before},     {"after", after},           {"groups", groups},
            {"mode", mode},         {"accuracy", accuracy}};
  }

  TensorSpec infer(const Inputs& in) const;
  void run(const Inputs& in, const Tensor& out) const;
  static void save(const Saver& save) { save_factors(save); }
  Gradients gradient(const GradientContext& back) const;
};

}  // namespace argand::detail
