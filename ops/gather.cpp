#include <argand/core/precision.hpp>
#include <argand/kernels/index.hpp>
#include <argand/ops/gather.hpp>
#include <argand/tensor/autograd.hpp>
#include <argand/tensor/impl.hpp>

namespace argand::detail {

Tensor gather(std::string_view op, const Tensor& table, int dim, const Tensor& index, std::string_view noun) {
  const View& source = view_of(table);
  require_same_device(op, source, view_of(index));
  Tensor result = allocate(op, index.shape(), source.dtype, source.device);
  kernels::gather({source, view_of(index), view_of(result), dim, op, noun});
  if (!needs_record(table)) return result;
  return record_op(op, std::move(result), {table}, {index},
                   [dim, shape = source.shape, order = source.order()](const Backward& back) {
                     return Gradients{scatter_into_zeros(back.grad(), dim, back.saved(0), shape, order)};
                   });
}

Tensor scatter_into_zeros(const Tensor& values, int dim, const Tensor& index, const Shape& shape, const Shape& order) {
  const Tensor wide = values.to(widened(values.dtype()));
  Tensor table = allocate_zeros(shape, wide.dtype(), wide.device(), order);
  kernels::scatter_add({view_of(table), view_of(index), view_of(wide), dim, "backward"});
  return table;
}

}  // namespace argand::detail
