// A step is one product and one cell kernel, forward and backward. The steps work on views and leave nothing on the
// tape, where a node for each would cost a kilobyte.
#include <argand/kernels/elementwise.hpp>
#include <argand/kernels/gemm.hpp>
#include <argand/kernels/runtime.hpp>
#include <argand/kernels/staging.hpp>
#include <argand/ops/complex.hpp>
#include <argand/ops/detail/matrix_product.hpp>
#include <argand/ops/detail/recurrence.hpp>
#include <argand/ops/join.hpp>

namespace argand::detail {
namespace {

/// An optional operand as the cells read it: row-major, aligned, and in the dtype of the state.
class CellInput : public kernels::Staged {
 public:
  CellInput(const View& given, DType dtype)
      : Staged(given, given ? dtype : given.dtype, row_major_order(given.rank()), element_size(dtype)) {
    load();
  }
};

TensorSpec sums_spec(int64_t length, const View& state) {
  return {{length, state.shape[1], 4 * state.shape[2]}, state.dtype, state.device};
}

/// Backpropagation through time. Fills `for_sums`, and adds to `for_states` what reaches the initial state.
void pull_back_steps(const Recurrence& layer, const GradientContext& back, const View& for_states,
                     const View& for_sums) {
  const View& states = view_of(back.result(Recurrence::states));
  const View& sums = view_of(back.result(Recurrence::sums));
  // cuBLAS conjugates only a factor that it transposes, so each product would make its own conjugate copy.
  const Tensor& given = back.input(Recurrence::weight);
  const bool conjugates = states.device.is_cpu() || !is_complex(given.dtype());
  const Tensor weight = conjugates ? given : conj(given);
  const Tensor through_weight = allocate("backward", part(states.shape, 2, 4), states.dtype, states.device);
  kernels::CellProblem step{.kind = layer.kind};
  for (int64_t i = sums.shape[0] - 1; i >= 0; --i) {
    const int64_t time = layer.time(i, sums.shape[0]);
    step.sums = sums.select(0, time);
    step.before = states.select(1, layer.before(time));
    step.after = states.select(1, layer.after(time));
    step.for_sums = for_sums.select(0, time);
    step.for_before = for_states.select(1, layer.before(time));
    step.for_after = for_states.select(1, layer.after(time));
    kernels::cell(step);
    if (i == 0 && !back.needs(Recurrence::initial)) return;
    step.through_weight = view_of(through_weight);
    const View for_products = step.for_sums.slice(1, 0, weight.size(0));
    kernels::gemm({for_products, view_of(weight), step.through_weight, {}, false, conjugates, layer.accuracy});
  }
  if (!step.through_weight) return;
  const View for_initial = step.for_before.select(0, 0);
  kernels::elementwise(kernels::Formula::Add, {for_initial, step.through_weight}, for_initial);
}

}  // namespace

TensorSpecs Recurrence::infer(const Inputs& in) const {
  const View& state = in.view(initial);
  const int64_t length = in.view(projected).shape[0];
  const TensorSpec all_states{inserted(state.shape, 1, length + 1), state.dtype, state.device};
  return keeps_sums ? TensorSpecs{all_states, sums_spec(length, state)} : TensorSpecs{all_states};
}

void Recurrence::run(const Inputs& in, const Results& out) const {
  const int64_t length = in.view(projected).shape[0];
  const View& all_states = view_of(out[states]);
  // Sums that are not kept have one entry, which all steps share.
  const Tensor all_sums = keeps_sums ? out[sums] : allocate(in.op(), sums_spec(1, in.view(initial)));
  kernels::copy(in.view(initial), all_states.select(1, start(length)));
  const CellInput inputs(in.view(projected), all_states.dtype);
  const CellInput offsets(in.optional_view(bias), all_states.dtype);
  const View matrix = in.view(weight).transpose(0, 1);
  kernels::CellProblem step{.kind = kind, .bias = offsets.view(), .keeps_sums = keeps_sums};
  for (int64_t i = 0; i < length; ++i) {
    const int64_t now = time(i, length);
    step.sums = view_of(all_sums).select(0, keeps_sums ? now : 0);
    step.before = all_states.select(1, before(now));
    step.after = all_states.select(1, after(now));
    step.projected = inputs.view().select(0, now);
    const View products = step.sums.slice(1, 0, matrix.shape[1]);
    kernels::gemm({step.before.select(0, 0), matrix, products, {}, false, false, accuracy});
    kernels::cell(step);
  }
}

void Recurrence::save(const Saver& save) const {
  if (!keeps_sums) fail<GradientError>(save.inputs().op(), "a recurrence that does not keep its sums has no gradient");
  save.input(weight);
  save.result(states);
  save.result(sums);
}

Gradients Recurrence::fused_gradient(const GradientContext& back) const {
  // The sums have a cotangent only in a higher derivative, and the cell kernels do not take one.
  if (back.grad(sums).defined()) return gradient(back);
  const View& kept = view_of(back.result(sums));
  const Tensor for_states = allocate("backward", back.grad(states).shape(), kept.dtype, kept.device);
  const Tensor for_sums = allocate("backward", kept.shape, kept.dtype, kept.device);
  kernels::copy(view_of(back.grad(states)), view_of(for_states));
  pull_back_steps(*this, back, view_of(for_states), view_of(for_sums));
  return input_gradients(back, for_sums, for_states.select(1, start(kept.shape[0])));
}

Gradients Recurrence::input_gradients(const GradientContext& back, const Tensor& for_sums,
                                      const Tensor& for_initial) const {
  const int64_t hidden = for_sums.size(2) / 4;
  const Tensor for_products = for_sums.slice(2, 0, weight_blocks(kind) * hidden).flatten(0, 1);
  Gradients gradients = {for_sums, for_initial, Tensor(), for_products};
  if (kind == CellKind::gru && back.needs(projected)) {
    gradients[projected] = cat({for_sums.slice(2, 0, 2 * hidden), for_sums.slice(2, 3 * hidden)}, 2);
  }
  if (back.needs(weight)) {
    const Tensor earlier = back.result(states)[0].slice(0, before(0), before(0) + for_sums.size(0)).flatten(0, 1);
    const MatrixProduct outer{
        .transpose_a = true, .conjugate_b = true, .accuracy = accuracy, .dtype = back.input_spec(weight).dtype};
    gradients[weight] = apply(back.op(), outer, for_products, earlier, Tensor());
  }
  return gradients;
}

Tensor recurrence(CellKind kind, bool reversed, const Tensor& projected, const Tensor& initial, const Tensor& weight,
                  const Tensor& bias) {
  const Recurrence steps{kind, reversed, needs_record(projected, initial, weight, bias), accuracy()};
  return apply(name_of(kind), steps, projected, initial, weight, bias).front();
}

}  // namespace argand::detail
