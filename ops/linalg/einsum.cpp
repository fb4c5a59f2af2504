#include <argand/ops/detail/table.hpp>
#include <argand/ops/linalg/einsum.hpp>

namespace argand::table {

void list_einsum(Table& /*table*/) {}

}  // namespace argand::table
