#pragma once

#include <argand/core/view.hpp>
#include <argand/kernels/math/sample_grid.hpp>

namespace argand::kernels {

using detail::View;

/// Writes the table of the inputs that each output of a resampling reads. Kernels compute it from a few numbers, so a
/// GPU needs no upload, and all devices give the same bits.
struct PositionsProblem {
  Sampling sampling = Sampling::counting;
  SampleGrid grid{};
  /// The distance between outputs, which only `nearest_in_floats` uses.
  float scale = 1;
  /// The positions to read, as row-major i64. They are [outputs], or for `linear` [2, outputs], with the inputs below
  /// and above.
  View sources{};
  /// The weights of a `linear` sampling, as row-major f32 or f64 in the shape of the sources.
  View weights{};
};

void positions(const PositionsProblem& problem);

}  // namespace argand::kernels
