#pragma once

#include <argand/core/view.hpp>

namespace argand::kernels {

using detail::View;

/// A linear recurrence along `dim`. A *line* is the elements that share their other indices. The state is kept in
/// double precision, since a long memory magnifies its roundings; an i64 output takes integers, which wrap around.
///
/// Every operand has the output's shape but along `dim`, where the members say. Strides may be 0, and dtypes may
/// differ.
struct ScanProblem {
  /// The first-order form is output[t] = factors[t] output[t - 1] + terms[t], where a factor of 0 discards even an
  /// infinite or NaN state. Absent factors are ones. Without terms it is a plain product, which discards nothing.
  View factors{};
  View terms{};
  /// The state before the first step, with size 1 along `dim`. It is complex if the output is, and 0 if absent.
  View initial{};

  /// If these are present, the recurrence is a filter that starts at rest, and has no factors:
  /// output[t] = sum of feedforward[k] terms[t - k] + sum of feedback[k] output[t - 1 - k].
  /// Both are f64 or both cf64, with any size along `dim`. The feedback may be empty.
  View feedforward{};
  View feedback{};

  /// If a plain product's output has the stride 0 along `dim`, it is given only the last step.
  View output{};
  int dim = 0;
  /// Whether time runs from the last element to the first.
  bool reverse = false;
  /// Whether the factors are conjugated.
  bool conjugate = false;

  bool is_filter() const { return static_cast<bool>(feedforward); }
  bool keeps_only_last() const { return length() > 1 && output.strides[dim] == 0; }
  /// The operand in whose order the memory is walked.
  const View& leading_operand() const { return keeps_only_last() ? factors : output; }
  int64_t length() const { return output.shape[dim]; }
  int64_t lines() const { return output.count() / length(); }
  int64_t taps() const { return feedforward.shape[dim]; }
  int64_t order() const { return feedback.shape[dim]; }
  const View& result() const { return output; }
};

void scan(const ScanProblem& problem);

}  // namespace argand::kernels
