#pragma once

#include <argand/core/view.hpp>
#include <argand/tensor/tensor.hpp>

#include <optional>
#include <string_view>

// Reading a table by index. An index here is i64, has the table's rank, and is no larger than the table outside the
// indexed dimension.
namespace argand::detail {

/// Throws unless the dtype is i32 or i64.
void require_indices(std::string_view op, DType dtype);

/// result[..., j, ...] = table[..., index[..., j, ...], ...] along `dim`. Errors call an index `noun`.
/// The result is dense in `order`, or row-major if that is empty.
Tensor gather(std::string_view op, const Tensor& table, int dim, const Tensor& index, std::string_view noun = "index",
              const Shape& order = {});

/// Gathers along dimension 0 into a row-major result. The table's `constant_row` gets no gradient.
Tensor gather_rows(std::string_view op, const Tensor& table, const Tensor& index, std::optional<int64_t> constant_row);

/// Converts a tensor that needs no gradient. Dimensions that are broadcast stay so, and take no memory.
Tensor converted_sparingly(const Tensor& x, DType dtype);

/// The part of a table that an index of this shape can reach.
View reach_of(View table, int dim, const Shape& index);

/// Makes a GPU throw at its next synchronisation unless the i64 `count` is 0, so that the host need not wait. The count
/// serves as an index into a single entry, and `noun` names it in the error.
inline void fault_unless_zero(std::string_view op, const Tensor& count, std::string_view noun) {
  const Tensor entry = count.reshape({1});
  gather(op, entry, 0, entry, noun);
}

}  // namespace argand::detail
