#include <argand/core/precision.hpp>
#include <argand/ops/detail/pointwise.hpp>
#include <argand/tensor/accumulation.hpp>
#include <argand/tensor/apply.hpp>
#include <argand/tensor/creation.hpp>

#include <optional>

namespace argand::detail {
namespace {

using kernels::Input;
using kernels::max_inputs;

/// Promotes the dtypes of operands, as `result_dtype` describes.
class Promotion {
 public:
  void add(const Input& operand) {
    DType& tier = tiers_[operand.view != nullptr ? static_cast<int>(operand.view->rank() == 0) : 2];
    tier = promote_types(tier, operand.dtype());
  }

  DType result() const {
    std::array tiers = tiers_;
    if (is_floating(tiers[2])) tiers[2] = with_domain(f32, is_complex(tiers[2]));
    if (const auto* floating = std::ranges::find_if(tiers, is_floating); floating != tiers.end()) {
      return with_domain(*floating, std::ranges::any_of(tiers, is_complex));
    }
    const auto* integer = std::ranges::find_if(tiers, [](DType dtype) { return dtype != boolean; });
    return integer != tiers.end() ? *integer : boolean;
  }

 private:
  /// The promoted dtypes of the tensors with dimensions, of those without, and of the numbers.
  std::array<DType, 3> tiers_ = {boolean, boolean, boolean};
};

DType arithmetic_of(DType dtype) { return real_dtype(widened(dtype)); }

/// The result keeps the memory order of the first operand that is not broadcast, and else is row-major.
Shape result_order(const Shape& shape, const Inputs& in) {
  for (std::size_t i = 0; i < in.size(); ++i) {
    const View& view = in.optional_view(i);
    if (view.shape == shape && std::ranges::count(view.strides, 0) == 0) return view.order();
  }
  return {};
}

/// An element-wise primitive with its options. In the place of a number, its inputs have an undefined tensor.
struct PointwiseCall {
  const Pointwise* definition = nullptr;
  /// Whether Autocast was active, for the definitions whose dtype depends on that.
  bool under_autocast = false;
  PointwiseNumbers numbers{};
  Fields fields() {
    return {{"autocast", under_autocast}, {"number0", numbers[0]}, {"number1", numbers[1]}, {"number2", numbers[2]}};
  }

  Input operand(const Inputs& in, std::size_t i) const {
    const std::optional<Scalar>& number = numbers[i];
    return number ? Input(*number) : Input(in.view(i));
  }

  DType promoted(const Promotion& operands) const {
    const DType dtype = operands.result();
    return is_floating(dtype) || definition->keeps_integers ? dtype : f32;
  }

  DType yielded(const Inputs& in, DType dtype) const {
    switch (definition->yields) {
      case Yields::real: return real_dtype(dtype);
      case Yields::complex: return complex_dtype(dtype);
      case Yields::boolean: return boolean;
      case Yields::loss: return arithmetic_of(dtype);
      case Yields::unrounded: return widened(dtype);
      case Yields::wide: return under_autocast ? widened(dtype) : dtype;
      case Yields::activation: {
        const DType first = operand(in, 0).dtype();
        const bool stays = under_autocast && is_16_bit(first) && real_dtype(dtype) != f64;
        return stays ? with_domain(first, is_complex(dtype)) : dtype;
      }
      default: return dtype;
    }
  }

  TensorSpec infer(const Inputs& in) const {
    if (in.size() > numbers.size()) fail(in.op(), "{} operands are too many for {}", in.size(), definition->name);
    TensorSpec spec;
    Promotion promotion;
    const View* first = nullptr;
    for (std::size_t i = 0; i < in.size(); ++i) {
      const Input input = operand(in, i);
      if (!definition->real_only.empty()) require_real(in.op(), input.dtype(), definition->real_only);
      promotion.add(input);
      if (input.view == nullptr) continue;
      if (first == nullptr) {
        first = input.view;
        spec.shape = first->shape;
        continue;
      }
      require_same_device(in.op(), *first, *input.view);
      if (input.view->shape != spec.shape) spec.shape = broadcast_shapes(in.op(), spec.shape, input.view->shape);
    }
    if (first == nullptr) fail<TypeError>(in.op(), "at least one operand must be a tensor");
    spec.dtype = yielded(in, promoted(promotion));
    spec.device = first->device;
    spec.order = result_order(spec.shape, in);
    return spec;
  }

  void run(const Inputs& in, const Tensor& out) const {
    // Only a boolean result does not tell the precision of the arithmetic.
    const bool compares = definition->yields == Yields::boolean;
    std::array<Input, max_inputs> inputs;
    Promotion promotion;
    for (std::size_t i = 0; i < in.size(); ++i) {
      inputs[i] = operand(in, i);
      if (compares) promotion.add(inputs[i]);
    }
    const std::array outputs = {&view_of(out)};
    const kernels::ElementwiseProblem problem{
        .formula = definition->formula,
        .arithmetic = arithmetic_of(compares ? promoted(promotion) : outputs[0]->dtype),
        .inputs = {inputs.data(), in.size()},
        .outputs = outputs};
    definition->run != nullptr ? definition->run(problem) : kernels::elementwise(problem);
  }

  bool has_gradient_kernel() const { return definition->save == nullptr; }

  Gradients gradient(const GradientContext& back) const {
    if (definition->gradient == nullptr) {
      fail<GradientError>(back.op(), "the primitive {} has no gradient", definition->name);
    }
    Gradients gradients = definition->gradient(Terms(back, numbers, has_gradient_kernel()));
    gradients.resize(back.input_count());
    return gradients;
  }

  Gradients fused_gradient(const GradientContext& back) const {
    const View& cotangent = view_of(back.grad());
    const DType arithmetic = arithmetic_of(cotangent.dtype);
    std::array<Input, max_inputs> inputs = {cotangent};
    std::array<const View*, max_inputs> outputs{};
    Gradients gradients(back.input_count());
    std::optional<Shape> order;
    for (std::size_t i = 0; i < gradients.size(); ++i) {
      const std::optional<Scalar>& number = numbers[i];
      const Input& input = inputs[i + 1] = number ? Input(*number) : Input(view_of(back.input(i)));
      if (!order && input.view != nullptr && input.view->shape == cotangent.shape) order = input.view->order();
    }
    if (!order) order = cotangent.order();
    for (std::size_t i = 0; i < gradients.size(); ++i) {
      if (!back.needs(i)) continue;
      // The gradient of a broadcast operand is still to be summed, so it is not rounded yet.
      const View& input = *inputs[i + 1].view;
      const DType dtype =
          input.shape == cotangent.shape ? input.dtype : with_domain(arithmetic, is_complex(input.dtype));
      // Writing over the cotangent spares memory, and the reading of cache lines that are only to be overwritten.
      const bool overwrites = dtype == cotangent.dtype && is_disposable(back.grad()) && cotangent.is_dense(*order);
      gradients[i] = overwrites ? back.grad() : allocate("backward", cotangent.shape, dtype, cotangent.device, *order);
      outputs[i] = &view_of(gradients[i]);
    }
    kernels::elementwise({.formula = definition->formula,
                          .gradient = true,
                          .arithmetic = arithmetic,
                          .inputs = {inputs.data(), gradients.size() + 1},
                          .outputs = outputs});
    return gradients;
  }
};

}  // namespace

/// One class serves all element-wise primitives, so it takes their names from their definitions.
template <>
class PrimitiveOf<PointwiseCall> final : public Primitive {
 public:
  explicit PrimitiveOf(const PointwiseCall& call) : call_(call) {}

  std::string_view name() const override { return call_.definition->name; }
  Fields fields() override { return call_.fields(); }
  Results apply(const Inputs& inputs) const override;
  void save(const Saver& save) const override {
    call_.has_gradient_kernel() ? save.all_inputs() : call_.definition->save(save);
  }
  Gradients gradient(const GradientContext& back) const override {
    return call_.has_gradient_kernel() && !is_grad_enabled() ? call_.fused_gradient(back) : call_.gradient(back);
  }
  const Slice* as_slice() const override { return nullptr; }

 private:
  PointwiseCall call_;
};

Results PrimitiveOf<PointwiseCall>::apply(const Inputs& inputs) const { return {apply_to(call_, inputs)}; }

Terms::Terms(const GradientContext& back, const PointwiseNumbers& numbers, bool widens)
    : back_(back), numbers_(numbers) {
  if (!widens) return;
  wide_grad_ = back.grad().to(widened(back.grad().dtype()));
  const auto wide = [&](DType dtype) { return with_domain(wide_grad_.dtype(), is_complex(dtype)); };
  for (std::size_t i = 0; i < back.input_count(); ++i) {
    const std::optional<Scalar>& number = numbers[i];
    wide_[i] = number ? full({}, *number, wide(number->dtype()), wide_grad_.device())
                      : back.input(i).to(wide(back.input(i).dtype()));
  }
}

void save_factors(const Saver& save) {
  if (save.needs(1)) save.input(0);
  if (save.needs(0)) save.input(1);
}

void run_gradient_kernel(const kernels::ElementwiseProblem& problem) {
  kernels::ElementwiseProblem backward = problem;
  backward.gradient = true;
  kernels::elementwise(backward);
}

DType result_dtype(OperandList operands) {
  Promotion promotion;
  for (const OperandRef& operand : operands) {
    if (operand.tensor == nullptr) {
      promotion.add(operand.number);
    } else if (operand.tensor->defined()) {
      promotion.add(view_of(*operand.tensor));
    }
  }
  return promotion.result();
}

std::shared_ptr<Primitive> make_pointwise(const Pointwise& definition) {
  return make_recycled<PrimitiveOf<PointwiseCall>>(PointwiseCall{&definition});
}

Tensor apply_pointwise(std::string_view op, const Pointwise& definition, OperandList operands) {
  const bool reads_autocast = definition.yields == Yields::wide || definition.yields == Yields::activation;
  PointwiseCall call{&definition, reads_autocast && autocast_precision()};
  const Tensor none;
  std::array<const Tensor*, max_inputs - 1> tensors{};
  std::size_t count = 0;
  for (const OperandRef& operand : operands) {
    if (operand.tensor == nullptr) call.numbers[count] = operand.number;
    tensors[count++] = operand.tensor != nullptr ? operand.tensor : &none;
  }
  return apply_to(call, Inputs(op, {tensors.data(), count}));
}

}  // namespace argand::detail
