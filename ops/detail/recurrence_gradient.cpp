// Backpropagation through time, written with operations so that it can be differentiated again. It follows the cells of
// kernels/math/cells.inl. It reads the same states and sums as they do, so training saves nothing for its sake.
// Throughout, `for_x` is the cotangent of x.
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

}  // namespace

Gradients Recurrence::gradient(const GradientContext& back) const {
  const auto cotangent = [&](Result result) {
    return back.grad(result).defined() ? back.grad(result) : zeros_like(back.result(result));
  };
  const Tensor for_states = cotangent(states);
  const Tensor for_kept_sums = cotangent(sums);
  const int64_t length = for_kept_sums.size(0);
  const Tensor& matrix = back.input(weight);
  const MatrixProduct through_weight{.conjugate_b = true, .accuracy = accuracy};

  Tensors for_sums(length);
  Tensor for_state = for_states.select(1, length - start(length));
  for (int64_t i = length - 1; i >= 0; --i) {
    const int64_t now = time(i, length);
    Step step{.sums = back.result(sums)[now].chunk(4, 1),
              .before = back.result(states).select(1, before(now)).unbind(),
              .after = back.result(states).select(1, after(now)).unbind(),
              .for_sums = for_kept_sums[now].chunk(4, 1),
              .for_state = for_state.unbind()};
    kind == CellKind::gru ? pull_back_gru(step) : pull_back_lstm(step);
    for_sums[now] = cat(step.for_sums, 1);
    add_to(step.for_state[0],
           apply(back.op(), through_weight, for_sums[now].slice(1, 0, matrix.size(0)), matrix, Tensor()));
    for_state = stack(step.for_state) + for_states.select(1, before(now));
  }
  return input_gradients(back, length > 0 ? stack(for_sums) : for_kept_sums, for_state);
}

}  // namespace argand::detail
