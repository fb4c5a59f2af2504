// Backpropagation through time, written with operations so that it can be differentiated again. It follows the cells of
// kernels/math/cells.inl. It reads the same states and sums as they do, so training saves nothing for its sake.
// Throughout, `for_x` is the cotangent of x.
#include <argand/core/precision.hpp>
#include <argand/ops/activation.hpp>
#include <argand/ops/arithmetic.hpp>
#include <argand/ops/detail/chain_rule.hpp>
#include <argand/ops/detail/matrix_product.hpp>
#include <argand/ops/detail/recurrence.hpp>
#include <argand/ops/join.hpp>
#include <argand/tensor/creation.hpp>

namespace argand::detail {
namespace {

using Tensors = std::vector<Tensor>;

Tensor gate(const Tensor& sum) { return sigmoid(sum.real()); }

/// The cotangent of a gate's sum, from that of the gate's product with `gated`.
Tensor gate_gradient(const Tensor& for_product, const Tensor& gated, const Tensor& sum) {
  return chain_sigmoid(chain(for_product, gated).real(), sum.real());
}

/// The tanh of each part.
Tensor squash(const Tensor& x) { return is_complex(x.dtype()) ? view_as_complex(tanh(view_as_real(x))) : tanh(x); }

Tensor squash_gradient(const Tensor& for_result, const Tensor& x) {
  if (is_complex(x.dtype())) return view_as_complex(squash_gradient(view_as_real(for_result), view_as_real(x)));
  return chain_tanh(for_result, x);
}

/// One step's tensors: four blocks of sums, or the parts of a state.
struct Step {
  Tensors sums, before, after;
  /// The sums' cotangents. They come in as those of the primitive's result, and the cell adds its own.
  Tensors for_sums;
  /// The cell turns the cotangent of `after` into what reaches `before` without passing through the weight.
  Tensors for_state;
};

void add_to(Tensor& total, const Tensor& share) { total = total + share; }

void pull_back_gru(Step& step) {
  const Tensor& reset = step.sums[0];
  const Tensor& update = step.sums[1];
  const Tensor& recalled = step.sums[2];
  const Tensor& mixed = step.sums[3];
  const Tensor for_hidden = step.for_state[0];
  step.for_state[0] = gate(update) * for_hidden;
  add_to(step.for_sums[3], squash_gradient(for_hidden - step.for_state[0], mixed));
  add_to(step.for_sums[2], gate(reset) * step.for_sums[3]);
  add_to(step.for_sums[1], gate_gradient(for_hidden, step.before[0] - squash(mixed), update));
  add_to(step.for_sums[0], gate_gradient(step.for_sums[3], recalled, reset));
}

void pull_back_lstm(Step& step) {
  const Tensor& input = step.sums[0];
  const Tensor& forget = step.sums[1];
  const Tensor& candidate = step.sums[2];
  const Tensor& output = step.sums[3];
  const Tensor& memory = step.after[1];
  const Tensor for_hidden = step.for_state[0];
  const Tensor for_memory = step.for_state[1] + squash_gradient(gate(output) * for_hidden, memory);
  add_to(step.for_sums[0], gate_gradient(for_memory, squash(candidate), input));
  add_to(step.for_sums[1], gate_gradient(for_memory, step.before[1], forget));
  add_to(step.for_sums[2], squash_gradient(gate(input) * for_memory, candidate));
  add_to(step.for_sums[3], gate_gradient(for_hidden, squash(memory), output));
  step.for_state = {zeros_like(for_hidden), gate(forget) * for_memory};
}

/// A parameter in the precision of the states.
Tensor widened_input(const GradientContext& back, Recurrence::Input index) {
  const Tensor& given = back.input(index);
  return given.to(with_domain(back.result(Recurrence::states).dtype(), is_complex(given.dtype())));
}

/// The gradients of all inputs, from the cotangents of all steps' sums and of the initial state.
Gradients input_gradients(const Recurrence& layer, const GradientContext& back, const Tensor& for_sums,
                          const Tensor& for_initial) {
  using enum Recurrence::Input;
  const kernels::StepOrder order{for_sums.size(0), layer.reversed};
  const int64_t hidden = for_sums.size(2) / 4;
  const Tensor rows = for_sums.flatten(0, 1);
  const bool is_gru = layer.kind == CellKind::gru;
  const Tensor for_products = is_gru ? rows.slice(1, 0, 3 * hidden) : rows;
  const Tensor for_projected = is_gru ? cat({rows.slice(1, 0, 2 * hidden), rows.slice(1, 3 * hidden)}, 1) : rows;
  const auto product = [&](Recurrence::Input target, bool transposed, const Tensor& left, const Tensor& right) {
    const DType dtype = with_domain(rows.dtype(), is_complex(back.input_spec(target).dtype));
    const MatrixProduct multiply{
        .transpose_a = transposed, .conjugate_b = true, .accuracy = layer.accuracy, .dtype = dtype};
    return apply(back.op(), multiply, left, right, Tensor());
  };

  Gradients gradients = {Tensor(), for_initial, Tensor(), Tensor(), for_projected, for_products};
  if (back.needs(sequence)) {
    gradients[sequence] =
        product(sequence, false, for_projected, widened_input(back, weight_ih)).reshape(back.input_shape(sequence));
  }
  if (back.needs(weight_ih)) {
    gradients[weight_ih] = product(weight_ih, true, for_projected, back.input(sequence).flatten(0, 1));
  }
  if (back.needs(weight_hh)) {
    const Tensor earlier = back.result(Recurrence::states)[0].slice(0, order.before(0), order.before(order.length));
    gradients[weight_hh] = product(weight_hh, true, for_products, earlier.flatten(0, 1));
  }
  return gradients;
}

}  // namespace

Gradients Recurrence::gradient(const GradientContext& back) const {
  const auto cotangent = [&](Result result) {
    return back.grad(result).defined() ? back.grad(result) : zeros_like(back.result(result));
  };
  const Tensor for_states = cotangent(states);
  const Tensor for_kept_sums = cotangent(sums);
  const kernels::StepOrder order{for_kept_sums.size(0), reversed};
  const Tensor matrix = widened_input(back, weight_hh);
  const MatrixProduct through_weight{.conjugate_b = true, .accuracy = accuracy};

  Tensors for_sums(order.length);
  Tensor for_state = for_states.select(1, order.end());
  if (back.grad(last).defined()) add_to(for_state, back.grad(last));
  for (int64_t i = order.length - 1; i >= 0; --i) {
    const int64_t now = order.time(i);
    Step step{.sums = back.result(sums)[now].chunk(4, 1),
              .before = back.result(states).select(1, order.before(now)).unbind(),
              .after = back.result(states).select(1, order.after(now)).unbind(),
              .for_sums = for_kept_sums[now].chunk(4, 1),
              .for_state = for_state.unbind()};
    if (back.grad(output).defined()) add_to(step.for_state[0], back.grad(output)[now]);
    kind == CellKind::gru ? pull_back_gru(step) : pull_back_lstm(step);
    for_sums[now] = cat(step.for_sums, 1);
    add_to(step.for_state[0],
           apply(back.op(), through_weight, for_sums[now].slice(1, 0, matrix.size(0)), matrix, Tensor()));
    for_state = stack(step.for_state) + for_states.select(1, order.before(now));
  }
  return input_gradients(*this, back, order.length > 0 ? stack(for_sums) : for_kept_sums, for_state);
}

}  // namespace argand::detail
