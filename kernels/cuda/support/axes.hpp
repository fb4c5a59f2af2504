#pragma once

#include <argand/core/view.hpp>

#include <array>
#include <cstdint>
#include <initializer_list>
#include <span>

namespace argand::kernels::cuda {

using detail::View;

/// The size of a *pack*, which is the most that one thread loads or stores at once.
inline constexpr int pack_bytes = 16;

/// Divides by a multiplication (Granlund and Montgomery, 1994), for every dividend below 2^63.
struct Divider {
  Divider() = default;
  explicit Divider(int64_t by);

  int64_t divisor;
  std::uint64_t multiplier;
  int shift;
};

struct Axis {
  static constexpr int most_operands = 8;

  int64_t size = 1;
  /// There is a stride for each operand, in bytes.
  std::array<int64_t, most_operands> strides{};
};

/// Axes are the loops that visit several operands together, the innermost first. There are as few as their strides
/// allow.
class Axes {
 public:
  /// There may be a tensor's axes, and one for the parts of its elements.
  static constexpr int most = Shape::max_rank + 1;

  Axes() = default;
  /// The views have one shape, and are visited in `order`. A null one has strides of 0.
  Axes(std::span<const View* const> views, const Shape& shape, const Shape& order);

  /// Adds a loop around the others.
  void wrap(const Axis& axis);

  int rank() const { return rank_; }
  int64_t count() const;
  /// Beyond the rank, this returns an axis of size 1.
  const Axis& operator[](int i) const { return axes_[i]; }
  /// Returns the axes without the `skipped` innermost ones.
  Axes outer(int skipped) const;
  /// Returns the axes with `width` entries of the innermost one to a step, and without the entries that are left over.
  Axes in_packs_of(int64_t width) const;
  /// Returns whether an operand's strides, from the axis `first` on, keep a pointer aligned.
  bool keeps_alignment(int operand, int first, int64_t bytes) const;

 private:
  std::array<Axis, most> axes_{};
  int rank_ = 0;
};

}  // namespace argand::kernels::cuda
