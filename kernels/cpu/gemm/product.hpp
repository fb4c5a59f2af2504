#pragma once

#include <argand/core/accuracy.hpp>
#include <argand/core/precision.hpp>
#include <argand/kernels/cpu/gemm/micro_kernels.hpp>
#include <argand/kernels/cpu/support/walk.hpp>

#include <initializer_list>
#include <optional>

namespace argand::kernels::cpu {

/// A Factor is a batch of matrices that is only ever read piece by piece, and so need not exist in memory, as the
/// im2col matrix does not.
class Factor {
 public:
  Factor(DType element_dtype, bool conjugate) : dtype(element_dtype), conjugated(conjugate) {}
  virtual ~Factor() = default;

  /// Returns whether reading is faster along the depth than across rows.
  virtual bool runs_along_depth() const = 0;
  /// Returns the piece in place, if its elements are evenly spaced in memory.
  virtual std::optional<Strided> in_place(int64_t batch, Range rows, Range depth) const = 0;
  virtual void read(int64_t batch, Range rows, Range depth, const Strided& buffer) const = 0;

  DType dtype;
  bool conjugated;
};

class MatrixFactor final : public Factor {
 public:
  MatrixFactor(const Matrix& matrix, bool conjugate) : Factor(matrix.dtype, conjugate), matrix_(matrix) {}

  bool runs_along_depth() const override { return matrix_.is_row_major(); }
  std::optional<Strided> in_place(int64_t batch, Range rows, Range depth) const override {
    const bool even =
        matrix_.rows.run_from(rows.begin) >= rows.size() && matrix_.columns.run_from(depth.begin) >= depth.size();
    return even ? std::optional(matrix_.at(batch, rows.begin, depth.begin)) : std::nullopt;
  }
  void read(int64_t batch, Range rows, Range depth, const Strided& buffer) const override {
    matrix_.read(batch, rows, depth, buffer);
  }

 private:
  Matrix matrix_;
};

class TransposedFactor final : public Factor {
 public:
  explicit TransposedFactor(const Factor& factor) : Factor(factor.dtype, factor.conjugated), factor_(factor) {}

  bool runs_along_depth() const override { return !factor_.runs_along_depth(); }
  std::optional<Strided> in_place(int64_t batch, Range rows, Range depth) const override {
    const std::optional<Strided> piece = factor_.in_place(batch, depth, rows);
    return piece ? std::optional(piece->transposed()) : std::nullopt;
  }
  void read(int64_t batch, Range rows, Range depth, const Strided& buffer) const override {
    factor_.read(batch, depth, rows, buffer.transposed());
  }

 private:
  const Factor& factor_;
};

/// Describes result[b, i, j] = bias[b, i, j] + the sum over k below `depth` of left[b, i, k] right[b, j, k].
struct Product {
  const Factor* left;
  const Factor* right;
  int64_t depth;
  Matrix result;
  /// The bias has no data if there is none.
  Matrix bias{};
};

inline constexpr int64_t product_workspace_limit = 200'000'000;

/// Threaded, in at most that much workspace. A norm-wise product of two complex factors takes three multiplications;
/// the tiles with results that are not finite are done again with four.
void multiply(const Product& product, Accuracy accuracy = Accuracy::elementwise);

/// The sizes of a product of two complex factors.
struct ComplexProductShape {
  int64_t rows;
  int64_t columns;
  int64_t depth;
  DType arithmetic;
};

/// The time with three real multiplications for a complex one (Gauss's 3M method), divided by the time with four. A
/// shallow product is `unpriced`.
double relative_cost_of_3m(const ComplexProductShape& shape);

/// Returns f64 if any operand has that precision, and otherwise f32.
inline DType product_arithmetic(std::initializer_list<DType> operands) {
  return std::ranges::any_of(operands, [](DType dtype) { return real_dtype(dtype) == f64; }) ? f64 : f32;
}

inline constexpr int64_t most_finished_columns = 512;

/// Folds real sums into a piece of `result` of at most that many columns, with its bias, by way of `buffer`. Returns
/// false if the 3M method gave an infinity or a NaN.
bool finish_sums(const Sums& sums, const Pairing& pairing, DType arithmetic, const Matrix& result, const Matrix& bias,
                 int64_t batch, Range rows, Range columns, void* buffer);

}  // namespace argand::kernels::cpu
