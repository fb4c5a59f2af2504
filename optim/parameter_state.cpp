#include <argand/core/precision.hpp>
#include <argand/kernels/copy.hpp>
#include <argand/optim/parameter_state.hpp>

#include <tuple>

namespace argand::detail {

Tensor dense_in(const Shape& order, const Tensor& tensor) {
  const View& view = view_of(tensor);
  if (view.is_dense(order)) return tensor;
  Tensor copy = allocate("step", view.shape, view.dtype, view.device, order);
  kernels::copy(view, view_of(copy));
  return copy;
}

void ParameterState::follow_parameter() {
  const View& stored = view_of(parameter);
  const DType wide = widened(stored.dtype);
  if (!is_16_bit(stored.dtype)) {
    master = {};
  } else if (!master.defined()) {
    master = converted(stored, wide);
  }
  for (Tensor* state : {&master, &average, &velocity, &root, &steps}) {
    if (!state->defined()) continue;
    const View& view = view_of(*state);
    const DType dtype = is_floating(view.dtype) ? with_domain(wide, is_complex(view.dtype)) : view.dtype;
    if (view.dtype != dtype || view.device != stored.device) *state = state->to(dtype).to(stored.device);
  }
}

void ParameterState::make_moments(const Moments& moments, const Shape& order) {
  const View& stored = view_of(parameter);
  const auto moment = [&](const Tensor& state, bool needed, bool may_be_complex = true) {
    if (!needed) return state;
    const DType dtype = with_domain(widened(stored.dtype), may_be_complex && is_complex(stored.dtype));
    return state.defined() ? dense_in(order, state) : allocate_zeros(stored.shape, dtype, stored.device, order);
  };
  // All or none, since a checkpoint with only some could not be loaded.
  std::tie(average, velocity, root, steps) =
      std::tuple(moment(average, moments.average), moment(velocity, moments.velocity),
                 moment(root, moments.root, moments.root_for_each_part),
                 steps.defined() || !moments.counted() ? steps : allocate_zeros({}, i64, stored.device, {}));
}

bool ParameterState::is_ready(const Moments& moments) const {
  const View& stored = view_of(parameter);
  const auto fits = [&](const Tensor& state, bool needed) {
    if (!state.defined()) return !needed;
    const View& view = view_of(state);
    if (view.device != stored.device) return false;
    return !is_floating(view.dtype) ||
           (real_dtype(view.dtype) == real_dtype(widened(stored.dtype)) && (!needed || view.is_dense(stored.order())));
  };
  return fits(master, is_16_bit(stored.dtype)) && fits(average, moments.average) && fits(velocity, moments.velocity) &&
         fits(root, moments.root) && fits(steps, moments.counted());
}

ParameterState::Operands ParameterState::prepare(const Moments& moments) {
  follow_parameter();
  const Shape order = view_of(parameter).order();
  if (master.defined()) master = dense_in(order, master);
  make_moments(moments, order);
  return {dense_in(order, parameter), dense_in(order, parameter.grad())};
}

kernels::StepArrays ParameterState::arrays(const Moments& moments, const Operands& operands) const {
  const auto used = [](const Tensor& state, bool is_used) { return is_used ? &view_of(state) : nullptr; };
  return {.weight = &view_of(master.defined() ? master : operands.weight),
          .gradient = &view_of(operands.gradient),
          .rounded = used(operands.weight, master.defined()),
          .may_be_edited = master.defined() && may_be_edited(),
          .average = used(average, moments.average),
          .velocity = used(velocity, moments.velocity),
          .root = used(root, moments.root),
          .steps = used(steps, moments.counted())};
}

bool ParameterState::may_be_edited() const {
  const std::shared_ptr<Storage>& storage = TensorImpl::of(parameter)->storage;
  return storage->exposed() || version_ != storage->version() || storage_.lock() != storage;
}

void ParameterState::note_step() {
  storage_ = TensorImpl::of(parameter)->storage;
  version_ = TensorImpl::of(parameter)->storage->version();
}

}  // namespace argand::detail
