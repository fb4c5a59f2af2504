#include <argand/core/capture.hpp>
#include <argand/ops/arithmetic.hpp>
#include <argand/ops/arrange/detail/argsort.hpp>
#include <argand/ops/arrange/masks.hpp>
#include <argand/ops/compare.hpp>
#include <argand/ops/detail/gather.hpp>
#include <argand/ops/detail/table.hpp>
#include <argand/ops/join.hpp>
#include <argand/ops/reduction.hpp>
#include <argand/tensor/creation.hpp>
#include <argand/tensor/impl.hpp>

#include <cmath>

namespace argand {

using namespace detail;

namespace {

/// Checks a mask for x, and returns the shape that the two broadcast to.
Shape masked_shape(std::string_view op, const Tensor& x, const Tensor& mask) {
  require_same_device(op, view_of(op, x), view_of(op, mask));
  if (mask.dtype() != boolean) {
    fail<TypeError>(op, "the mask must be boolean, not {}; compare it with something", mask.dtype());
  }
  return broadcast_shapes(op, x.shape(), mask.shape());
}

/// Throws unless a boolean or integer dtype holds the number exactly.
void require_integer_in(std::string_view op, DType dtype, const Scalar& number) {
  const double value = number.value().real();
  const double end = dtype == boolean ? 2 : std::ldexp(1.0, dtype == i32 ? 31 : 63);
  const bool fits = value == std::floor(value) && value < end && value >= (dtype == boolean ? 0 : -end);
  // The greatest integers would round up to the end of the range.
  if (fits || (dtype == i64 && !is_floating(number.dtype()))) return;
  fail(op, "{} cannot hold the value {}; convert the input with to() first", dtype, value);
}

/// The row-major positions at which a mask holds. Sorting puts them first, and only their number reaches the host.
Tensor true_positions(std::string_view op, const Tensor& mask) {
  refuse_capture(op, mask.device(), "a result whose shape depends on the values");
  const Tensor line = mask.flatten();
  return argsort(op, line, 0, sum(line).item<int64_t>(), true);
}

}  // namespace

Tensor masked_fill(const Tensor& x, const Tensor& mask, const Operand& value) {
  constexpr std::string_view op = "masked_fill";
  const Shape shape = masked_shape(op, x, mask);
  const DType dtype = x.dtype();
  if (!value.is_tensor()) {
    require_convertible(op, value.number().dtype(), dtype);
    if (!is_floating(dtype)) require_integer_in(op, dtype, value.number());
    return where(mask, full({}, value.number(), dtype, x.device()), x);
  }
  const View& filler = view_of(op, value.tensor());
  require_same_device(op, view_of(x), filler);
  broadcast_shapes(op, shape, filler.shape);
  require_convertible(op, filler.dtype, dtype);
  if (is_floating(filler.dtype) && !is_floating(dtype)) {
    fail<TypeError>(op, "the value is {}, which an input of {} cannot hold; convert one with to()", filler.dtype,
                    dtype);
  }
  // An input without dimensions would take the precision of a value that has some.
  const Tensor kept = x.dim() == 0 ? x.expand(filler.shape) : x;
  return where(mask, value, kept).to(dtype);
}

Tensor masked_select(const Tensor& x, const Tensor& mask) {
  constexpr std::string_view op = "masked_select";
  const Shape shape = masked_shape(op, x, mask);
  const Tensor positions = true_positions(op, mask.expand(shape));
  return gather(op, x.expand(shape).flatten(), 0, positions);
}

Tensor nonzero(const Tensor& x) {
  constexpr std::string_view op = "nonzero";
  Tensor rest = true_positions(op, view_of(op, x).dtype == boolean ? x : ne(x, 0));
  if (x.dim() == 0 || rest.numel() == 0) return allocate(op, {rest.numel(), x.dim()}, i64, x.device());
  std::vector<Tensor> columns(static_cast<std::size_t>(x.dim()));
  for (int dim = x.dim() - 1; dim > 0; --dim) {
    // Rounding cannot carry a quotient of doubles up to the next integer while the dividend is below 2^53.
    const Tensor quotient = (rest.to(f64) / x.size(dim)).to(i64);
    columns[dim] = rest - quotient * x.size(dim);
    rest = quotient;
  }
  columns[0] = rest;
  return x.dim() == 1 ? rest.unsqueeze(1) : stack(columns, 1);
}

}  // namespace argand

namespace argand::table {

void list_masks(Table& table) {
  table.add("masked_fill", masked_fill, {"input", "mask", "value"});
  table.add("masked_select", masked_select, {"input", "mask"}).shaped_by_values();
  table.add("nonzero", nonzero, {"input"}).shaped_by_values();
}

}  // namespace argand::table
