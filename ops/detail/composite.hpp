#pragma once

#include <argand/core/precision.hpp>
#include <argand/tensor/autocast.hpp>
#include <argand/tensor/impl.hpp>

#include <vector>

namespace argand::detail {

/// The dtypes of an operation that is made of several products. It computes in 32 bits or more, and rounds once, to
/// the dtype that one product would give under Autocast. While this lives, Autocast leaves the steps alone.
class Composite {
 public:
  /// Checks that the operands go together. All but the first may be undefined.
  Composite(std::string_view op, const std::vector<Tensor>& operands) : dtype_(view_of(op, operands.front()).dtype) {
    for (const Tensor& operand : operands) {
      if (!operand.defined()) continue;
      require_floating(op, operand.dtype());
      require_same_device(op, view_of(operands.front()), view_of(operand));
      dtype_ = promote_types(dtype_, operand.dtype());
    }
    if (cast_ && real_dtype(dtype_) != f64) dtype_ = with_domain(*cast_, is_complex(dtype_));
  }

  /// The dtype of the result.
  DType dtype() const { return dtype_; }
  DType arithmetic() const { return widened(dtype_); }

  /// Converts to the precision of the arithmetic. A real operand stays real, and an undefined one undefined.
  Tensor widen(const Tensor& operand) const {
    return operand.defined() ? operand.to(with_domain(arithmetic(), is_complex(operand.dtype()))) : operand;
  }

 private:
  DType dtype_;
  std::optional<DType> cast_ = autocast_precision();
  NoAutocast steps_;
};

}  // namespace argand::detail
