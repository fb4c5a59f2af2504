#include <argand/ops/arrange/rearrange.hpp>
#include <argand/ops/detail/table.hpp>

namespace argand::table {

void list_rearrange(Table& /*table*/) {}

}  // namespace argand::table
