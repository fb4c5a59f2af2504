#include <argand/ops/detail/table.hpp>
#include <argand/ops/linalg/decompose.hpp>

namespace argand::table {

void list_decompose(Table& /*table*/) {}

}  // namespace argand::table
