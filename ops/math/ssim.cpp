#include <argand/ops/detail/table.hpp>
#include <argand/ops/math/ssim.hpp>

namespace argand::table {

void list_ssim(Table& /*table*/) {}

}  // namespace argand::table
