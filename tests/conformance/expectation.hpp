#pragma once

#include <argand/tests/conformance/table.hpp>

#include <gtest/gtest.h>

namespace argand::conformance {

/// An array's values as a row-major tensor. A real dtype takes the real parts.
Tensor to_tensor(const Array& array, DType dtype);
Array random_array(const Input& input, DType dtype, Dice& dice);

/// Right values, and how far from each a result may be.
struct Bounded {
  ::testing::AssertionResult admits(const Tensor& actual) const;

  DType dtype = f32;
  Array exact;
  std::vector<double> bounds;
};

/// What a sample must give for one choice of input dtypes.
struct Expectation {
  /// Also checks the double-precision gradients, which it keeps, against finite differences of the reference.
  Expectation(const Row& row, const Sample& sample, const std::vector<DType>& input_dtypes, Dice& dice);

  std::vector<DType> dtypes;
  /// Already rounded to their dtypes, as is the cotangent.
  Arrays inputs;
  Array cotangent;
  Bounded value;
  /// One for each input, or none if the result has no gradient.
  std::vector<Bounded> gradients;
};

}  // namespace argand::conformance
