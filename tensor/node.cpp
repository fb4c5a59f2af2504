#include <argand/tensor/node.hpp>
#include <argand/tensor/recomputation.hpp>

namespace argand::detail {
namespace {

thread_local Node* nodes_to_free = nullptr;
thread_local bool is_freeing_nodes = false;

/// The outermost call frees a whole chain in a loop, since recursion would overflow the stack on a long one. It
/// allocates nothing, because a graph also dies when memory has run out.
void free_node(Node* node) noexcept {
  node->next_to_free = std::exchange(nodes_to_free, node);
  if (std::exchange(is_freeing_nodes, true)) return;
  while (nodes_to_free != nullptr) delete std::exchange(nodes_to_free, nodes_to_free->next_to_free);
  is_freeing_nodes = false;
}

bool is_mostly_gaps(const View& view) {
  const Extent extent(view);
  return (extent.end - extent.begin) / 16 > view.count() * element_size(view.dtype);
}

/// A saved tensor as the input or the result that it was. A node cannot hold a result with its history, which is the
/// node itself.
Tensor with_history(const Tensor& saved, const std::shared_ptr<Node>& node, std::size_t position) {
  Tensor tensor = saved.detach();
  if (position >= node->inputs.size()) {
    const std::size_t output = position - node->inputs.size();
    if (node->outputs[output].differentiable) attach(tensor, node, output);
  } else if (const Edge& edge = node->inputs[position]; edge.node) {
    attach(tensor, edge.node, edge.output);
  } else if (edge.leaf) {
    record_aliases(node->name, {&tensor, 1}, {edge},
                   [](const GradientContext& back) { return Gradients{back.grad()}; });
  }
  return tensor;
}

}  // namespace

Edge::Edge(const Tensor& input) {
  if (!input.requires_grad()) return;
  const std::shared_ptr<TensorImpl>& impl = TensorImpl::of(input);
  node = impl->node;
  output = impl->output;
  if (!node) leaf = impl;
}

const View& Edge::layout() const { return node ? node->outputs[output].layout : leaf->view; }

void SavedTensor::keep(const Tensor& original) {
  const std::shared_ptr<Storage>& storage = TensorImpl::of(original)->storage;
  watch.reset();
  // A write through the user's pointer is found by a checksum, for which the host would have to wait for a GPU. On the
  // CPU it reads the gaps between the elements too, which would make a loop over columns quadratic.
  if (storage->exposed() && (original.device().is_cpu() ? is_mostly_gaps(view_of(original)) : !storage->frozen())) {
    tensor = converted(view_of(original), original.dtype());
    return;
  }
  tensor = original.detach();
  watch.emplace(storage, view_of(original));
}

void Node::save(const Tensor& tensor, std::size_t position) {
  Saved& entry = saved.emplace_back();
  entry.position = position;
  if (!tensor.defined()) return;
  if (Recomputation* const recomputation = Recomputation::current()) entry.recomputed = recomputation->save(tensor);
  if (!entry.recomputed) entry.keep(tensor);
}

std::shared_ptr<Node> make_node(std::string_view name, Edges inputs, std::span<const Tensor> results) {
  static std::atomic<std::uint64_t> count = 0;
  std::shared_ptr<Node> node(new Node, free_node, Recycler<Node>());
  node->name = name;
  node->number = ++count;
  node->outputs = RecycledVector<Node::Output>(results.size());
  for (std::size_t i = 0; i < results.size(); ++i) node->outputs[i].layout = view_of(results[i]);
  node->inputs = std::move(inputs);
  for (const Edge& input : node->inputs) {
    if (input.node) ++input.node->outputs[input.output].uses;
  }
  return node;
}

void attach(const Tensor& result, const std::shared_ptr<Node>& node, std::size_t output) {
  TensorImpl& impl = *TensorImpl::of(result);
  impl.node = node;
  impl.output = output;
  impl.requires_grad = true;
}

std::shared_ptr<Node> record_aliases(std::string_view name, std::span<Tensor> results, Edges inputs,
                                     std::function<Gradients(const GradientContext&)> gradient) {
  std::shared_ptr<Node> node = make_node(name, std::move(inputs), results);
  node->function = std::move(gradient);
  for (std::size_t i = 0; i < results.size(); ++i) {
    if (!results[i].defined()) continue;
    results[i] = results[i].detach();
    if (is_floating(results[i].dtype())) attach(results[i], node, i);
  }
  return node;
}

void Saver::input(std::size_t index) const {
  if (inputs_[index].defined()) node_.save(inputs_[index], index);
}

void Saver::all_inputs() const {
  node_.saved.reserve(inputs_.size());
  for (std::size_t i = 0; i < inputs_.size(); ++i) input(i);
}

void Saver::result(std::size_t index) const { node_.save(results_[index], inputs_.size() + index); }

void Saver::never_release() const { node_.releases_saved = false; }

std::string_view GradientContext::op() const { return node_->name; }

TensorSpec GradientContext::input_spec(std::size_t index) const {
  return TensorSpec::of(node_->inputs[index].layout());
}
const Shape& GradientContext::input_shape(std::size_t index) const { return node_->inputs[index].layout().shape; }

const Tensor& GradientContext::saved(std::size_t index) const {
  if (node_->saved_released) {
    fail<GradientError>(op(), "an earlier backward() freed the saved tensors; pass retain_graph = true to it");
  }
  if (index >= node_->saved.size()) {
    fail(op(), "the gradient asks for saved tensor {}, but {} were saved", index, node_->saved.size());
  }
  const Node::Saved& entry = node_->saved[index];
  const SavedTensor& held = entry.recomputed ? entry.recomputed->get() : entry;
  if (held.watch && held.watch->written()) {
    fail<GradientError>(op(),
                        "a {} tensor of shape {} that was saved for the gradient has been overwritten; call backward() "
                        "before writing to it, or pass a clone()",
                        held.tensor.dtype(), held.tensor.shape());
  }
  if (!is_grad_enabled() || entry.position == Node::Saved::elsewhere || !held.tensor.defined()) return held.tensor;
  with_history_.resize(node_->saved.size());
  if (!with_history_[index].defined()) with_history_[index] = with_history(held.tensor, node_, entry.position);
  return with_history_[index];
}

const Tensor& GradientContext::saved_at(std::size_t position) const {
  static const Tensor* const none = new Tensor;  // It is never destroyed, so that it can be used during exit.
  const auto found = std::ranges::find(node_->saved, position, &Node::Saved::position);
  return found != node_->saved.end() || node_->saved_released ? saved(found - node_->saved.begin()) : *none;
}

}  // namespace argand::detail
