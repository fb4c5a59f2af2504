#include <argand/kernels/copy.hpp>
#include <argand/tensor/autocast.hpp>
#include <argand/tensor/recomputation.hpp>
#include <argand/tensor/shards.hpp>

namespace argand::detail {
namespace {

constexpr std::string_view op = "checkpoint";

thread_local Recomputation* running = nullptr;

const Storage* storage_of(const Tensor& tensor) { return TensorImpl::of(tensor)->storage.get(); }

std::size_t mixed(std::size_t hash, std::size_t value) {
  const std::size_t product = (hash ^ value) * 0x9e3779b97f4a7c15;
  return (product ^ (product >> 32)) + 1;
}

[[noreturn]] void fail_to_repeat(std::string_view first, std::string_view second) {
  fail<GradientError>(op,
                      "the function must do the same when the backward pass calls it again, but the first call had {} "
                      "where the second has {}; capture variables by value, and change no mode before backward()",
                      first, second);
}

}  // namespace

/// While it lives, this thread reports to one run.
class Recomputation::Scope : Tracer {
 public:
  Scope(Recomputation& owner, Run& run) : owner_(owner), outer_(std::exchange(running, &owner)) { owner.run_ = &run; }
  ~Scope() override { running = outer_; }

 private:
  void note(const std::shared_ptr<Primitive>& primitive, const Inputs& inputs,
            std::span<const Tensor> results) override {
    owner_.note_primitive(*primitive, inputs, results);
  }

  Recomputation& owner_;
  Recomputation* outer_;
};

const SavedTensor& RecomputedTensor::get() {
  source->run_again();
  return saved;
}

Recomputation* Recomputation::current() { return running; }

void Recomputation::run_first(const std::function<void()>& function) {
  precision_ = autocast_precision();
  shards_ = ShardScope::current();
  {
    const Scope scope(*this, first_);
    function();
  }
  protect_reads();
  // What outlives the run, such as a cache that it filled, must be recognised in the second.
  std::erase_if(first_.allocated, [](const auto& entry) { return entry.second.storage.expired(); });
  is_filled_ = false;
  for (const std::weak_ptr<RecomputedTensor>& entry : saved_) {
    const std::shared_ptr<RecomputedTensor> later = entry.lock();
    if (!later) continue;
    later->saved.tensor = {};
    later->saved.watch.reset();
  }
}

/// The second run must find older tensors as the first did. Those that the function only reads are watched. Those that
/// it also writes are its buffers, which are restored instead.
void Recomputation::protect_reads() {
  for (const auto& [target, values] : first_.overwritten) {
    const auto found = reads_.find(storage_of(target));
    const View& view = view_of(target);
    if (found == reads_.end() || !view.is_dense(view.order())) continue;
    const Extent written(view);
    if (written.begin <= found->second.extent.begin && found->second.extent.end <= written.end) reads_.erase(found);
  }
  for (auto& [storage, read] : reads_) {
    const DType dtype = real_dtype(read.tensor.dtype());
    const int64_t count = (read.extent.end - read.extent.begin) / element_size(dtype);
    const View span = dense_view(read.extent.begin, dtype, read.tensor.device(), {count}, {0});
    if (first_.written.contains(storage)) {
      // The function writes only a part of what it reads, and later calls may write the rest.
      first_.overwritten.emplace_back(alias(read.tensor, span), converted(span, dtype));
    } else {
      read.watch.emplace(TensorImpl::of(read.tensor)->storage, span);
    }
  }
}

void Recomputation::run_again() {
  const std::lock_guard lock(mutex_);
  if (is_filled_) return;
  for (const auto& [storage, read] : reads_) {
    if (!read.watch || !read.watch->written()) continue;
    fail<GradientError>(op,
                        "a {} tensor of shape {} that the function reads has been overwritten; call backward() before "
                        "writing to it, or pass a clone()",
                        read.tensor.dtype(), read.tensor.shape());
  }
  const NoTrace no_trace;
  const EnableGrad enable_grad;
  const Autocast autocast(precision_.value_or(f32), {.enabled = precision_.has_value()});
  const ShardScope shards(shards_);
  // The function finds its buffers as it did the first time, and they end as they are now.
  Run second;
  try {
    {
      const Scope scope(*this, second);
      undo_writes(first_.overwritten);
      again_();
    }
    if (second.steps < steps_.size()) fail_to_repeat(steps_[second.steps].description, "ended");
    // Draws are matched by their order, so none may be left out, unless all are.
    if (second.draws > 0 && second.draws < draws_.size()) fail_to_repeat("more random numbers", "ended");
  } catch (...) {
    undo_writes(second.overwritten);
    throw;
  }
  undo_writes(second.overwritten);
  is_filled_ = true;
}

std::shared_ptr<RecomputedTensor> Recomputation::save(const Tensor& tensor) {
  note_read(tensor);
  note_step({fmt::format("a saved {} {} on {}", tensor.dtype(), tensor.shape(), tensor.device()), fingerprint(tensor)});
  const std::size_t index = run_->saves++;
  if (!is_repeating()) {
    auto later = std::make_shared<RecomputedTensor>(RecomputedTensor{shared_from_this()});
    later->saved.keep(tensor);
    saved_.push_back(later);
    return later;
  }
  if (const auto waiting = saved_[index].lock()) {
    const bool is_restored_later = run_->written.contains(storage_of(tensor));
    waiting->saved.keep(is_restored_later ? converted(view_of(tensor), tensor.dtype()) : tensor);
  }
  return nullptr;
}

void Recomputation::note_allocated(const std::shared_ptr<Storage>& storage) {
  run_->allocated.emplace(storage.get(), Made{storage, storage->data()});
}

void Recomputation::note_borrowed(const Tensor& tensor) {
  const View& view = view_of(tensor);
  const Extent extent(view);
  const std::string_view bytes(reinterpret_cast<const char*>(extent.begin),
                               view.device.is_cpu() ? extent.end - extent.begin : 0);
  run_->allocated.emplace(storage_of(tensor),
                          Made{TensorImpl::of(tensor)->storage, view.data, std::hash<std::string_view>()(bytes)});
}

void Recomputation::note_read(const Tensor& tensor) {
  if (is_repeating() || !tensor.defined() || tensor.numel() == 0 || !is_older(tensor)) return;
  const Extent extent(view_of(tensor));
  auto found = reads_.find(storage_of(tensor));
  if (found == reads_.end()) found = reads_.emplace(storage_of(tensor), Read{tensor.detach(), extent}).first;
  Extent& all = found->second.extent;
  all.begin = std::min(all.begin, extent.begin);
  all.end = std::max(all.end, extent.end);
}

void Recomputation::note_write(const Tensor& target) {
  if (!is_older(target)) return;
  run_->written.insert(storage_of(target));
  run_->overwritten.emplace_back(target.detach(), converted(view_of(target), target.dtype()));
}

bool Recomputation::repeat_draw(kernels::RandomProblem& problem) {
  if (!is_repeating()) return false;
  if (run_->draws == draws_.size()) fail_to_repeat("no more random numbers", "drawn some");
  const Draw& first = draws_[run_->draws++];
  problem.seed = first.seed;
  problem.stream = first.stream;
  problem.device_seed = first.device_seed;
  problem.device_stream = first.device_stream;
  return true;
}

void Recomputation::note_draw(const kernels::RandomProblem& problem) {
  if (!is_repeating()) draws_.push_back({problem.seed, problem.stream, problem.device_seed, problem.device_stream});
}

bool Recomputation::is_older(const Tensor& tensor) const { return !run_->allocated.contains(storage_of(tensor)); }

std::size_t Recomputation::fingerprint(const Tensor& tensor) const {
  if (!tensor.defined() || tensor.numel() == 0) return 0;
  const View& view = view_of(tensor);
  const Storage* const storage = storage_of(tensor);
  const std::map<const Storage*, Made>& allocated = is_older(tensor) ? first_.allocated : run_->allocated;
  auto hash = reinterpret_cast<std::uintptr_t>(view.data);
  if (const auto found = allocated.find(storage); found != allocated.end()) {
    // Writes are not traced, so of a tensor that has been written only their number is known.
    const int64_t writes = storage->version();
    hash = mixed(writes > 0 ? writes : found->second.origin, view.data - found->second.base);
  }
  for (int dim = 0; dim < view.rank(); ++dim) hash = mixed(mixed(hash, view.shape[dim]), view.strides[dim]);
  return hash;
}

void Recomputation::note_primitive(Primitive& primitive, const Inputs& inputs, std::span<const Tensor> results) {
  Step step{primitive.describe()};
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    note_read(inputs[i]);
    step.tensors = mixed(step.tensors, fingerprint(inputs[i]));
  }
  const std::size_t origin = mixed(step.tensors, std::hash<std::string>()(step.description));
  for (std::size_t i = 0; i < results.size(); ++i) {
    const bool is_view = inputs.size() > 0 && inputs[0].defined() && storage_of(inputs[0]) == storage_of(results[i]);
    if (!is_view) run_->allocated.at(storage_of(results[i])).origin = mixed(origin, i);
  }
  // An operation that is not recorded may be missing, as when the first call fills a cache. It counts only through the
  // fingerprints of its results.
  if (std::ranges::any_of(results, &Tensor::requires_grad)) note_step(std::move(step));
}

void Recomputation::note_step(Step step) {
  const std::size_t index = run_->steps++;
  if (!is_repeating()) return steps_.push_back(std::move(step));
  if (index == steps_.size()) fail_to_repeat("ended", step.description);
  if (steps_[index].description != step.description) fail_to_repeat(steps_[index].description, step.description);
  if (steps_[index].tensors != step.tensors) fail_to_repeat(step.description, "the same with other tensors");
}

void Recomputation::undo_writes(const std::vector<std::pair<Tensor, Tensor>>& overwritten) {
  for (const auto& [target, values] : overwritten | std::views::reverse) {
    kernels::copy(view_of(values), begin_write(op, target));
  }
}

void run_checkpointed(const std::function<void()>& function, std::function<void()> again) {
  // An outer checkpoint already repeats this function as part of its own.
  if (!is_grad_enabled() || running != nullptr) return function();
  std::make_shared<Recomputation>(std::move(again))->run_first(function);
}

}  // namespace argand::detail
