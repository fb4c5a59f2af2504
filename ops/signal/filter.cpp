#include <argand/ops/detail/table.hpp>
#include <argand/ops/signal/filter.hpp>

namespace argand::table {

void list_filter(Table& /*table*/) {}

}  // namespace argand::table
