#include <argand/tensor/observed_pass.hpp>

#include <atomic>
#include <limits>
#include <map>
#include <unordered_map>

namespace argand::detail {
namespace {

/// Spares all other programs the walk over the tape.
std::atomic<int64_t> live_marks = 0;

}  // namespace

BackwardMark::BackwardMark() { ++live_marks; }
BackwardMark::~BackwardMark() { --live_marks; }

Tensor marked(std::string_view op, const Tensor& x, std::unique_ptr<const BackwardMark> mark) {
  if (!needs_record(x)) return x;
  Tensor result = x;
  const auto identity = [](const GradientContext& back) { return Gradients{back.grad()}; };
  record_aliases(op, {&result, 1}, {Edge(x)}, identity)->mark = std::move(mark);
  return result;
}

std::optional<ObservedPass> ObservedPass::from(const Edge& root) {
  if (live_marks == 0 || !root.node) return std::nullopt;
  std::vector<const BackwardMark*> marks;
  std::unordered_map<const TensorImpl*, std::uint64_t> uses;
  std::map<std::uint64_t, const Node*, std::greater<>> waiting = {{root.node->number, root.node.get()}};
  while (!waiting.empty()) {
    const Node& node = *waiting.extract(waiting.begin()).mapped();
    if (node.mark) marks.push_back(node.mark.get());
    for (const Edge& input : node.inputs) {
      if (input.node) waiting.try_emplace(input.node->number, input.node.get());
      if (input.leaf) uses[input.leaf.get()] = node.number;
    }
  }
  if (marks.empty()) return std::nullopt;

  ObservedPass pass{marks.front()->observe(marks), {}};
  for (const Tensor& leaf : pass.observer->leaves()) {
    const auto found = uses.find(TensorImpl::of(leaf).get());
    pass.first_uses.push_back(found != uses.end() ? found->second : std::numeric_limits<std::uint64_t>::max());
  }
  return pass;
}

}  // namespace argand::detail
