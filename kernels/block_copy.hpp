#pragma once

#include <argand/core/view.hpp>

#include <array>
#include <cstdint>

namespace argand::kernels {

using detail::View;

/// A tensor whose elements are blocks of up to 2 x 2 real numbers. A complex number is a block of one row, and its real
/// matrix form is a block of two.
struct Blocks {
  /// Describes a real or complex tensor in its own layout.
  static Blocks of(const View& view);
  /// Describes a real view whose last dimension holds the parts of each element, however far apart they lie.
  static Blocks of_parts(const View& parts);

  /// Returns the entry 2 * row + column of every block, or an empty view if the blocks lack it.
  View entry(int index) const;

  /// The view of entry 0.
  View first;
  int rows = 1;
  int columns = 1;
  int64_t row_stride = 0;
  int64_t column_stride = 0;
};

/// The sum or the difference of two entries of a block. An entry that the block lacks counts as zero.
struct Terms {
  static constexpr std::int8_t none = 4;

  friend bool operator==(const Terms&, const Terms&) = default;

  std::int8_t first = none;
  std::int8_t second = none;
  bool subtract = false;
};

/// A copy in which each entry of a target block is made from the entries of the source block at the same place. It can
/// conjugate, split and join the parts of complex numbers on the way.
struct BlockCopy {
  static constexpr std::array<Terms, 4> unchanged = {{{0}, {1}, {2}, {3}}};
  static constexpr std::array<Terms, 4> conjugated = {{{0}, {Terms::none, 1, true}, {}, {}}};

  Blocks source;
  Blocks target;
  std::array<Terms, 4> terms = unchanged;
};

/// Runs the copy as one element-wise operation for each entry of the target.
void copy_by_entries(const BlockCopy& job);

}  // namespace argand::kernels
