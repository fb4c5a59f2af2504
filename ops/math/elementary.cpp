#include <argand/ops/detail/table.hpp>
#include <argand/ops/math/elementary.hpp>

namespace argand::table {

void list_elementary(Table& /*table*/) {}

}  // namespace argand::table
