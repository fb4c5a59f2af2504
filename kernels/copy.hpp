#pragma once

#include <argand/core/scalar.hpp>
#include <argand/core/view.hpp>

namespace argand::kernels {

using detail::View;

/// Copies `source` to `target`, and converts the dtype. The source broadcasts, and the two must not overlap. Floats
/// round once to nearest-even, integers saturate, and a conversion from complex to real keeps the real part.
struct CopyProblem {
  const View& source;
  const View& target;
};

/// Sets every element of `target` to one value.
struct FillProblem {
  Scalar value;
  const View& target;
};

void copy(const View& source, const View& target);
void fill(const View& target, const Scalar& value);

}  // namespace argand::kernels
