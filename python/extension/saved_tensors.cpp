#include <argand/core/dry_run.hpp>
#include <argand/python/extension/saved_tensors.hpp>
#include <argand/tensor/placeholder.hpp>

#include <unordered_set>

namespace argand::python {

using namespace detail;

namespace {

/// The bytes of a tensor's storage from its start to the tensor's end. The start is aligned for any dtype.
Tensor bytes_through(const Tensor& tensor) {
  const View& view = view_of(tensor);
  if (view.count() == 0) return alias(tensor, {nullptr, boolean, view.device, {0}, {1}});
  std::byte* const start = storage_start(tensor);
  return alias(tensor, {start, boolean, view.device, {Extent(view).end - start}, {1}});
}

}  // namespace

std::vector<Node::Saved*> saved_behind(const std::vector<Tensor>& results) {
  std::vector<Node*> nodes;
  std::unordered_set<Node*> seen;
  const auto reach = [&](const std::shared_ptr<Node>& node) {
    if (node && seen.insert(node.get()).second) nodes.push_back(node.get());
  };
  for (const Tensor& result : results) reach(TensorImpl::of(result)->node);
  std::vector<Node::Saved*> saved;
  for (std::size_t next = 0; next < nodes.size();) {
    Node& node = *nodes[next++];
    for (const Edge& edge : node.inputs) reach(edge.node);
    for (Node::Saved& entry : node.saved) {
      if (entry.tensor.defined()) saved.push_back(&entry);
    }
  }
  return saved;
}

std::byte* storage_start(const Tensor& tensor) {
  return is_dry_run() ? placeholder_address() : TensorImpl::of(tensor)->storage->data();
}

bool are_laid_out_alike(const View& a, const View& b) {
  if (a.shape != b.shape || a.dtype != b.dtype || a.device != b.device) return false;
  for (int dim = 0; dim < a.rank(); ++dim) {
    if (a.shape[dim] > 1 && a.strides[dim] != b.strides[dim]) return a.count() == 0;
  }
  return true;
}

bool share_storage(const Tensor& a, const Tensor& b) {
  return a.defined() && b.defined() && TensorImpl::of(a)->storage == TensorImpl::of(b)->storage;
}

bool contains(const Extent& whole, const Extent& part) {
  return part.begin == part.end || (whole.begin <= part.begin && part.end <= whole.end);
}

SavedTensors::SavedTensors(const std::vector<Tensor>& operands, const std::vector<Tensor>& results)
    : operand_count_(operands.size()), result_count_(results.size()), holders_(operands) {
  holders_.insert(holders_.end(), results.begin(), results.end());
  for (Node::Saved* const entry : saved_behind(results)) {
    const auto holds = [&](const Tensor& holder) { return share_storage(holder, entry->tensor); };
    const std::size_t position = std::ranges::find_if(holders_, holds) - holders_.begin();
    slots_.emplace_back(entry, position);
    if (position < operand_count_ + result_count_) {
      if (std::ranges::count(positions_, position) == 0) positions_.push_back(position);
    } else if (const Tensor bytes = bytes_through(entry->tensor); position == holders_.size()) {
      holders_.push_back(bytes);
    } else if (bytes.numel() > holders_[position].numel()) {
      holders_[position] = bytes;
    }
  }
  std::ranges::sort(positions_);
}

std::vector<Tensor> SavedTensors::residuals() const {
  return {holders_.begin() + static_cast<std::ptrdiff_t>(operand_count_ + result_count_), holders_.end()};
}

bool SavedTensors::reads_only_operands() const {
  return std::ranges::all_of(slots_, [&](const auto& slot) { return slot.second < operand_count_; });
}

void SavedTensors::restore(std::string_view op, const std::vector<Tensor>& given) const {
  std::vector<std::size_t> missing;
  for (const std::size_t position : positions_) {
    if (position >= operand_count_) {
      missing.push_back(position);
    } else if (view_of(holders_[position]).data == placeholder_address()) {
      fail(op, "the gradient reads operand {}, which was not saved", position);
    }
  }
  for (std::size_t i = operand_count_ + result_count_; i < holders_.size(); ++i) missing.push_back(i);
  if (given.size() != missing.size()) {
    fail(op, "the gradient needs {} saved tensors, but there are {}", missing.size(), given.size());
  }
  std::vector<Tensor> real = holders_;
  for (std::size_t i = 0; i < given.size(); ++i) {
    const View& wanted = view_of(holders_[missing[i]]);
    const View& found = view_of(op, given[i]);
    if (!are_laid_out_alike(wanted, found)) {
      fail(op, "a tensor was saved for the gradient as {} {} with strides {} on {}, but is now {} {} with {} on {}",
           wanted.dtype, wanted.shape, wanted.strides, wanted.device, found.dtype, found.shape, found.strides,
           found.device);
    }
    real[missing[i]] = given[i];
  }
  for (const auto& [entry, position] : slots_) {
    View view = view_of(entry->tensor);
    if (view) view.data = view_of(real[position]).data + (view.data - view_of(holders_[position]).data);
    entry->tensor = alias(real[position], view);
    entry->watch.reset();
  }
}

}  // namespace argand::python
