#pragma once

#include <argand/core/view.hpp>
#include <argand/ops/pad.hpp>

#include <array>

// The geometry of the padding modes, for `pad`, padded convolutions, framing and streams.
namespace argand::detail {

/// Consecutive positions of a padded dimension that hold the elements `source`, `source + step`, and so on. All
/// positions are counted from the start of the unpadded dimension.
struct PaddedRun {
  int64_t first;
  int64_t length;
  int64_t source;
  int64_t step;

  int64_t end() const { return first + length; }
  /// The elements of `dim` that the run holds, in a view that starts at position `origin`. An element that is
  /// repeated appears once, and broadcasts.
  View sources(const View& view, int dim, int64_t origin) const {
    return view.slice(dim, source - origin, step == 0 ? 1 : length, step);
  }
};

/// The border before a dimension of `size` elements, the elements themselves, and the border after them.
/// A border of zeros has no meaningful source.
std::array<PaddedRun, 3> padded_runs(PadMode mode, int64_t size, int64_t before, int64_t after);

/// The fewest elements that the mode can continue by `amount`.
int64_t fewest_to_pad(PadMode mode, int64_t amount);

/// Throws unless the mode can continue dimension `dim` of `shape` by `amount`.
void check_border(std::string_view op, PadMode mode, const Shape& shape, int dim, int64_t amount);

/// Adds `terms` to `total`, summed over the dimensions in which `total` has size 1.
void add_into(const View& total, const View& terms);

}  // namespace argand::detail
