#include <argand/ops/detail/table.hpp>
#include <argand/ops/math/likelihood.hpp>

namespace argand::table {

void list_likelihood(Table& /*table*/) {}

}  // namespace argand::table
