// The backward pass, behind both `Tensor::backward` and `grad`.
#include <argand/core/fork_safety.hpp>
#include <argand/core/precision.hpp>
#include <argand/kernels/copy.hpp>
#include <argand/kernels/elementwise.hpp>
#include <argand/kernels/measure.hpp>
#include <argand/tensor/accumulation.hpp>
#include <argand/tensor/autocast.hpp>
#include <argand/tensor/creation.hpp>
#include <argand/tensor/observed_pass.hpp>
#include <argand/tensor/recomputation.hpp>

#include <map>
#include <mutex>
#include <optional>
#include <unordered_set>

namespace argand {

using namespace detail;

namespace {

/// Tells a leaf, or one result of a node, from all others.
const void* identity_of(const Edge& edge) {
  return edge.node ? static_cast<const void*>(&edge.node->outputs[edge.output]) : edge.leaf.get();
}

/// The tensors whose gradients `grad` wants, and the nodes that must run to get them.
class Targets {
 public:
  Targets(const Edges& roots, const Edges& wanted) {
    // No node that is earlier than all the targets can lead to one.
    std::uint64_t earliest = -1;
    for (const Edge& edge : wanted) {
      entries_.try_emplace(identity_of(edge));
      earliest = std::min(earliest, edge.node ? edge.node->number : 0);
    }
    std::map<std::uint64_t, const Node*> reached;
    std::vector<const Node*> unexplored;
    const auto follow = [&](const Edge& edge) {
      if (const auto found = entries_.find(identity_of(edge)); found != entries_.end()) found->second.is_used = true;
      if (!edge.node || edge.node->number <= earliest) return;
      if (reached.try_emplace(edge.node->number, edge.node.get()).second) unexplored.push_back(edge.node.get());
    };
    std::ranges::for_each(roots, follow);
    while (!unexplored.empty()) {
      const Node* const node = unexplored.back();
      unexplored.pop_back();
      std::ranges::for_each(node->inputs, follow);
    }
    for (const auto& [number, node] : reached) {
      if (std::ranges::any_of(node->inputs, [&](const Edge& edge) { return needs(edge); })) to_run_.insert(node);
    }
  }

  bool needs(const Edge& edge) const { return entries_.contains(identity_of(edge)) || runs(edge.node.get()); }
  bool runs(const Node* node) const { return to_run_.contains(node); }
  bool is_used(const Edge& edge) const { return entries_.at(identity_of(edge)).is_used; }
  const Tensor& gradient(const Edge& edge) const { return entries_.at(identity_of(edge)).gradient; }
  /// Keeps the gradient if it is a target's.
  void offer(const void* identity, const Tensor& gradient) {
    if (const auto found = entries_.find(identity); found != entries_.end()) found->second.gradient = gradient;
  }

 private:
  struct Entry {
    bool is_used = false;
    Tensor gradient{};
  };

  std::map<const void*, Entry> entries_;
  std::unordered_set<const Node*> to_run_;
};

/// A gradient in the tensor's dtype and memory order that shares its memory with nothing.
Tensor owned(const View& layout, Tensor gradient) {
  if (gradient.dtype() == layout.dtype && is_disposable(gradient) && view_of(gradient).is_dense(layout.order())) {
    return gradient;
  }
  Tensor copy = allocate_like(layout, layout.dtype);
  kernels::copy(view_of(gradient), view_of(copy));
  return copy;
}

class BackwardPass {
 public:
  /// Without targets, it serves every leaf.
  explicit BackwardPass(Targets* targets = nullptr) : targets_(targets) {}

  void start(std::string_view op, const Edge& root, Tensor seed) {
    if (targets_ == nullptr) observed_ = ObservedPass::from(root);
    if (observed_) {
      const Tensor weighted = allocate_like(view_of(seed), widened(promote_types(seed.dtype(), root.layout().dtype)));
      kernels::elementwise(kernels::Formula::Multiply, {view_of(seed), Scalar(observed_->observer->weight())},
                           view_of(weighted));
      seed = weighted;
    }
    // An output of `grad` may also lead to another, and its 16-bit sum must not be rounded one share early.
    if (root.node) ++root.node->outputs[root.output].uses;
    if (needs(root)) sum_for(root).add(op, root, std::move(seed));
  }

  void run(bool retain_graph) {
    while (!nodes_.empty()) {
      run_node(nodes_.extract(std::prev(nodes_.end())).mapped(), retain_graph);
      if (observed_) hand_over_complete_gradients(*observed_);
    }
    if (observed_) take_back_gradients(*observed_->observer);
    if (targets_ == nullptr) return add_to_leaves();
    for (auto& [leaf, pending] : leaves_) targets_->offer(leaf, pending.sum.take(leaf->view));
  }

 private:
  struct PendingNode {
    explicit PendingNode(const std::shared_ptr<Node>& target) : node(target), sums(target->outputs.size()) {}
    std::shared_ptr<Node> node;
    RecycledVector<GradientSum> sums;
  };

  struct PendingLeaf {
    explicit PendingLeaf(std::shared_ptr<TensorImpl> target) : leaf(std::move(target)) {}
    std::shared_ptr<TensorImpl> leaf;
    GradientSum sum;
  };

  template <class Key, class Pending>
  using Map = std::map<Key, Pending, std::less<>, Recycler<std::pair<const Key, Pending>>>;

  bool needs(const Edge& edge) const { return edge && (targets_ == nullptr || targets_->needs(edge)); }

  GradientSum& sum_for(const Edge& edge) {
    if (edge.node) return nodes_.try_emplace(edge.node->number, edge.node).first->second.sums[edge.output];
    return leaves_.try_emplace(edge.leaf.get(), edge.leaf).first->second.sum;
  }

  void run_node(PendingNode& pending, bool retain_graph) {
    Node& node = *pending.node;
    // As their only owner, the gradient function may overwrite the cotangents.
    cotangents_.resize(node.outputs.size());
    for (std::size_t i = 0; i < cotangents_.size(); ++i) {
      const View& layout = node.outputs[i].layout;
      cotangents_[i] = pending.sums[i].take(layout);
      if (cotangents_[i].defined() && cotangents_[i].dtype() != layout.dtype)
        cotangents_[i] = cotangents_[i].to(layout.dtype);
      if (targets_ != nullptr) targets_->offer(&node.outputs[i], cotangents_[i]);
    }
    if (targets_ != nullptr && !targets_->runs(&node)) return cotangents_.clear();
    if (const Slice* const slice = node.primitive ? node.primitive->as_slice() : nullptr) {
      sum_for(node.inputs[0]).add(node.name, node.inputs[0], *slice, cotangents_[0]);
      return cotangents_.clear();
    }

    needed_.clear();
    for (const Edge& input : node.inputs) needed_.push_back(needs(input) ? 1 : 0);
    const GradientContext context(pending.node, cotangents_, needed_);
    Gradients gradients = node.primitive ? node.primitive->gradient(context) : node.function(context);
    cotangents_.clear();
    if (gradients.size() != node.inputs.size()) {
      fail<GradientError>(node.name, "the operation has {} inputs, but returned {} gradients", node.inputs.size(),
                          gradients.size());
    }
    if (!retain_graph && node.releases_saved && !node.saved.empty()) {
      node.saved.clear();
      node.saved_released = true;
    }
    for (std::size_t i = 0; i < gradients.size(); ++i) {
      if (needed_[i] == 0 || !gradients[i].defined()) continue;
      sum_for(node.inputs[i]).add(node.name, node.inputs[i], std::move(gradients[i]));
    }
  }

  void hand_over_complete_gradients(const ObservedPass& observed) {
    const std::vector<Tensor>& leaves = observed.observer->leaves();
    const std::uint64_t next_node = nodes_.empty() ? 0 : nodes_.rbegin()->first;
    for (; handed_over_ < leaves.size() && observed.first_uses[handed_over_] > next_node; ++handed_over_) {
      const auto entry = leaves_.extract(TensorImpl::of(leaves[handed_over_]).get());
      observed.observer->take(entry ? entry.mapped().sum.take(entry.key()->view) : Tensor());
    }
    observed.observer->advance();
  }

  void take_back_gradients(BackwardObserver& observer) {
    std::vector<Tensor> gradients = observer.finish();
    for (std::size_t i = 0; i < gradients.size(); ++i) {
      const Edge leaf(observer.leaves()[i]);
      if (gradients[i].defined()) sum_for(leaf).add("backward", leaf, std::move(gradients[i]));
    }
  }

  /// Leaves change last, so that a pass that throws leaves every gradient as it was.
  void add_to_leaves() {
    static ForkSafeMutex mutex;
    const std::lock_guard lock(mutex);
    RecycledVector<std::pair<TensorImpl*, Tensor>> totals;
    totals.reserve(leaves_.size());
    for (auto& [leaf, pending] : leaves_) {
      if (leaf->requires_grad) totals.emplace_back(leaf, accumulated(*leaf, pending.sum.take(leaf->view)));
    }
    for (auto& [leaf, total] : totals) {
      if (!leaf->grad.defined()) leaf->grad_origin = leaf->grad_additions;
      ++leaf->grad_additions;
      leaf->grad = std::move(total);
    }
  }

  /// The leaf's next gradient. The shares of several passes are added in 32 bits too.
  static Tensor accumulated(const TensorImpl& leaf, Tensor gradient) {
    if (!leaf.grad.defined()) return owned(leaf.view, std::move(gradient));
    Tensor total = allocate_like(leaf.view, widened(leaf.view.dtype));
    kernels::elementwise(kernels::Formula::Add, {view_of(leaf.grad), view_of(gradient)}, view_of(total));
    return total;
  }

  Targets* targets_;
  Map<std::uint64_t, PendingNode> nodes_;
  Map<TensorImpl*, PendingLeaf> leaves_;
  std::optional<ObservedPass> observed_;
  std::size_t handed_over_ = 0;
  // These belong to the node that is running.
  Results cotangents_;
  RecycledVector<char> needed_;
};

Tensor seed_for(std::string_view op, const View& root, const Tensor& gradient) {
  if (gradient.defined()) {
    if (gradient.shape() != root.shape)
      fail(op, "the gradient has shape {}, but the tensor {}", gradient.shape(), root.shape);
    require_convertible(op, gradient.dtype(), root.dtype);
    return is_grad_enabled() ? gradient : gradient.detach();
  }
  if (is_complex(root.dtype) || root.count() != 1) {
    fail<GradientError>(op,
                        "only a real scalar needs no gradient argument, but this is {} of shape {}; pass one, or "
                        "reduce to a real loss with abs and mean",
                        root.dtype, root.shape);
  }
  Tensor one = allocate_like(root, root.dtype);
  kernels::fill(view_of(one), 1);
  return one;
}

/// Makes recorded gradients depend on everything that the outputs depend on. The second derivative of a piecewise
/// linear function is then 0 rather than an error, and a loss that is made of gradients alone is still data-parallel.
void link_to_outputs(std::vector<Tensor>& gradients, const Edges& roots) {
  Edges inputs(gradients.begin(), gradients.end());
  inputs.insert(inputs.end(), roots.begin(), roots.end());
  record_aliases("grad", gradients, std::move(inputs), [count = gradients.size()](const GradientContext& back) {
    Gradients passed(back.input_count());
    for (std::size_t i = 0; i < count; ++i) passed[i] = back.grad(i);
    return passed;
  });
}

}  // namespace

void Tensor::backward(const Tensor& gradient, bool retain_graph) const {
  const View& root = view_of("backward", *this);
  if (!requires_grad()) {
    fail<GradientError>("backward", "the tensor does not depend on any that requires a gradient, or NoGrad was active");
  }
  if (Recomputation::current() != nullptr) {
    fail<GradientError>("backward", "inside checkpoint it would run twice, and double the gradients; use grad()");
  }
  const NoGrad no_grad;
  const NoAutocast no_autocast;
  const kernels::BackwardScope backward;
  BackwardPass pass;
  pass.start("backward", Edge(*this), seed_for("backward", root, gradient));
  pass.run(retain_graph);
}

std::vector<Tensor> grad(const TensorList& outputs, const TensorList& inputs, const GradOptions& options) {
  constexpr std::string_view op = "grad";
  if (outputs.empty()) fail(op, "at least one output is needed");
  if (!options.grad_outputs.empty() && options.grad_outputs.size() != outputs.size()) {
    fail(op, "there are {} outputs, but {} grad_outputs", outputs.size(), options.grad_outputs.size());
  }
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    if (impl_of(op, outputs[i]).requires_grad) continue;
    fail<GradientError>(op,
                        "output {} does not depend on any tensor that requires a gradient, or NoGrad was active; if "
                        "it is a gradient itself, take it with {{.create_graph = true}}",
                        i);
  }
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (impl_of(op, inputs[i]).requires_grad) continue;
    fail<GradientError>(op, "input {} (shape {}) does not require a gradient; call requires_grad_() before using it", i,
                        inputs[i].shape());
  }
  const Edges roots(outputs.begin(), outputs.end());
  const Edges wanted(inputs.begin(), inputs.end());
  auto targets = std::make_unique<Targets>(roots, wanted);
  for (std::size_t i = 0; i < inputs.size() && !options.allow_unused; ++i) {
    if (targets->is_used(wanted[i])) continue;
    fail<GradientError>(op, "no output depends on input {} (shape {}); pass {{.allow_unused = true}} if that is meant",
                        i, inputs[i].shape());
  }

  const EnableGrad recording(options.create_graph);
  const NoAutocast no_autocast;
  const kernels::BackwardScope backward;
  BackwardPass pass(targets.get());
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const Tensor given = options.grad_outputs.empty() ? Tensor() : options.grad_outputs[i];
    pass.start(op, roots[i], seed_for(op, view_of(outputs[i]), given));
  }
  pass.run(options.retain_graph.value_or(options.create_graph));

  std::vector<Tensor> gradients(inputs.size());
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (!targets->is_used(wanted[i])) continue;
    gradients[i] = targets->gradient(wanted[i]).defined() ? targets->gradient(wanted[i]) : zeros_like(inputs[i]);
  }
  targets.reset();  // It holds the gradients, which would otherwise all be copied.
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (!gradients[i].defined()) continue;
    const View& layout = view_of(inputs[i]);
    gradients[i] = options.create_graph ? gradients[i].to(layout.dtype) : owned(layout, std::move(gradients[i]));
  }
  if (options.create_graph) link_to_outputs(gradients, roots);
  return gradients;
}

}  // namespace argand
