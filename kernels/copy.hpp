#pragma once

#include <argand/core/scalar.hpp>
#include <argand/core/view.hpp>

namespace argand::kernels {

using detail::View;

/// target = source, converted. The source broadcasts; the two do not overlap.
/// Floats round once to nearest-even, integers saturate, and complex to real keeps the real part.
struct CopyProblem {
  const View& source;
  const View& target;
};

struct FillProblem {
  Scalar value;
  const View& target;
};

void copy(const View& source, const View& target);
void fill(const View& target, const Scalar& value);

}  // namespace argand::kernels
