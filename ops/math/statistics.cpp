#include <argand/ops/detail/table.hpp>
#include <argand/ops/math/statistics.hpp>

namespace argand::table {

void list_statistics(Table& /*table*/) {}

}  // namespace argand::table
