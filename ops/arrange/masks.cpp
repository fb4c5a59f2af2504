#include <argand/ops/arrange/masks.hpp>
#include <argand/ops/detail/table.hpp>

namespace argand::table {

void list_masks(Table& /*table*/) {}

}  // namespace argand::table
