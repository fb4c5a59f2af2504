#include <argand/ops/detail/table.hpp>
#include <argand/ops/linalg/solve.hpp>

namespace argand::table {

void list_solve(Table& /*table*/) {}

}  // namespace argand::table
