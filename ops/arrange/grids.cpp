#include <argand/ops/arrange/grids.hpp>
#include <argand/ops/detail/table.hpp>

namespace argand::table {

void list_grids(Table& /*table*/) {}

}  // namespace argand::table
