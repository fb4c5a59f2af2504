#pragma once

#include <argand/kernels/elementwise.hpp>
#include <argand/tensor/operand.hpp>
#include <argand/tensor/primitive.hpp>

#include <cstdint>
#include <initializer_list>

// Element-wise primitives. Each is a constant of type Pointwise, and all share one implementation of validation,
// promotion, broadcasting and the fused gradient. Operands that are C++ numbers become the primitive's options.
//
//   constexpr Pointwise sin_op{.name = "sin", .formula = Formula::Sin,
//                              .gradient = [](const Terms& x) { return Gradients{chain(x.grad(), cos(x[0]))}; }};
//   Tensor sin(const Tensor& z) { return pointwise<sin_op>("sin", {z}); }
namespace argand::detail {

using kernels::Formula;

/// A number, or a reference to a tensor that outlives the call.
struct OperandRef {
  OperandRef(const Tensor& value) : tensor(&value) {}
  OperandRef(const Operand& value) : tensor(value.is_tensor() ? &value.tensor() : nullptr), number(value.number()) {}
  template <std::convertible_to<Scalar> Number>
  OperandRef(const Number& value) : number(value) {}

  /// Null for a number.
  const Tensor* tensor = nullptr;
  Scalar number;
};

using OperandList = std::initializer_list<OperandRef>;

/// The dtype of a result, given the promoted dtype of the operands.
enum class Yields : std::uint8_t {
  same,
  real,
  complex,
  boolean,
  /// Real, and 32 bits or more.
  loss,
  /// The same, but 32 bits or more.
  unrounded,
  /// The same, but 32 bits or more under Autocast.
  wide,
  /// The same, but under Autocast a 16-bit first operand keeps its precision beside 32-bit parameters.
  activation,
};

/// The operands of a call that are numbers, each at its position. The gradient kernel takes one input more.
using PointwiseNumbers = std::array<std::optional<Scalar>, kernels::max_inputs - 1>;

/// The cotangent and the operands, as an element-wise gradient reads them. If the formula has a gradient kernel, they
/// are all tensors in the precision of that kernel's arithmetic, the numbers too. Otherwise they are left as they were.
class Terms {
 public:
  Terms(const GradientContext& back, const PointwiseNumbers& numbers, bool widens);

  const GradientContext& context() const { return back_; }
  bool needs(std::size_t index) const { return back_.needs(index); }
  const Tensor& grad() const { return wide_grad_.defined() ? wide_grad_ : back_.grad(); }
  const Tensor& operator[](std::size_t index) const { return wide_grad_.defined() ? wide_[index] : back_.input(index); }
  /// The operand, also if it was left a number.
  Operand operand(std::size_t index) const {
    const std::optional<Scalar>& number = numbers_[index];
    return number ? Operand(*number) : (*this)[index];
  }

 private:
  const GradientContext& back_;
  const PointwiseNumbers& numbers_;
  Tensor wide_grad_;
  std::array<Tensor, kernels::max_inputs - 1> wide_;
};

/// The definition of an element-wise primitive.
struct Pointwise {
  std::string_view name;
  Formula formula;
  Yields yields = Yields::same;
  /// Whether integer operands give an integer result. Otherwise they are computed in f32.
  bool keeps_integers = false;
  /// If not empty, complex operands are refused with this advice.
  std::string_view real_only{};
  /// The operands' gradients, written with operations; see chain_rule.hpp. Those left out at the end are zero.
  Gradients (*gradient)(const Terms&) = nullptr;
  /// By default, all operands are saved, and the formula's gradient kernel serves passes that are not being recorded.
  /// A formula without such a kernel says here what its `gradient` reads.
  void (*save)(const Saver&) = nullptr;
  /// Replaces the plain call of the formula's kernel.
  void (*run)(const kernels::ElementwiseProblem&) = nullptr;
};

// Common values of `save`.
inline void save_nothing(const Saver& /*save*/) {}
inline void save_operands(const Saver& save) { save.all_inputs(); }
/// Saves each factor of a product if the other needs a gradient.
void save_factors(const Saver& save);

/// A value of `run` that calls the formula's gradient kernel. The first operand takes the place of the cotangent.
void run_gradient_kernel(const kernels::ElementwiseProblem& problem);

/// The dtype that operands promote to. Precision comes from tensors with dimensions, else from those without, else it
/// is f32; any operand can make the result complex or floating. Undefined tensors are skipped.
DType result_dtype(OperandList operands);

// These two are the untemplated parts of `pointwise`.
std::shared_ptr<Primitive> make_pointwise(const Pointwise& definition);
Tensor apply_pointwise(std::string_view op, const Pointwise& definition, OperandList operands);

template <const Pointwise& Definition>
struct PointwiseEntry {
  static std::shared_ptr<Primitive> make() { return make_pointwise(Definition); }
  static inline const PrimitiveEntry entry{Definition.name, make};
};

/// Applies an element-wise primitive. `op` names the public operation in errors.
template <const Pointwise& Definition>
Tensor pointwise(std::string_view op, OperandList operands) {
  // Taking the entry's address is what puts the primitive into the table.
  static_cast<void>(&PointwiseEntry<Definition>::entry);
  return apply_pointwise(op, Definition, operands);
}

}  // namespace argand::detail
