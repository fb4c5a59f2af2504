#pragma once

#include <argand/kernels/index.hpp>
#include <argand/tensor/tensor.hpp>

#include <string_view>

namespace argand::detail {

using kernels::Combiner;

struct ScatterSettings {
  int dim = 0;
  /// The dtype of the result.
  DType dtype = f32;
  Combiner combiner = Combiner::sum;
  /// Whether an entry of the table that the index names takes part, as the first.
  bool include_self = true;
};

/// A copy of `table` into which `values` are combined. The index is i64 and has the shape of the values. It has the
/// table's rank, and is no larger than the table outside `dim`.
Tensor scatter(std::string_view op, const ScatterSettings& settings, const Tensor& table, const Tensor& index,
               const Tensor& values);

}  // namespace argand::detail
