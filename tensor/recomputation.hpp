#pragma once

#include <argand/kernels/random.hpp>
#include <argand/tensor/node.hpp>

#include <map>
#include <mutex>
#include <set>

// Activation checkpointing. The first run of the function records its tape as usual, and at its end the nodes lose
// their saved tensors. The second run, during the backward pass, hands them the same tensors in the same order.
namespace argand::detail {

class Recomputation;
class Shards;

/// A saved tensor that is computed again when a gradient first asks for it.
struct RecomputedTensor {
  const SavedTensor& get();

  std::shared_ptr<Recomputation> source;
  SavedTensor saved{};
};

/// One call of `checkpoint`, with all that is needed to repeat it. Tensors that the function did not make are "older".
class Recomputation : public std::enable_shared_from_this<Recomputation> {
 public:
  /// The one whose function this thread is running, or null.
  static Recomputation* current();

  explicit Recomputation(std::function<void()> again) : again_(std::move(again)) {}
  void run_first(const std::function<void()>& function);
  /// Fills every RecomputedTensor that still lives, unless that has been done.
  void run_again();

  /// Whether the run in progress is the second.
  bool is_repeating() const { return run_ != &first_; }
  /// Null if the node must keep the tensor itself.
  std::shared_ptr<RecomputedTensor> save(const Tensor& tensor);
  void note_allocated(const std::shared_ptr<Storage>& storage);
  /// For memory that the function wraps with `from_blob`. It may be gone once the function returns.
  void note_borrowed(const Tensor& tensor);
  void note_read(const Tensor& tensor);
  /// Is called before the write.
  void note_write(const Tensor& target);
  /// In the second run, gives the problem the random stream that it had in the first, and returns true.
  bool repeat_draw(kernels::RandomProblem& problem);
  void note_draw(const kernels::RandomProblem& problem);

 private:
  class Scope;

  /// Memory that a run has allocated or borrowed.
  struct Made {
    /// It keeps the address from being used again.
    std::weak_ptr<Storage> storage;
    const std::byte* base = nullptr;
    /// A hash of the operation that filled it, and of that operation's inputs.
    std::size_t origin = 0;
  };

  /// A recorded operation or a saved tensor: what it is in words, and a hash of which tensors it has.
  struct Step {
    std::string description;
    std::size_t tensors = 0;
  };

  /// The part of an older storage that the first run read.
  struct Read {
    /// The first of the tensors, and the bytes that span them all.
    Tensor tensor;
    Extent extent;
    std::optional<WriteWatch> watch{};
  };

  /// What one run has done.
  struct Run {
    std::map<const Storage*, Made> allocated;
    /// Each write to an older tensor, such as a running mean, and the values that it replaced.
    std::vector<std::pair<Tensor, Tensor>> overwritten;
    std::set<const Storage*> written;
    std::size_t steps = 0;
    std::size_t saves = 0;
    std::size_t draws = 0;
  };

  /// Where one draw of random numbers stood in its generator.
  struct Draw {
    std::uint64_t seed, stream;
    const std::uint64_t *device_seed, *device_stream;
  };

  bool is_older(const Tensor& tensor) const;
  /// A hash that is the same in both runs if the tensor is the same older one, or was computed in the same way.
  std::size_t fingerprint(const Tensor& tensor) const;
  void note_primitive(Primitive& primitive, const Inputs& inputs, std::span<const Tensor> results);
  void note_step(Step step);
  void protect_reads();
  static void undo_writes(const std::vector<std::pair<Tensor, Tensor>>& overwritten);

  std::function<void()> again_;
  std::optional<DType> precision_;
  Shards* shards_ = nullptr;
  Run first_;
  /// The run in progress.
  Run* run_ = nullptr;
  /// The second run must repeat these.
  std::vector<Step> steps_;
  std::vector<std::weak_ptr<RecomputedTensor>> saved_;
  std::vector<Draw> draws_;
  std::map<const Storage*, Read> reads_;
  /// It is true during the first run too, so that the function can take a gradient inside itself.
  bool is_filled_ = true;
  std::mutex mutex_;
};

}  // namespace argand::detail
