#pragma once

#include <argand/ops/operand.hpp>

#include <cstdint>
#include <optional>

// Indices are i32 or i64 tensors. One outside [0, size) throws ValueError: at once on the CPU, and at the next read or
// `synchronize` on a GPU. Every result is a new tensor.
namespace argand {

/// result[i][j] = x[index[i][j]][j] for dim 0, and so on. The index has the rank of `x`, and may be smaller than it.
Tensor gather(const Tensor& x, int64_t dim, const Tensor& index);

/// The slices of `x` along `dim` that a one-dimensional index names.
Tensor index_select(const Tensor& x, int64_t dim, const Tensor& index);

struct EmbeddingOptions {
  detail::ByName by_name{};
  /// A row that gets no gradient. A negative one counts from the end.
  detail::OptionalInteger padding_idx{};
};

/// For indices [...] and a weight [rows, features], the rows that they name: [..., features].
Tensor embedding(const Tensor& indices, const Tensor& weight, const EmbeddingOptions& options = {});

// In these, src[i][j] goes to result[index[i][j]][j] for dim 0, and so on, and the other elements are those of `x`.
// The index has the rank of `x` and `src`, and may be smaller than they are. Duplicates are combined in 32 bits or
// more, and rounded once.

/// `src` is a tensor or a number. Of duplicates, the last wins and gets the gradient.
Tensor scatter(const Tensor& x, int64_t dim, const Tensor& index, const Operand& src);
Tensor scatter_add(const Tensor& x, int64_t dim, const Tensor& index, const Tensor& src);

/// For `max` and `min`, complex values go by modulus; NaN wins, and the first wins a tie.
enum class ScatterReduction : std::uint8_t { sum, prod, mean, max, min };

struct ScatterReduceOptions {
  /// Whether an element of `x` that the index names takes part, as the first.
  bool include_self = true;
};

Tensor scatter_reduce(const Tensor& x, int64_t dim, const Tensor& index, const Tensor& src, ScatterReduction reduce,
                      const ScatterReduceOptions& options = {});

struct IndexAddOptions {
  detail::ByName by_name{};
  Scalar alpha = 1;
};

/// Adds alpha times slice i of `source` along `dim` to slice index[i] of `x`.
Tensor index_add(const Tensor& x, int64_t dim, const Tensor& index, const Tensor& source,
                 const IndexAddOptions& options = {});

// A dimension is an integer.
void gather(const Tensor& x, detail::NotInteger auto dim, const Tensor& index) = delete;
void index_select(const Tensor& x, detail::NotInteger auto dim, const Tensor& index) = delete;
void scatter(const Tensor& x, detail::NotInteger auto dim, const Tensor& index, const Operand& src) = delete;
void scatter_add(const Tensor& x, detail::NotInteger auto dim, const Tensor& index, const Tensor& src) = delete;
void scatter_reduce(const Tensor& x, detail::NotInteger auto dim, const Tensor& index, const Tensor& src,
                    ScatterReduction reduce, const ScatterReduceOptions& options = {}) = delete;
void index_add(const Tensor& x, detail::NotInteger auto dim, const Tensor& index, const Tensor& source,
               const IndexAddOptions& options = {}) = delete;

}  // namespace argand
