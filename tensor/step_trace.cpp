#include <argand/kernels/cuda/runtime/graph.hpp>
#include <argand/tensor/autograd.hpp>
#include <argand/tensor/recomputation.hpp>
#include <argand/tensor/step_trace.hpp>

#include <mutex>

namespace argand::detail {
namespace {

thread_local StepTrace* current_trace = nullptr;
thread_local EagerRequests requests;

/// Its mutex also guards what each of them has made.
struct OpenTraces {
  std::mutex mutex;
  std::vector<const StepTrace*> all;
};

OpenTraces& open_list() {
  static auto* const traces = new OpenTraces;  // never destroyed: usable during exit
  return *traces;
}

/// This thread's work would run at once, on memory that the captured work has yet to write.
void refuse_tensor_of_other_thread(const TensorImpl& tensor) {
  const std::lock_guard lock(open_list().mutex);
  for (const StepTrace* trace : open_list().all) {
    if (trace == current_trace || !trace->has_made(tensor)) continue;
    fail<DeviceError>("cuda::Graph",
                      "only the calling thread's work is captured, but another thread uses a tensor of the step ({} "
                      "{}); queue the whole step from one thread",
                      tensor.view.dtype, tensor.view.shape);
  }
}

/// Another stream can reach only memory whose pointer was given out.
bool is_on_other_stream(const TensorImpl& tensor) {
  return tensor.storage->exposed() && !tensor.view.device.is_cpu() &&
         kernels::cuda::has_recorded_stream(tensor.view.device, tensor.storage->data());
}

}  // namespace

void TensorImpl::report_made(const std::shared_ptr<TensorImpl>& tensor) {
  if (current_trace != nullptr) current_trace->note_made(tensor);
}

void TensorImpl::report_use(const std::shared_ptr<TensorImpl>& tensor) {
  if (!tensor) return;
  if (!tensor->view.device.is_cpu()) refuse_tensor_of_other_thread(*tensor);
  if (current_trace != nullptr) current_trace->note_use(tensor);
}

void forbid_replay_of(std::string_view op, Device device) {
  if (Recomputation::current() != nullptr) {
    fail<GradientError>(op, "inside checkpoint it would run twice, on different data; pass its result as an argument");
  }
  if (StepTrace* const trace = StepTrace::current())
    return trace->forbid_replay(fmt::format("moves on through data with {}", op));
  refuse_capture(op, device, "moving on through the data");
}

void require_eager_step(std::string reason) {
  if (StepTrace* const trace = StepTrace::current()) trace->interrupt(reason);
  requests = {requests.count + 1, std::move(reason)};
}

const EagerRequests& eager_requests() { return requests; }

StepTrace::StepTrace(Capture& capture, std::function<void()> end_early)
    : capture_(capture), end_early_(std::move(end_early)) {
  const std::lock_guard lock(open_list().mutex);
  open_list().all.push_back(this);
  current_trace = this;
  ++TensorImpl::open_traces;
}

StepTrace* StepTrace::current() {
  return TensorImpl::open_traces.load(std::memory_order_relaxed) > 0 ? current_trace : nullptr;
}

void StepTrace::stop() {
  if (current_trace != this) return;
  const std::lock_guard lock(open_list().mutex);
  std::erase(open_list().all, this);
  current_trace = nullptr;
  --TensorImpl::open_traces;
}

void StepTrace::note_allocated(const std::shared_ptr<Storage>& storage) {
  made_storages_.emplace(storage.get(), storage);
}

void StepTrace::note_made(const std::shared_ptr<TensorImpl>& tensor) {
  std::unique_lock lock(open_list().mutex);
  made_tensors_.emplace(tensor.get(), tensor);
  lock.unlock();
  const Storage* const storage = tensor->storage.get();
  if (made_storages_.contains(storage) || storages_.contains(storage)) return;
  if (tensor->view.device.is_cpu()) return forbid_replay("wraps host memory with from_blob");
  note_storage(tensor->storage);
}

void StepTrace::note_use(const std::shared_ptr<TensorImpl>& tensor) {
  if (has_made(*tensor)) return;
  if (tensor->node && is_grad_enabled()) forbid_replay("uses a tensor whose history was recorded before it");
  if (tensors_.contains(tensor.get())) return;
  note_storage(tensor->storage);
  const std::shared_ptr<TensorImpl>& grad = TensorImpl::unreported(tensor->grad);
  OlderTensor older{tensor, tensor->storage.get(), {}, tensor->requires_grad, grad.get(), grad, tensor->grad_additions};
  if (tensor->view.device.is_cpu()) older.watch.emplace(tensor->storage, tensor->view);
  tensors_.emplace(tensor.get(), std::move(older));
}

void StepTrace::note_storage(const std::shared_ptr<Storage>& storage) {
  storages_.try_emplace(storage.get(), OlderStorage{storage, storage->version()});
}

void StepTrace::note_flag(const std::shared_ptr<bool>& flag) { flags_.try_emplace(flag.get(), Flag{flag, *flag}); }

bool StepTrace::note_list(const std::shared_ptr<const void>& owner, std::function<std::size_t()> length) {
  const std::size_t now = length();
  return lists_.try_emplace(owner.get(), List{owner, now, std::move(length)}).second;
}

void StepTrace::repeat(std::function<void()> change) {
  capture_.before_replay("cuda::Graph", [change = std::move(change), is_first = true]() mutable {
    if (!std::exchange(is_first, false)) change();
  });
}

void StepTrace::forbid_replay(std::string_view reason) {
  if (obstacle_.empty()) obstacle_ = fmt::format("the step {}", reason);
}

void StepTrace::interrupt(std::string_view reason) {
  forbid_replay(reason);
  end_early_();
}

void StepTrace::finish() {
  for (auto& [address, older] : storages_) {
    older.writes = older.storage->version() - older.first_version;
    older.exposed = older.storage->exposed();
    older.frozen = older.storage->frozen();
  }
  for (auto& [address, older] : tensors_) {
    if (const auto tensor = older.tensor.lock()) finish(older, *tensor);
  }
  for (const auto& [address, made] : made_tensors_) {
    const auto tensor = made.lock();
    if (!tensor) continue;
    forbid_replay(
        fmt::format("keeps a new tensor ({} {}) beyond its end; return it, or write it with copy_ into one "
                    "that exists",
                    tensor->view.dtype, tensor->view.shape));
  }
  made_tensors_.clear();
  made_storages_.clear();
  std::erase_if(flags_, [](const auto& entry) { return entry.second.flag.expired(); });
  std::erase_if(lists_, [](const auto& entry) { return entry.second.owner.expired(); });
  for (auto& [address, flag] : flags_) flag.last = *address;
}

void StepTrace::finish(OlderTensor& older, const TensorImpl& tensor) {
  const std::shared_ptr<TensorImpl>& grad = TensorImpl::unreported(tensor.grad);
  older.requires_grad = tensor.requires_grad;
  older.reads_grad = tensors_.contains(older.first_grad);
  older.replaces_grad = grad.get() != older.first_grad;
  older.additions = tensor.grad_additions - older.first_additions;
  if (tensor.grad_origin >= older.first_additions && older.additions > 0) {
    older.additions_since_origin = tensor.grad_additions - tensor.grad_origin;
  }
  if (!older.replaces_grad) return;
  if (older.reads_grad) forbid_replay("adds to gradients from before it, or changes them; call zero_grad() in it");
  if (grad.use_count() == 1) made_tensors_.erase(grad.get());
  if (grad && made_storages_.contains(grad->storage.get())) older.grad_holders = grad->storage.use_count();
  older.grad = tensor.grad;
}

void StepTrace::discard() {
  for (; !undos_.empty(); undos_.pop_back()) undos_.back()();
  for (const auto& [address, older] : tensors_) {
    const auto tensor = older.tensor.lock();
    if (tensor && TensorImpl::unreported(tensor->grad).get() != older.first_grad) tensor->grad = {};
  }
}

std::string StepTrace::obstacle() const {
  if (!obstacle_.empty()) return obstacle_;
  for (const auto& [address, older] : tensors_) {
    const auto tensor = older.tensor.lock();
    if (!tensor || tensor->storage.get() != older.storage) {
      return "a tensor that the step uses was dropped, moved or replaced; update it with copy_, or make it an argument";
    }
    if (older.watch && older.watch->written()) return "a tensor on the CPU that the step uses has changed";
    if (older.grad_holders > 0 && is_on_other_stream(*TensorImpl::unreported(older.grad))) {
      return "a gradient that each replay overwrites was given to record_stream";
    }
  }
  for (const auto& [address, older] : storages_) {
    if (older.storage->exposed() != older.exposed) return "a tensor that the step uses has given out its pointer";
  }
  for (const auto& [address, list] : lists_) {
    const auto owner = list.owner.lock();
    if (!owner) return "a module that the step uses was dropped or replaced";
    if (list.length() != list.first_length) return "a module that the step uses has a new member";
  }
  return {};
}

bool StepTrace::fits(const OlderTensor& older) {
  const auto tensor = older.tensor.lock();
  if (!tensor || tensor->requires_grad != older.required_grad) return false;
  const TensorImpl* const grad = TensorImpl::unreported(tensor->grad).get();
  if (older.reads_grad ? grad != older.first_grad : (grad == nullptr) != (older.first_grad == nullptr)) return false;
  if (older.grad_holders == 0) return true;
  // An eager step leaves the last gradient as it is for whoever still holds it.
  const std::shared_ptr<TensorImpl>& kept = TensorImpl::unreported(older.grad);
  return kept.use_count() == (grad == kept.get() ? 2 : 1) && kept->storage.use_count() <= older.grad_holders;
}

bool StepTrace::fits() const {
  const auto flag_fits = [](const auto& entry) {
    const auto flag = entry.second.flag.lock();
    return flag && *flag == entry.second.first;
  };
  const auto storage_fits = [](const auto& entry) { return entry.first->frozen() == entry.second.frozen; };
  return std::ranges::all_of(flags_, flag_fits) && std::ranges::all_of(storages_, storage_fits) &&
         std::ranges::all_of(tensors_, [](const auto& entry) { return fits(entry.second); });
}

bool StepTrace::writes(const Storage& storage) const {
  const auto found = storages_.find(&storage);
  return found != storages_.end() && found->second.writes > 0;
}

void StepTrace::repeat_writes() {
  for (const auto& [address, older] : storages_) {
    for (int64_t write = 0; write < older.writes; ++write) older.storage->note_write();
  }
  for (const auto& [address, older] : tensors_) {
    if (older.grad_holders > 0) TensorImpl::unreported(older.grad)->storage->note_write();
  }
}

void StepTrace::repeat_gradients_and_flags() {
  for (const auto& [address, older] : tensors_) {
    const auto tensor = older.tensor.lock();
    if (!tensor) continue;
    // Other threads may share a model that is only read.
    if (older.requires_grad != older.required_grad) tensor->requires_grad = older.requires_grad;
    if (older.replaces_grad) tensor->grad = older.grad;
    if (older.additions > 0) tensor->grad_additions += older.additions;
    if (older.additions_since_origin) tensor->grad_origin = tensor->grad_additions - *older.additions_since_origin;
  }
  for (const auto& [address, entry] : flags_) {
    if (const auto flag = entry.flag.lock(); flag && entry.last != entry.first) *flag = entry.last;
  }
}

}  // namespace argand::detail
