// These helpers find the elements of an operand that a tile's points stand for.
#pragma once

#include <argand/kernels/cuda/conv/fourier/tile_kernels.cuh>

namespace argand::kernels::cuda {

/// A NumberPair moves in one instruction.
template <class T>
using NumberPair = std::conditional_t<std::is_same_v<T, float>, float2, double2>;

template <class T>
ARGAND_LANE Complex<T> unpacked(NumberPair<T> pair) {
  return {pair.x, pair.y};
}
template <class T>
ARGAND_LANE NumberPair<T> packed(Complex<T> z) {
  return {z.re, z.im};
}
template <class T>
ARGAND_LANE Complex<T> conjugated_if(bool conjugate, Complex<T> z) {
  return {z.re, conjugate ? -z.im : z.im};
}
template <class T>
ARGAND_LANE T part_sum(Complex<T> z) {
  return abs(z.re) + abs(z.im);
}
template <class T>
ARGAND_LANE bool is_finite(T x) {
  return abs(x) <= std::numeric_limits<T>::max();
}

/// Returns the larger, or NaN if either is.
template <class T>
ARGAND_LANE T worse(T a, T b) {
  return a < b || b != b ? b : a;  // NOLINT(misc-redundant-expression)
}

ARGAND_LANE float greater(float a, float b) { return ::fmaxf(a, b); }
ARGAND_LANE double greater(double a, double b) { return ::fmax(a, b); }

#include <argand/kernels/math/own_sum_bounds.inl>

/// Returns whether a product of two factors with these skews has one part that is far smaller than the other.
template <class T>
ARGAND_LANE bool is_lopsided(T product_of_skews) {
  constexpr double skew = (most_part_ratio - 1) / (most_part_ratio + 1);
  return !(abs(product_of_skews) <= T(skew * skew));
}

template <class T>
ARGAND_LANE void add_term(Complex<T>& sum, Complex<T> a, Complex<T> b) {
  sum = {fma(-a.im, b.im, fma(a.re, b.re, sum.re)), fma(a.im, b.re, fma(a.re, b.im, sum.im))};
}

struct Point {
  ARGAND_LANE Point operator+(const Point& other) const {
    return {{at[0] + other.at[0], at[1] + other.at[1], at[2] + other.at[2]}};
  }

  int at[3];
};

/// Takes one of the operand's points from `index`, in row-major order.
ARGAND_LANE Point peel_point(const TileOperand& operand, int& index) {
  Point point{};
#pragma unroll
  for (int axis = 2; axis >= 0; --axis) point.at[axis] = peel(index, operand.axes[axis].points);
  return point;
}

ARGAND_LANE Point point_of(const TileOperand& operand, int index) {
  const int x = peel(index, operand.axes[2].points);
  const int y = peel(index, operand.axes[1].points);
  return {{index, y, x}};
}

/// Returns a point's row-major index in the whole tile.
ARGAND_LANE int number_in_tile(const TilePiece& piece, const Point& point) {
  return (((point.at[0] << piece.length_bits[1]) + point.at[1]) << piece.length_bits[2]) + point.at[2];
}

/// A Corner is where a tile starts. It has an element at position 0, or null if there is no such tile, and the position
/// of point 0.
struct Corner {
  std::byte* base;
  Point position;
};

/// Returns the corner for channel 0 in phase 0.
ARGAND_LANE Corner corner_of(const TileOperand& operand, int group, int tile) {
  Corner corner{};
#pragma unroll
  for (int axis = 2; axis >= 0; --axis) {
    const TileOperand::Axis& along = operand.axes[axis];
    int place = peel(tile, along.tiles);
    const int residue = peel(place, along.classes);
    corner.position.at[axis] = static_cast<int>(along.lattice.corner(residue, place));
  }
  if (tile < operand.samples) corner.base = operand.data + tile * operand.sample_step + group * operand.group_step;
  return corner;
}

ARGAND_LANE Corner in_phase(const TileOperand& operand, Corner corner, int phase) {
#pragma unroll
  for (int axis = 2; axis >= 0; --axis) {
    const TileOperand::Axis& along = operand.axes[axis];
    corner.position.at[axis] += peel(phase, along.phases) * static_cast<int>(along.lattice.phase_step);
  }
  return corner;
}

ARGAND_LANE Corner in_channel(const TileOperand& operand, Corner corner, int channel) {
  const bool exists = corner.base != nullptr && channel < operand.channels;
  return {exists ? corner.base + channel * operand.channel_step : nullptr, corner.position};
}

/// Returns null outside the operand.
ARGAND_LANE std::byte* address_of(const TileOperand& operand, const Corner& corner, const Point& point) {
  bool inside = corner.base != nullptr;
  int64_t offset = 0;
#pragma unroll
  for (int axis = 0; axis < 3; ++axis) {
    const LatticeAxis& along = operand.axes[axis].lattice;
    const int position = corner.position.at[axis] + point.at[axis] * static_cast<int>(along.point_step);
    inside &= is_within(position, static_cast<int>(along.size));
    offset += position * along.byte_step;
  }
  return inside ? corner.base + offset : nullptr;
}

/// Returns zero for a null address.
template <class T>
ARGAND_LANE Complex<T> element_at(std::byte* address) {
  return address != nullptr ? unpacked<T>(as<NumberPair<T>>(address)) : Complex<T>{};
}

/// A TileBias has one value for each channel of the result, or none.
struct TileBias : Elements {
  explicit TileBias(const View& view) : Elements(view), step(view ? bytes_along(view, 0) : 0) {}

  template <class T>
  ARGAND_LANE Complex<T> of(int channel) const {
    return data != nullptr ? loaded<Complex<T>>(*this, channel * step) : Complex<T>{};
  }

  int64_t step;
};

}  // namespace argand::kernels::cuda
