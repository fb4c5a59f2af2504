#include <argand/core/precision.hpp>
#include <argand/ops/compare.hpp>
#include <argand/optim/parameter_state.hpp>

namespace argand::detail {

void ParameterState::refresh() {
  const TensorImpl& impl = impl_of("step", parameter);
  const DType wide = widened(impl.view.dtype);
  for (Tensor& moment : moments) moment = moment.to(with_domain(wide, is_complex(moment.dtype()))).to(impl.view.device);
  const bool may_be_edited =
      impl.storage->exposed() || version_ != impl.storage->version() || storage_.lock() != impl.storage;
  if (!is_16_bit(impl.view.dtype)) {
    master = {};
  } else if (!master.defined()) {
    master = converted(impl.view, wide);
  } else if (may_be_edited) {
    // Only the values tell which elements changed; the others keep their extra digits.
    master = master.to(impl.view.device);
    master = where(master.to(impl.view.dtype) == parameter, master, converted(impl.view, wide));
  }
}

void ParameterState::add_moment(bool may_be_complex) {
  const View& view = view_of(parameter);
  const DType dtype = with_domain(widened(view.dtype), may_be_complex && is_complex(view.dtype));
  moments.push_back(allocate_zeros(view.shape, dtype, view.device, view.order()));
}

void ParameterState::apply(kernels::Formula formula, const kernels::Coefficients& coefficients,
                           std::size_t moment_count) {
  const View& stored = begin_write("step", parameter);
  const View& weight = master.defined() ? view_of(master) : stored;
  const Tensor gradient = parameter.grad();
  std::array<kernels::Input, kernels::max_inputs> inputs = {weight, view_of(gradient)};
  std::array<const View*, kernels::max_outputs> outputs = {&weight, master.defined() ? &stored : nullptr};
  for (std::size_t i = 0; i < moment_count; ++i) {
    outputs[2 + i] = &view_of(moments[i]);
    inputs[2 + i] = *outputs[2 + i];
  }
  kernels::elementwise({.formula = formula,
                        .arithmetic = real_dtype(weight.dtype),
                        .inputs = {inputs.data(), 2 + moment_count},
                        .outputs = outputs,
                        .coefficients = coefficients});
  ++steps;
  const std::shared_ptr<Storage>& storage = impl_of("step", parameter).storage;
  version_ = storage->version();
  storage_ = storage;
}

}  // namespace argand::detail
