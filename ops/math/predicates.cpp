#include <argand/ops/detail/table.hpp>
#include <argand/ops/math/predicates.hpp>

namespace argand::table {

void list_predicates(Table& /*table*/) {}

}  // namespace argand::table
