#pragma once

#include <argand/tensor/tensor.hpp>

#include <string_view>

namespace argand::detail {

/// result[..., j, ...] = table[..., index[..., j, ...], ...] along `dim`, with its gradient.
/// `index` is i64 and has the table's sizes outside `dim`; errors call an index `noun`.
Tensor gather(std::string_view op, const Tensor& table, int dim, const Tensor& index, std::string_view noun = "index");

/// Its gradient: `values` added into zeros of `shape`, in 32 bits or more.
Tensor scatter_into_zeros(const Tensor& values, int dim, const Tensor& index, const Shape& shape, const Shape& order);

}  // namespace argand::detail
