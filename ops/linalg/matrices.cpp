#include <argand/ops/detail/table.hpp>
#include <argand/ops/linalg/matrices.hpp>

namespace argand::table {

void list_matrices(Table& /*table*/) {}

}  // namespace argand::table
