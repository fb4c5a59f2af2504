#pragma once

#include <argand/tensor/tensor.hpp>

#include <concepts>
#include <utility>

namespace argand {

/// An argument that is a tensor or a C++ number. Neither a number nor a 0-dimensional tensor widens the precision of
/// another tensor.
class Operand {
 public:
  Operand(Tensor tensor) : tensor_(std::move(tensor)), is_tensor_(true) {}
  template <std::convertible_to<Scalar> Number>
  Operand(const Number& number) : number_(number) {}

  bool is_tensor() const { return is_tensor_; }
  /// Undefined for a number.
  const Tensor& tensor() const { return tensor_; }
  const Scalar& number() const { return number_; }

 private:
  Tensor tensor_;
  Scalar number_;
  bool is_tensor_ = false;
};

namespace detail {

/// Keeps our operators away from expressions without a tensor.
template <class A, class B>
concept Operands = (std::same_as<A, Tensor> || std::same_as<B, Tensor>) && std::convertible_to<A, Operand> &&
                   std::convertible_to<B, Operand>;

}  // namespace detail
}  // namespace argand
