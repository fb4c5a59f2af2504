#include <argand/core/precision.hpp>
#include <argand/kernels/runtime.hpp>
#include <argand/ops/detail/recurrence.hpp>

namespace argand::detail {
namespace {

kernels::GateWeights gate_weights(const Tensor& weight, const Tensor& bias) {
  return {view_of(weight), view_of(bias), TensorImpl::of(weight)->storage->derived_cache()};
}

}  // namespace

TensorSpecs Recurrence::infer(const Inputs& in) const {
  const View& state = in.view(initial);
  const int64_t length = in.view(sequence).shape[0];
  const int64_t batch = state.shape[1];
  const int64_t units = state.shape[2];
  TensorSpecs specs = {{{length, batch, units}, state.dtype, state.device, batch_major ? Shape{1, 0, 2} : Shape{}},
                       {state.shape, state.dtype, state.device}};
  if (keeps_steps) {
    specs.push_back({inserted(state.shape, 1, length + 1), state.dtype, state.device});
    specs.push_back({{length, batch, 4 * units}, state.dtype, state.device});
  }
  return specs;
}

void Recurrence::run(const Inputs& in, const Results& out) const {
  kernels::recurrence({.kind = kind,
                       .reversed = reversed,
                       .accuracy = accuracy,
                       .input = in.view(sequence),
                       .from_input = gate_weights(in[weight_ih], in[bias_ih]),
                       .from_hidden = gate_weights(in[weight_hh], in[bias_hh]),
                       .states = keeps_steps ? view_of(out[states]) : View(),
                       .sums = keeps_steps ? view_of(out[sums]) : View(),
                       .initial = in.view(initial),
                       .last = view_of(out[last]),
                       .output = view_of(out[output])});
}

void Recurrence::save(const Saver& save) const {
  if (!keeps_steps)
    fail<GradientError>(save.inputs().op(), "a recurrence that does not keep its steps has no gradient");
  save.input(sequence);
  save.input(weight_ih);
  save.input(weight_hh);
  save.result(states);
  save.result(sums);
}

Gradients Recurrence::fused_gradient(const GradientContext& back) const {
  const View& kept = view_of(back.result(sums));
  // The kept results have cotangents only in a higher derivative, and the kernels take none.
  if (back.grad(states).defined() || back.grad(sums).defined() || kept.count() == 0) return gradient(back);
  Gradients gradients(back.input_count());
  for (std::size_t i = 0; i < gradients.size(); ++i) {
    if (!back.needs(i)) continue;
    const TensorSpec spec = back.input_spec(i);
    gradients[i] = allocate("backward", spec.shape, with_domain(kept.dtype, is_complex(spec.dtype)), kept.device);
  }
  kernels::RecurrenceProblem problem{.kind = kind,
                                     .reversed = reversed,
                                     .is_gradient = true,
                                     .accuracy = accuracy,
                                     .input = view_of(back.input(sequence)),
                                     .from_input = gate_weights(back.input(weight_ih), {}),
                                     .from_hidden = gate_weights(back.input(weight_hh), {}),
                                     .states = view_of(back.result(states)),
                                     .sums = kept,
                                     .for_output = view_of(back.grad(output)),
                                     .for_last = view_of(back.grad(last)),
                                     .for_input = view_of(gradients[sequence]),
                                     .for_initial = view_of(gradients[initial])};
  problem.from_input.for_weight = view_of(gradients[weight_ih]);
  problem.from_input.for_bias = view_of(gradients[bias_ih]);
  problem.from_hidden.for_weight = view_of(gradients[weight_hh]);
  problem.from_hidden.for_bias = view_of(gradients[bias_hh]);
  kernels::recurrence(problem);
  return gradients;
}

RecurrentResult<Tensor> recurrence(Recurrence layer, const Tensor& sequence, const Tensor& initial,
                                   const RecurrentWeights& weights) {
  const auto& [weight_ih, weight_hh, bias_ih, bias_hh] = weights;
  layer.keeps_steps = needs_record(sequence, initial, weight_ih, weight_hh, bias_ih, bias_hh);
  layer.accuracy = accuracy();
  const Results results = apply(name_of(layer.kind), layer, sequence, initial, weight_ih, weight_hh, bias_ih, bias_hh);
  return {results[Recurrence::output], results[Recurrence::last]};
}

}  // namespace argand::detail
