#include <argand/kernels/cpu/gemm/product.hpp>

namespace argand::kernels::cpu {

using detail::parts;

bool finish_sums(const Sums& sums, const Pairing& pairing, DType arithmetic, const Matrix& result, const Matrix& bias,
                 int64_t batch, Range rows, Range columns, void* buffer) {
  const DType dtype = detail::with_domain(arithmetic, pairing.left_parts == 2 || pairing.right_parts == 2);
  const Strided in_place = result.at(batch, rows.begin, columns.begin);
  const bool direct = result.dtype == dtype && in_place.step == element_size(dtype) && result.rows.is_even() &&
                      result.columns.is_even();
  const Strided target = direct ? in_place : packed(buffer, dtype, columns.size());
  const int64_t row_step = target.row_step / element_size(arithmetic);
  // Usually one row of bias serves all.
  alignas(64) std::byte bias_row[most_finished_columns * element_size(cf64)];
  alignas(64) static constexpr std::byte zeros[sizeof(bias_row)] = {};
  Block addends{bias_row, rows.size(), columns.size(), 0, parts(dtype), parts(dtype)};
  if (bias.data == nullptr) {
    addends.data = zeros;
  } else if (bias.rows.is_even() && bias.rows.step() == 0) {
    bias.read(batch, rows.piece(0, 1), columns, packed(bias_row, dtype));
  } else {
    bias.read(batch, rows, columns, target);
    addends.data = target.data;
    addends.row_step = row_step;
  }
  const bool finite = micro_kernels(arithmetic).combine(sums, pairing, addends, target.data, row_step);
  if (!direct) result.write(batch, rows, columns, target);
  return finite;
}

}  // namespace argand::kernels::cpu
