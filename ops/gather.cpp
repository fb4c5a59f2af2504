#include <argand/core/precision.hpp>
#include <argand/kernels/index.hpp>
#include <argand/ops/gather.hpp>
#include <argand/tensor/autograd.hpp>
#include <argand/tensor/impl.hpp>

namespace argand::detail {

void require_indices(std::string_view op, DType dtype) {
  if (dtype == boolean) {
    fail<TypeError>(op,
                    "indices must be i32 or i64, and a boolean mask is no index; pass the positions where it is true, "
                    "or choose elements with where(mask, a, b)");
  }
  if (dtype != i32 && dtype != i64) {
    fail<TypeError>(op, "indices must be i32 or i64, not {}; if these are positions, convert with to(i64)", dtype);
  }
}

Tensor gather(std::string_view op, const Tensor& table, int dim, const Tensor& index, std::string_view noun,
              const Shape& order) {
  const View& source = view_of(table);
  Tensor result = gathered(op, table, dim, index, order.empty() ? row_major_order(source.rank()) : order, noun);
  if (!needs_record(table)) return result;
  return record_op(op, std::move(result), {table}, {index},
                   [dim, shape = source.shape, layout = source.order()](const Backward& back) {
                     return Gradients{scatter_into_zeros(back.grad(), dim, back.saved(0), shape, layout)};
                   });
}

Tensor gathered(std::string_view op, const Tensor& table, int dim, const Tensor& index, const Shape& order,
                std::string_view noun) {
  const View source = reach_of(view_of(table), dim, index.shape());
  require_same_device(op, source, view_of(index));
  if (source.shape[dim] == 0 && index.numel() > 0) fail(op, "every {} is outside [0, 0)", noun);
  Tensor result = allocate(op, index.shape(), source.dtype, source.device, order);
  kernels::gather({source, view_of(index), view_of(result), dim, op, noun});
  return result;
}

Tensor scatter_into_zeros(const Tensor& values, int dim, const Tensor& index, const Shape& shape, const Shape& order) {
  const Tensor wide = converted_sparingly(values, widened(values.dtype()));
  Tensor table = allocate_zeros(shape, wide.dtype(), wide.device(), order);
  const View entries = reach_of(view_of(table), dim, index.shape());
  kernels::scatter({{entries, view_of(index), view_of(wide), dim, "backward"}});
  return table;
}

Tensor converted_sparingly(const Tensor& x, DType dtype) {
  View distinct = view_of(x);
  if (distinct.dtype == dtype) return x.detach();
  for (int dim = 0; dim < distinct.rank(); ++dim) {
    if (distinct.strides[dim] == 0 && distinct.shape[dim] > 1) distinct.shape[dim] = 1;
  }
  return converted(distinct, dtype).expand(x.shape());
}

View reach_of(View table, int dim, const Shape& index) {
  const int64_t limit = table.shape[dim];
  table.shape = index;
  table.shape[dim] = limit;
  return table;
}

}  // namespace argand::detail
