#pragma once

#include <argand/tests/conformance/table.hpp>

#include <gtest/gtest.h>

#include <set>

namespace argand::conformance {

using Dtypes = std::vector<DType>;

/// The dtype of each input when `dtype` is under test.
Dtypes uniform_dtypes(const Sample& sample, DType dtype);
/// Each input real among complex ones, and the reverse; and the first in 16 bits among 32-bit ones.
std::set<Dtypes> mixed_dtypes(const Sample& sample, DType dtype);
/// Each name with a space before it.
std::string text(const Dtypes& dtypes);
double unit_roundoff(DType dtype);

/// The same elements without history. The floating ones require gradients.
Tensors as_leaves(Tensors tensors);
/// An array's values as a row-major tensor. A real dtype takes the real parts.
Tensor to_tensor(const Array& array, DType dtype);
Array random_array(const Input& input, DType dtype, Dice& dice);

/// Where the library computes a row's derivatives in double precision, as a reference. That is the CPU, unless the row
/// factorizes and LAPACK is missing, as it is in the GPU bundle. Then it is the device under test.
Device reference_device(const Row& row);

/// Right values, and how far from each a result may be.
struct Bounded {
  /// `declared` is the class of the implementation that computed `actual`.
  ::testing::AssertionResult admits(const Tensor& actual, argand::Accuracy declared) const;

  DType dtype = f32;
  Array exact;
  /// For the rounding of each element to the dtype.
  std::vector<double> rounding;
  /// For the arithmetic behind each element. A norm-wise implementation has the largest for all.
  std::vector<double> arithmetic;
  /// Whether the data span a wide range, for which only the promise of `Accuracy::checked` holds.
  bool is_wide = false;
};

/// What a sample must give for one choice of input dtypes, on one device.
struct Expectation {
  /// Also checks the double-precision gradients, which it keeps, against finite differences of the reference.
  Expectation(const Row& row, const Sample& sample, const std::vector<DType>& input_dtypes, Device device, Dice& dice);

  std::vector<DType> dtypes;
  /// Already rounded to their dtypes, as is the cotangent.
  Arrays inputs;
  Array cotangent;
  Bounded value;
  /// One for each input, or none if the result has no gradient.
  std::vector<Bounded> gradients;
};

}  // namespace argand::conformance
