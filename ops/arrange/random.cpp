#include <argand/ops/arrange/random.hpp>
#include <argand/ops/detail/table.hpp>

namespace argand::table {

void list_random(Table& /*table*/) {}

}  // namespace argand::table
