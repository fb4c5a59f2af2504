#pragma once

#include <argand/core/arguments.hpp>
#include <argand/core/shape.hpp>

// The options of the reductions in ops/reduction.hpp, which are also methods of Tensor.
namespace argand {

struct ReduceOptions {
  /// Whether each reduced dimension stays in the result, with size 1.
  bool keepdim = false;
};

struct VarOptions {
  detail::ByName by_name{};
  /// The divisor is the number of elements less this. The default is Bessel's correction.
  double correction = 1;
  bool keepdim = false;
};

struct NormOptions {
  detail::ByName by_name{};
  /// The order of the norm, which is positive or infinity.
  double p = 2;
  /// The dimensions to reduce. An empty list means all.
  Dims dim{};
  bool keepdim = false;
};

}  // namespace argand
