#pragma once

#include <argand/core/view.hpp>

#include <cstdint>
#include <string_view>

namespace argand::kernels {

using detail::View;

/// The operands of a gather or a scatter. It pairs `values[..., j, ...]` with the entry
/// `table[..., index[..., j, ...], ...]` along `dim`.
///
/// `index` (i64) and `values` have one shape, which is the table's outside `dim`; `values` has the table's dtype, and
/// the table is not empty. An index that is broadcast along other dimensions moves whole rows. An index out of range is
/// never followed, and raises a ValueError that names `op` and calls the index `noun`: at once on the CPU, and at the
/// next synchronisation on a GPU.
struct IndexProblem {
  const View& table;
  const View& index;
  const View& values;
  int dim;
  std::string_view op;
  std::string_view noun = "index";
};

/// Says how a scatter combines an entry with the values that are sent to it.
enum class Combiner : std::uint8_t {
  /// The last value is kept.
  replace,
  /// Integers wrap around.
  sum,
  /// Integers round down.
  mean,
  product,
  /// Complex numbers are compared by modulus. NaN wins, and the first wins a tie.
  max,
  min,
};

/// A scatter leaves the entries that no index names as they are. Only `replace` takes every dtype; the other combiners
/// take the arithmetic ones.
struct ScatterProblem : IndexProblem {
  Combiner combiner = Combiner::sum;
  /// Whether an entry's own value takes part, as the first operand.
  bool include_self = true;
  /// An optional output for the gradient of a floating product. It has the shape of the values, and receives for each
  /// value the product of its entry's other factors.
  View cofactors{};

  bool is_addition() const { return combiner == Combiner::sum && include_self; }
};

/// Reads the table into the values.
void gather(const IndexProblem& problem);
/// Combines the values into the table.
void scatter(const ScatterProblem& problem);

}  // namespace argand::kernels
