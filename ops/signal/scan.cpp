#include <argand/ops/detail/table.hpp>
#include <argand/ops/signal/scan.hpp>

namespace argand::table {

void list_scan(Table& /*table*/) {}

}  // namespace argand::table
