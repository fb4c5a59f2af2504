#pragma once

#include <argand/kernels/cell.hpp>
#include <argand/kernels/cpu/support/parallel.hpp>

// These are the vector kernels of the fused recurrence. All steps count real numbers.
namespace argand::kernels::cpu {

/// A matrix whose rows consist of whole vectors. It is row-major if `vector_step` is the number of lanes, and is packed
/// in panels of one vector if `row_step` is.
template <class T>
struct VectorMatrix {
  VectorMatrix from(int64_t row, int64_t vector) const {
    return {data == nullptr ? data : data + row * row_step + vector * vector_step, row_step, vector_step};
  }

  T* data = nullptr;
  int64_t row_step = 0;
  int64_t vector_step = 0;
};

/// Describes result = addend + left x right. The addend is optional, and may be the result.
template <class T>
struct VectorProduct {
  int64_t rows;
  int64_t depth;
  const T* left;
  int64_t row_step;
  int64_t depth_step;
  VectorMatrix<const T> right;
  VectorMatrix<const T> addend;
  VectorMatrix<T> result;
};

/// Rows in a workspace that hold real parts, and from `imaginary` on hold imaginary parts. Each plane is followed by
/// room for `SequenceKernels::cell_width` numbers.
template <class T>
struct PlanarRows {
  PlanarRows from(int64_t row) const { return {data + row * row_step, row_step, imaginary}; }
  T* plane(int part) const { return data + part * imaginary; }

  T* data = nullptr;
  int64_t row_step = 0;
  int64_t imaginary = 0;
};

/// Rows of a tensor's elements, which come in some blocks of H.
template <class T>
struct ElementRows {
  T* data = nullptr;
  int64_t row_step = 0;
  int64_t block_step = 0;
  /// The distance to the same element in the step that runs next, which is prefetched.
  int64_t ahead = 0;
};

/// The operands of one step of the cells, or of its gradient.
template <class T>
struct CellRows {
  int64_t units = 0;
  /// The two shares of the sums, or their cotangents, which are one array in an LSTM. A gate reads no imaginary part,
  /// so the imaginary plane has only the third block, which is the candidate's.
  PlanarRows<T> from_input{}, from_hidden{};
  /// Each part of the state, or of its cotangent, is updated in place.
  PlanarRows<T> state[2]{};
  /// The step writes its output, and the gradient reads that one's cotangent.
  ElementRows<T> output{};
  /// The step writes the sums and the later states if they are given, and the gradient reads all three.
  ElementRows<T> sums{}, before{}, after{};
};

/// The table of the kernels for one instruction set and one arithmetic type.
template <class T>
struct SequenceKernels {
  using Cells = void (*)(const CellRows<T>& operands, Range rows);

  int64_t lanes;
  /// The number of units that the cells take at a time.
  int64_t cell_width;
  /// Computes some vectors of each row. A sum's bits depend neither on the number of rows nor on the range.
  void (*multiply)(const VectorProduct<T>& product, Range vectors);
  Cells (*cells)(CellKind kind, bool complex, bool gradient);
};

template <class T>
const SequenceKernels<T>& sequence_kernels();
template <>
const SequenceKernels<float>& sequence_kernels();
template <>
const SequenceKernels<double>& sequence_kernels();

}  // namespace argand::kernels::cpu
