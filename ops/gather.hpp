#pragma once

#include <argand/core/view.hpp>
#include <argand/tensor/tensor.hpp>

#include <string_view>

namespace argand::detail {

/// Throws unless the dtype is one of positions.
void require_indices(std::string_view op, DType dtype);

/// result[..., j, ...] = table[..., index[..., j, ...], ...] along `dim`, with its gradient.
/// `index` is i64, of the table's rank, and no larger than it outside `dim`; errors call an index `noun`.
/// The result is dense in `order`, or row-major if that is empty.
Tensor gather(std::string_view op, const Tensor& table, int dim, const Tensor& index, std::string_view noun = "index",
              const Shape& order = {});

/// The same without history.
Tensor gathered(std::string_view op, const Tensor& table, int dim, const Tensor& index, const Shape& order,
                std::string_view noun = "index");

/// The gradient: `values` added into zeros of `shape`, in 32 bits or more.
Tensor scatter_into_zeros(const Tensor& values, int dim, const Tensor& index, const Shape& shape, const Shape& order);

/// Converts without history, and without writing out what is broadcast.
Tensor converted_sparingly(const Tensor& x, DType dtype);

/// The part of a table that an index of this shape can reach.
View reach_of(View table, int dim, const Shape& index);

}  // namespace argand::detail
