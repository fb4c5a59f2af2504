#include <argand/ops/arrange/sort.hpp>
#include <argand/ops/detail/table.hpp>

namespace argand::table {

void list_sort(Table& /*table*/) {}

}  // namespace argand::table
