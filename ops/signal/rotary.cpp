#include <argand/ops/detail/table.hpp>
#include <argand/ops/signal/rotary.hpp>

namespace argand::table {

void list_rotary(Table& /*table*/) {}

}  // namespace argand::table
