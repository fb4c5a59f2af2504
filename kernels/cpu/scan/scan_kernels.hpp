#pragma once

#include <argand/core/dtype.hpp>

#include <cstddef>

// These are the vector loops of the recurrences. They work on the packed tiles of line_tiles.hpp.
namespace argand::kernels::cpu {

/// The loops take this many columns at a time, whatever the instruction set.
inline constexpr int scan_lanes = 8;

struct FirstOrderTile {
  /// It holds the terms, if there are any, and is given the results.
  std::byte* values;
  /// It has one row if the factors are constant in time.
  const std::byte* factors;
  /// One row, which is updated.
  std::byte* state;
  /// These are f64, cf64 or i64.
  DType dtype;
  DType factor_dtype;
  /// A multiple of `scan_lanes`, but for integers.
  int64_t columns;
  int64_t steps;
  bool has_terms;
  bool has_constant_factors;
  bool conjugate;
};

void run_first_order(const FirstOrderTile& tile);

/// The coefficients of a filter have a row of `scan_lanes` numbers for each delay, which repeats if a tile's rows are
/// shorter. Both parts of a complex element get the coefficient's real part.
struct FilterCoefficients {
  const double* real;
  /// Null for real coefficients. It has the imaginary part for an element's first part, and its negative for the
  /// second.
  const double* imag;
  int64_t count;
};

struct DirectFormTile {
  /// Both have their earlier rows in front, and are followed by `direct_form_slack` numbers.
  const double* input;
  double* output;
  /// The real numbers in a row: 1, 2 or `scan_lanes`.
  int64_t row_numbers;
  int64_t steps;
  FilterCoefficients feedforward;
  FilterCoefficients feedback;
};

inline constexpr int direct_form_slack = 4 * scan_lanes;

void run_direct_form(const DirectFormTile& tile);

}  // namespace argand::kernels::cpu
