#pragma once

#include <argand/tensor/operand.hpp>

#include <cstdint>
#include <optional>

// These functions read and write elements by index. Indices are i32 or i64 tensors. One outside [0, size) throws
// ValueError: at once on the CPU, and at the next read or `synchronize` on a GPU. Every result is a new tensor.
namespace argand {

/// Picks elements along `dim`: for dim 0, result[i][j] = x[index[i][j]][j]. The index has the rank of `x`, and may be
/// smaller than it.
Tensor gather(const Tensor& x, int64_t dim, const Tensor& index);

/// Picks the slices of `x` along `dim` that a one-dimensional index names.
Tensor index_select(const Tensor& x, int64_t dim, const Tensor& index);

struct EmbeddingOptions {
  detail::ByName by_name{};
  /// The index of a row that gets no gradient. A negative one counts from the end.
  detail::OptionalInteger padding_idx{};
};

/// Looks up indices [...] in a weight [rows, features], and returns those rows as [..., features].
Tensor embedding(const Tensor& indices, const Tensor& weight, const EmbeddingOptions& options = {});

// The scatter functions return a copy of `x` with `src` written along `dim`: for dim 0, src[i][j] goes to
// result[index[i][j]][j]. The index has the rank of `x` and `src`, and may be smaller than they are. Values with the
// same destination are combined in 32 bits or more, and rounded once.

/// Overwrites elements with `src`, a tensor or a number. Where indices repeat, the last wins and gets the gradient.
Tensor scatter(const Tensor& x, int64_t dim, const Tensor& index, const Operand& src);
/// Adds `src` to the elements.
Tensor scatter_add(const Tensor& x, int64_t dim, const Tensor& index, const Tensor& src);

/// Says how `scatter_reduce` combines values. `max` and `min` compare complex values by modulus; NaN wins, and the
/// first wins a tie.
enum class ScatterReduction : std::uint8_t { sum, prod, mean, max, min };

struct ScatterReduceOptions {
  /// Whether an element of `x` that the index names takes part in the reduction, as its first value.
  bool include_self = true;
};

/// Combines the values that have the same destination by `reduce`.
Tensor scatter_reduce(const Tensor& x, int64_t dim, const Tensor& index, const Tensor& src, ScatterReduction reduce,
                      const ScatterReduceOptions& options = {});

struct IndexAddOptions {
  detail::ByName by_name{};
  Scalar alpha = 1;
};

/// Adds alpha times slice i of `source` along `dim` to slice index[i] of `x`.
Tensor index_add(const Tensor& x, int64_t dim, const Tensor& index, const Tensor& source,
                 const IndexAddOptions& options = {});

// A dimension must be an integer.
void gather(const Tensor& x, detail::NotInteger auto dim, const Tensor& index) = delete;
void index_select(const Tensor& x, detail::NotInteger auto dim, const Tensor& index) = delete;
void scatter(const Tensor& x, detail::NotInteger auto dim, const Tensor& index, const Operand& src) = delete;
void scatter_add(const Tensor& x, detail::NotInteger auto dim, const Tensor& index, const Tensor& src) = delete;
void scatter_reduce(const Tensor& x, detail::NotInteger auto dim, const Tensor& index, const Tensor& src,
                    ScatterReduction reduce, const ScatterReduceOptions& options = {}) = delete;
void index_add(const Tensor& x, detail::NotInteger auto dim, const Tensor& index, const Tensor& source,
               const IndexAddOptions& options = {}) = delete;

}  // namespace argand
