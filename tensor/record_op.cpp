// Users' own operations. Their gradients are closures, of which nothing is known but what the user promises.
#include <argand/tensor/accumulation.hpp>
#include <argand/tensor/recomputation.hpp>

namespace argand {

using namespace detail;

namespace {

using GradientFunction = std::function<Gradients(const Backward&)>;

/// Gives gradients a history that throws when it is reached. Without one they would count as constants, and a second
/// derivative would silently lack this operation's share.
void refuse_differentiation(const GradientContext& back, std::span<Tensor> gradients, Edges inputs,
                            const char* reason) {
  inputs.emplace_back(back.grad());
  record_aliases(back.op(), gradients, std::move(inputs), [reason](const GradientContext& second) -> Gradients {
    fail<GradientError>(second.op(), "its gradient cannot be differentiated again, because {}", reason);
  });
}

/// The cotangent may also be that of another operation, or the user's own tensor.
Gradients call(const GradientFunction& function, const GradientContext& back, const Tensor& cotangent) {
  const bool is_shared = !is_disposable(back.grad());
  const Storage& storage = *TensorImpl::of(cotangent)->storage;
  const int64_t version = storage.version();
  Gradients gradients = function(Backward(back, cotangent));
  if (is_shared && storage.version() != version) {
    fail<GradientError>(back.op(),
                        "the gradient function has overwritten grad(), which others share; write g = g * y instead of "
                        "g *= y, or take a clone()");
  }
  return gradients;
}

Gradients opaque_gradient(const GradientFunction& function, const GradientContext& back, const Node& node) {
  const bool is_recorded = is_grad_enabled();
  const NoGrad no_grad;
  Gradients gradients = call(function, back, back.grad());
  if (is_recorded) {
    refuse_differentiation(back, gradients, node.inputs,
                           "record_op was not given {.differentiable_gradient = true}; pass that if the gradient "
                           "function uses only operations on grad() and saved()");
  }
  return gradients;
}

Gradients differentiable_gradient(const GradientFunction& function, const GradientContext& back, const Node& node) {
  if (!is_grad_enabled()) return call(function, back, back.grad());
  // A gradient is linear in the cotangent. So once that has a history, a gradient without one has left the tape.
  const Tensor cotangent = back.grad().requires_grad() ? back.grad() : back.grad().detach().requires_grad_();
  Gradients gradients = call(function, back, cotangent);
  for (Tensor& gradient : gradients) {
    if (!gradient.defined() || gradient.requires_grad()) continue;
    refuse_differentiation(back, {&gradient, 1}, node.inputs,
                           "the gradient function returned a tensor that no recorded operation made from grad(); "
                           "for a gradient of zero, return an undefined tensor");
  }
  return gradients;
}

std::size_t position_of(const Tensor& saved, const std::vector<Tensor>& inputs, const Tensor& result) {
  const auto is_it = [&](const Tensor& tensor) { return TensorImpl::of(tensor) == TensorImpl::of(saved); };
  const auto found = std::ranges::find_if(inputs, is_it);
  return found != inputs.end() || is_it(result) ? found - inputs.begin() : Node::Saved::elsewhere;
}

}  // namespace

const Tensor& Backward::saved(std::size_t index) const { return context_.saved(index); }
bool Backward::needs(std::size_t input) const { return context_.needs(input); }

Tensor record_op(std::string_view name, Tensor result, const std::vector<Tensor>& inputs,
                 const std::vector<Tensor>& saved, GradientFunction gradient, const RecordOptions& options) {
  impl_of(name, result);
  if (!gradient) fail(name, "the gradient function is empty");
  RecycledVector<std::size_t> positions(saved.size(), Node::Saved::elsewhere);
  for (std::size_t i = 0; options.differentiable_gradient && i < saved.size(); ++i) {
    if (!saved[i].defined() || !is_floating(saved[i].dtype())) continue;
    positions[i] = position_of(saved[i], inputs, result);
    if (positions[i] != Node::Saved::elsewhere) continue;
    fail(name,
         "with differentiable_gradient, saved tensor {} ({} {}) must be an input or the result; list a constant among "
         "the inputs, and compute anything else in the gradient function",
         i, saved[i].dtype(), saved[i].shape());
  }
  if (Recomputation* const recomputation = Recomputation::current()) {
    for (const Tensor& input : inputs) recomputation->note_read(input);
  }
  if (TensorImpl::of(result).use_count() > 1 || result.requires_grad()) result = result.detach();
  if (!is_grad_enabled() || !is_floating(result.dtype()) || std::ranges::none_of(inputs, &Tensor::requires_grad)) {
    return result;
  }

  const std::shared_ptr<Node> node = make_node(name, Edges(inputs.begin(), inputs.end()), {&result, 1});
  node->saved.reserve(saved.size());
  for (std::size_t i = 0; i < saved.size(); ++i) node->save(saved[i], positions[i]);
  node->function = [run = options.differentiable_gradient ? differentiable_gradient : opaque_gradient,
                    function = std::move(gradient),
                    self = node.get()](const GradientContext& back) { return run(function, back, *self); };
  attach(result, node, 0);
  return result;
}

}  // namespace argand
