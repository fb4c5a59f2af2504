#include <argand/ops/detail/convolution.hpp>
#include <argand/ops/detail/padded_conv.hpp>
#include <argand/ops/detail/spatial.hpp>
#include <argand/ops/detail/weighted.hpp>

namespace argand::detail {
namespace {

using kernels::ConvOperand;

/// The operands that a pass takes as its first two inputs.
std::array<ConvOperand, 2> operands_read(ConvOperand computed) {
  return {computed == ConvOperand::input ? ConvOperand::output : ConvOperand::input,
          computed == ConvOperand::weight ? ConvOperand::output : ConvOperand::weight};
}

}  // namespace

TensorSpec Convolution::infer(const Inputs& in) const {
  return {shape, product_dtype(in, shape[1], dtype), in.view(0).device,
          computed == ConvOperand::weight ? Shape() : channels_last_order(shape.size())};
}

void Convolution::run(const Inputs& in, const Tensor& out) const {
  const Tensor second = kernel_weight(in);
  const auto operand = [&](ConvOperand role) {
    return with_three_axes(role == computed ? view_of(out)
                                            : view_of(role == operands_read(computed)[0] ? in[0] : second));
  };
  DerivedCache* const cache =
      computed == ConvOperand::weight ? nullptr : TensorImpl::of(second)->storage->derived_cache();
  std::array<kernels::ConvAxis, 3> axes{};
  std::array<int64_t, 3> padding_after{};
  for (int axis = 0; axis < stride.size(); ++axis) {
    axes[3 - stride.size() + axis] = {stride[axis], dilation[axis], before[axis]};
    padding_after[3 - stride.size() + axis] = after[axis];
  }
  padded_conv({operand(ConvOperand::input), operand(ConvOperand::weight), operand(ConvOperand::output),
               in.optional_view(2), axes, groups, computed, conjugated, accuracy, cache},
              mode, padding_after);
}

Gradients Convolution::gradient(const GradientContext& back) const {
  const std::array roles = operands_read(computed);
  Gradients gradients(3);
  for (std::size_t i = 0; i < 2; ++i) {
    if (!back.needs(i)) continue;
    // A factor's gradient is the cotangent times the conjugate of the other factor. If the factor itself was read
    // conjugated, so is that product.
    const ConvOperand other = roles[1 - i];
    Convolution pass = *this;
    pass.computed = roles[i];
    pass.conjugated = conjugated == roles[i] ? computed : (conjugated == other ? ConvOperand::none : other);
    pass.shape = back.input_shape(i);
    pass.dtype = back.input_spec(i).dtype;
    gradients[i] = operands_read(pass.computed)[0] == computed
                       ? apply(back.op(), pass, back.grad(), back.input(1 - i), Tensor())
                       : apply(back.op(), pass, back.input(1 - i), back.grad(), Tensor());
  }
  // The backward pass sums over all but the last dimension.
  if (back.needs(2)) gradients[2] = back.grad().transpose(1, -1);
  return gradients;
}

}  // namespace argand::detail
