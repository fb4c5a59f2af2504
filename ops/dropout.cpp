#include <argand/core/unit_interval.hpp>
#include <argand/ops/detail/pointwise.hpp>
#include <argand/ops/detail/spatial.hpp>
#include <argand/ops/detail/table.hpp>
#include <argand/ops/dropout.hpp>
#include <argand/tensor/apply.hpp>

namespace argand {

using namespace detail;

namespace {

/// Turns uniform random numbers into the mask of the elements that are kept. The numbers are drawn in logical order, so
/// that the mask does not depend on how the data are stored. The mask is stored in the data's `order`.
struct DropoutMask {
  static constexpr std::string_view name = "dropout_mask";
  double p = 0.5;
  Shape order;
  Fields fields() { return {{"p", p}, {"order", order}}; }

  TensorSpec infer(const Inputs& in) const { return {in.view(0).shape, boolean, in.view(0).device, order}; }
  void run(const Inputs& in, const Tensor& out) const {
    const std::array<kernels::Input, 2> inputs = {Scalar(p), in.view(0)};
    const std::array outputs = {&view_of(out)};
    kernels::elementwise({.formula = Formula::LessEqual, .arithmetic = f32, .inputs = inputs, .outputs = outputs});
  }
};

Gradients dropout_gradient(const Terms& x);
/// The operands are the data, the mask and the scale. It is linear in the data, and its own adjoint.
constexpr Pointwise dropout_op{
    .name = "dropout", .formula = Formula::Dropout, .gradient = dropout_gradient, .save = [](const Saver& save) {
      save.input(1);
    }};
Gradients dropout_gradient(const Terms& x) {
  return {pointwise<dropout_op>(x.context().op(), {x.grad(), x[1], x.operand(2)})};
}

/// The last `shared_axes` dimensions are dropped together.
Tensor drop(std::string_view op, const Tensor& x, int shared_axes, double p, const DropoutOptions& options) {
  const View& view = view_of(op, x);
  require_floating(op, view.dtype);
  if (shared_axes > 0) is_unbatched(op, x, shared_axes);  // It throws if the rank does not fit.
  require_unit_interval(op, "p", p);
  if (!options.training || p == 0) return x;

  const Shape shape = joined(part(view.shape, 0, view.rank() - shared_axes), repeated(shared_axes, 1));
  const Tensor kept = apply(op, DropoutMask{p, view.order()}, rand(shape, f32, view.device, options.generator));
  return pointwise<dropout_op>(op, {x, kept, p == 1 ? 0 : 1 / (1 - p)});
}

}  // namespace

Tensor dropout(const Tensor& x, double p, const DropoutOptions& options) { return drop("dropout", x, 0, p, options); }

Tensor dropout1d(const Tensor& x, double p, const DropoutOptions& options) {
  return drop("dropout1d", x, 1, p, options);
}
Tensor dropout2d(const Tensor& x, double p, const DropoutOptions& options) {
  return drop("dropout2d", x, 2, p, options);
}
Tensor dropout3d(const Tensor& x, double p, const DropoutOptions& options) {
  return drop("dropout3d", x, 3, p, options);
}

}  // namespace argand

namespace argand::table {

template <>
Members members_of(DropoutOptions& o) {
  return {{"training", o.training}, {"generator", o.generator}};
}

void list_dropout(Table& table) {
  using Dropping = Tensor(const Tensor&, double, const DropoutOptions&);
  table.add<Dropping>("dropout", dropout, {"input", {"p", 0.5}});
  table.add<Dropping>("dropout1d", dropout1d, {"input", {"p", 0.5}});
  table.add<Dropping>("dropout2d", dropout2d, {"input", {"p", 0.5}});
  table.add<Dropping>("dropout3d", dropout3d, {"input", {"p", 0.5}});
}

}  // namespace argand::table
