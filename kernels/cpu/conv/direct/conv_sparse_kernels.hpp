#pragma once

#include <cstdint>
#include <span>

// This is the vector loop of conv_sparse.cpp, which has the method.
namespace argand::kernels::cpu {

/// A complex factor, and the offset of the row that it multiplies.
struct SparseTerm {
  float re;
  float im;
  int64_t offset;
};

/// A row of complex vectors whose parts lie in two planes. Each vector starts at its own offset.
struct PlanarRow {
  float* re;
  float* im;
  const int64_t* offsets;
};

struct SparseKernels {
  /// A row's number of vectors is a multiple of this.
  static constexpr int block = 4;

  int64_t lanes;
  /// Adds to `sums` each term's multiple of a row of `rows`. The vectors of `sums` may overlap.
  void (*add_rows)(std::span<const SparseTerm> terms, const PlanarRow& rows, const PlanarRow& sums, int64_t vectors);
};

const SparseKernels& sparse_kernels();

}  // namespace argand::kernels::cpu
