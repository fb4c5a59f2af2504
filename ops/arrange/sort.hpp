#pragma once

#include <argand/tensor/tensor.hpp>

// Sorting. Complex values go by modulus, NaN is greater than all else, and equal values keep their order.
namespace argand {

struct SortOptions {
  bool descending = false;
};

ValuesAndIndices sort(const Tensor& x, int64_t dim = -1, const SortOptions& options = {});

struct TopkOptions {
  detail::ByName by_name{};
  int64_t dim = -1;
  bool largest = true;
};

/// The k largest or smallest entries along a dimension, with the most extreme first.
ValuesAndIndices topk(const Tensor& x, int64_t k, const TopkOptions& options = {});

// A dimension or a count must be an integer.
void sort(const Tensor& x, detail::NotInteger auto dim, const SortOptions& options = {}) = delete;
void sort(const Tensor& x, detail::EmptyBraces dim, const SortOptions& options = {}) = delete;
void topk(const Tensor& x, detail::NotInteger auto k, const TopkOptions& options = {}) = delete;

}  // namespace argand
