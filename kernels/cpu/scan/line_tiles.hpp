#pragma once

#include <argand/kernels/cpu/support/walk.hpp>
#include <argand/kernels/scan.hpp>

// The recurrences run on *tiles* of doubles, with a row for each step and a column for each line. A vector then holds
// neighbouring lines, whatever the operands' layout and dtype.
namespace argand::kernels::cpu {

/// The most elements that are moved at once. A step's tiles then stay near the L1 cache.
inline constexpr int64_t scan_tile_elements = 1024;

/// Moves the tiles of one operand.
class LineTiles {
 public:
  /// The view has the output's rank, or is absent. If `reverse`, step 0 is its last element along the problem's `dim`.
  LineTiles(const ScanProblem& problem, const View& view, bool reverse = false);

  explicit operator bool() const { return elements_.data != nullptr; }
  bool is_constant_in_time() const { return elements_.rows.step() == 0 || elements_.rows.count() == 1; }
  /// Whether a step of many lines is contiguous in memory.
  bool has_long_rows() const;

  void read(Range steps, Range lines, const Strided& tile) const;
  void write(Range steps, Range lines, const Strided& tile) const;

 private:
  bool needs_staging(Range lines, const Strided& tile) const;
  Range in_memory_order(Range steps) const;
  Strided in_memory_order(const Strided& tile, Range steps) const;

  Matrix elements_;
  bool reverse_;
};

void first_order_tiles(const ScanProblem& problem);
void direct_form_tiles(const ScanProblem& problem);

}  // namespace argand::kernels::cpu
