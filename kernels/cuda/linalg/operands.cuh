// These types present batches of matrices to kernels. A number type Z is float or double, or Complex of one.
#pragma once

#include <argand/kernels/cuda/support/field.cuh>
#include <argand/kernels/cuda/support/walk.cuh>

namespace argand::kernels::cuda::linalg {

template <class Z>
struct PartOf {
  using Type = Z;
};
template <class T>
struct PartOf<Complex<T>> {
  using Type = T;
};
/// The type of a number's real part.
template <class Z>
using Part = typename PartOf<Z>::Type;

/// Calls `use(Z())` with the number type of a floating dtype of 32 bits or more.
template <class Use>
void with_number_type(DType dtype, const Use& use) {
  if (real_dtype(dtype) == f64) return is_complex(dtype) ? use(Complex<double>()) : use(0.0);
  is_complex(dtype) ? use(Complex<float>()) : use(0.0F);
}

template <class Z>
ARGAND_LANE Part<Z> real_of(Z z) {
  if constexpr (std::is_arithmetic_v<Z>) {
    return z;
  } else {
    return z.re;
  }
}

/// These return a b + c with fused multiply-adds. A real factor is not padded with a zero, which could make a NaN.
template <class T>
ARGAND_LANE T multiply_add(T a, T b, T c) {
  return fma(a, b, c);
}
template <class T>
ARGAND_LANE Complex<T> multiply_add(T a, Complex<T> b, Complex<T> c) {
  return {fma(a, b.re, c.re), fma(a, b.im, c.im)};
}
template <class T>
ARGAND_LANE Complex<T> multiply_add(Complex<T> a, T b, Complex<T> c) {
  return multiply_add(b, a, c);
}
template <class T>
ARGAND_LANE Complex<T> multiply_add(Complex<T> a, Complex<T> b, Complex<T> c) {
  return multiply_add(a.im, times_i(b), multiply_add(a.re, b, c));
}

/// The matrices in the last two dimensions of a view, which may be absent. Offsets are in bytes.
struct MatrixOperand : Elements {
  MatrixOperand() = default;
  explicit MatrixOperand(const View& view) : Elements(view), paired(complex && has_aligned_elements(view)) {
    if (!view) return;
    matrix_stride = view.rank() > 2 ? view.strides[-3] * element_size(view.dtype) : 0;
    row_stride = view.strides[-2] * element_size(view.dtype);
    column_stride = view.strides[-1] * element_size(view.dtype);
  }

  ARGAND_LANE int64_t offset(int64_t matrix, int64_t row, int64_t column) const {
    return matrix * matrix_stride + row * row_stride + column * column_stride;
  }

  /// These need Z to be the type that is stored.
  template <class Z>
  ARGAND_LANE Z read(int64_t at) const {
    using T = Part<Z>;
    if constexpr (std::is_arithmetic_v<Z>) {
      return as<Z>(data + at);
    } else {
      if (!paired) return {as<T>(data + at), as<T>(data + at + sizeof(T))};
      T parts[2];
      load_word_of<T>(data + at, parts);
      return {parts[0], parts[1]};
    }
  }
  template <class Z>
  ARGAND_LANE void write(int64_t at, Z z) const {
    if constexpr (!std::is_arithmetic_v<Z>) {
      if (paired) {
        const typename WordOf<Part<Z>, 2>::Type word = {z.re, z.im};
        // A plain store would be merged with the two below, and then split.
        __stwb(&as<typename WordOf<Part<Z>, 2>::Type>(data + at), word);
        return;
      }
    }
    as<Z>(data + at) = z;
  }

  /// Whether one instruction can move both parts of an element.
  bool paired = false;
  int64_t matrix_stride = 0, row_stride = 0, column_stride = 0;
};

struct Place {
  int matrix, row, column;
};

/// A *group* is the consecutive matrices that a block holds in shared memory. This numbers their elements in the order
/// of their addresses, so that the block's loads and stores coalesce in any layout.
class GroupOrder {
 public:
  GroupOrder() = default;
  GroupOrder(const MatrixOperand& operand, int matrices, int64_t rows, int64_t columns)
      : count(static_cast<int>(matrices * rows * columns)) {
    const int64_t sizes[] = {matrices, rows, columns};
    const int64_t strides[] = {operand.matrix_stride, operand.row_stride, operand.column_stride};
    int axes[] = {2, 1, 0};
    std::sort(axes, axes + 3,
              [&](int a, int b) { return std::pair(std::abs(strides[a]), b) < std::pair(std::abs(strides[b]), a); });
    for (int level = 0; level < 3; ++level) levels_[axes[level]] = level;
    inner_ = Divisor<int>(sizes[axes[0]]);
    middle_ = Divisor<int>(sizes[axes[1]]);
  }

  ARGAND_LANE Place operator[](int index) const {
    const int inner = peel(index, inner_);
    const int middle = peel(index, middle_);
    int along[3];
#pragma unroll
    for (int axis = 0; axis < 3; ++axis) along[axis] = levels_[axis] == 0 ? inner : levels_[axis] == 1 ? middle : index;
    return {along[0], along[1], along[2]};
  }

  int count = 0;

 private:
  Divisor<int> inner_{}, middle_{};
  /// How far out each of the three axes is.
  int levels_[3]{};
};

}  // namespace argand::kernels::cuda::linalg
