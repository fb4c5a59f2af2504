#pragma once

#include <argand/core/capture.hpp>
#include <argand/tensor/impl.hpp>

#include <map>
#include <optional>
#include <string>
#include <vector>

namespace argand::detail {

/// What a step has read and changed on the host while it was captured. A replay runs no host code, so it is right only
/// if it would have read the same, and the changes must be repeated for it.
///
/// `TensorImpl` reports each tensor that the thread makes or looks at. Those that it did not make are called older.
class StepTrace {
 public:
  /// Follows this thread until `stop`. Up to then, `end_early` can end the capture and launch what it has recorded.
  StepTrace(Capture& capture, std::function<void()> end_early);
  StepTrace(const StepTrace&) = delete;
  StepTrace& operator=(const StepTrace&) = delete;
  ~StepTrace() { stop(); }

  /// The one that follows this thread, or null.
  static StepTrace* current();

  void note_allocated(const std::shared_ptr<Storage>& storage);
  void note_made(const std::shared_ptr<TensorImpl>& tensor);
  bool has_made(const TensorImpl& tensor) const { return made_tensors_.contains(&tensor); }
  void note_use(const std::shared_ptr<TensorImpl>& tensor);
  /// For a switch such as a module's mode, before it is read or written.
  void note_flag(const std::shared_ptr<bool>& flag);
  /// For a list that can only grow, such as a module's members. `length` is called only while the owner lives. False if
  /// it has been noted before.
  bool note_list(const std::shared_ptr<const void>& owner, std::function<std::size_t()> length);
  /// For new state that the recorded work must fill. `undo` is called if that work never runs.
  void undo_if_discarded(std::function<void()> undo) { undos_.push_back(std::move(undo)); }
  /// For a change that the step has just made. `change` takes its turn among the actions of each later replay.
  void repeat(std::function<void()> change);
  /// The first reason is kept. It completes "the step ...".
  void forbid_replay(std::string_view reason);

  /// Lets the rest of the step run eagerly. The step will not be replayed.
  void interrupt(std::string_view reason);

  void stop();
  /// After `stop`, and once the step's own results are dropped.
  void finish();
  /// For a capture whose work will never run.
  void discard();

  /// Why no replay can be right any more; empty while one can.
  std::string obstacle() const;
  /// Whether the host's state is as the step found it.
  bool fits() const;
  bool writes(const Storage& storage) const;

  void repeat_writes();
  void repeat_gradients_and_flags();

 private:
  struct OlderStorage {
    std::shared_ptr<Storage> storage;
    int64_t first_version;
    int64_t writes = 0;
    bool exposed = false;
    bool frozen = false;
  };

  struct OlderTensor {
    std::weak_ptr<TensorImpl> tensor;
    const Storage* storage;
    /// Only on the host, whose values the graph holds as constants.
    std::optional<WriteWatch> watch;
    // As the step found it.
    bool required_grad;
    const TensorImpl* first_grad;
    std::weak_ptr<TensorImpl> first_grad_address;
    int64_t first_additions;
    // As the step left it.
    bool requires_grad = false;
    bool reads_grad = false;
    bool replaces_grad = false;
    Tensor grad{};
    /// The holders of that gradient's storage, if each replay overwrites it.
    long grad_holders = 0;
    int64_t additions = 0;
    /// Those since the gradient was undefined, if it was within the step.
    std::optional<int64_t> additions_since_origin{};
  };

  struct Flag {
    std::weak_ptr<bool> flag;
    bool first;
    bool last = false;
  };

  struct List {
    std::weak_ptr<const void> owner;
    std::size_t first_length;
    std::function<std::size_t()> length;
  };

  void note_storage(const std::shared_ptr<Storage>& storage);
  void finish(OlderTensor& older, const TensorImpl& tensor);
  static bool fits(const OlderTensor& older);

  Capture& capture_;
  std::function<void()> end_early_;
  // A weak pointer keeps an address from being used again.
  std::map<const TensorImpl*, std::weak_ptr<TensorImpl>> made_tensors_;
  std::map<const Storage*, std::weak_ptr<Storage>> made_storages_;
  std::map<const TensorImpl*, OlderTensor> tensors_;
  std::map<const Storage*, OlderStorage> storages_;
  std::map<const bool*, Flag> flags_;
  std::map<const void*, List> lists_;
  std::vector<std::function<void()>> undos_;
  std::string obstacle_;
};

/// For an operation that moves on through data by a position on the host, which no replay can do. It keeps a Graph's
/// step eager, and throws DeviceError in a capture that another library began.
void forbid_replay_of(std::string_view op, Device device);

/// Says that this thread's step needs the host in a way that even a single capture cannot serve, for example to read a
/// tensor. A Graph then starts its warm-up again, or ends the capture that it has begun. `reason` completes "the step
/// ...".
void require_eager_step(std::string reason);

/// The calls of `require_eager_step` on this thread.
struct EagerRequests {
  int64_t count = 0;
  std::string last_reason;
};
const EagerRequests& eager_requests();

}  // namespace argand::detail
