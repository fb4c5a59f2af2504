#pragma once

#include <argand/core/dtype.hpp>

#include <array>
#include <cstdint>
#include <span>

// These are the inner loops of convolution as an implicit GEMM. The rows of the im2col matrix are read from the signal,
// in runs of evenly spaced terms, and the other factor is packed into panels. All offsets and steps count real numbers.
namespace argand::kernels::cpu {

/// A TermRun holds terms that lie evenly spaced in the signal, and follow one another in a panel.
struct TermRun {
  /// The run's offset from the start of a row.
  int64_t signal;
  /// The first term's index in the panel.
  int32_t first;
  int16_t count;
  /// Whether the sums so far are set aside after this run, so that the next terms start from zero. It is true for the
  /// last run.
  bool ends_block;
};

/// A RowGroup holds the rows of one register tile. They all take the same runs.
struct RowGroup {
  static constexpr int rows = 6;

  std::array<int64_t, rows> signal;
  std::array<int64_t, rows> result;
  int32_t first_run;
  int32_t end_run;
};

struct PanelProducts {
  std::span<const RowGroup> groups;
  const TermRun* runs;
  const void* signal;
  /// The distance from one term of a run to the next.
  int64_t step;
  /// The panel has a row of `panel_columns(columns)` elements for each term.
  const void* panel;
  int64_t columns;
  void* results;
  /// The bias is a row of a panel, which is added to each row of sums before they are stored as packed elements. If it
  /// is null, the sums are added to the results instead, which then are laid out as a panel is.
  const void* bias;
};

struct ImplicitKernels {
  int64_t lanes;
  /// The most columns that a panel has.
  int64_t full_columns;

  /// A narrower panel is padded to a power of two of vectors.
  int64_t panel_columns(int64_t columns) const {
    int64_t padded = lanes;
    while (padded < columns) padded *= 2;
    return padded;
  }

  /// A complex panel has vectors of real parts and of imaginary parts by turns. These turn packed elements into that
  /// and back, in place.
  void (*split)(void* panel, int64_t elements, bool conjugate);
  void (*join)(void* panel, int64_t elements, bool conjugate);
  void (*multiply)(const PanelProducts& products);
};

/// Returns the kernels for f32, f64, cf32 or cf64.
const ImplicitKernels& implicit_kernels(DType dtype);

}  // namespace argand::kernels::cpu
