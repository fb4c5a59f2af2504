#pragma once

#include <argand/distributed/communicator.hpp>
#include <argand/distributed/result_tensors.hpp>
#include <argand/layers/module.hpp>

#include <functional>

namespace argand {

struct DistributedDataParallelOptions {
  Communicator communicator = Communicator::world();
  /// Gradients are sent whenever this many bytes of them are complete, while the backward pass goes on.
  int64_t bucket_bytes = int64_t{4} << 20;
  /// In training mode, every batch norm takes its statistics over the shards of all ranks.
  bool sync_batch_norm = false;
};

/// Trains a module on a batch of which each rank has a shard. A backward pass through its result is collective, and
/// gives every rank the same gradients: those of the mean of the ranks' losses, weighted by the sizes of their shards.
/// If each loss is a mean over its shard, that is the gradient of one process on the whole batch.
///
/// The module is its child "module", and shares its parameters with the one that was passed.
class DistributedDataParallel : public Module {
 public:
  using Options = DistributedDataParallelOptions;

  /// Collective. Gives every rank the parameters and buffers of rank 0, or throws a DistributedError that names the
  /// first in which the ranks' modules differ.
  template <std::derived_from<Module> M>
  explicit DistributedDataParallel(const M& module, const Options& options = {})
      : Module("DistributedDataParallel"), options_(options) {
    register_module("module", module);
    start();
  }

  /// The samples of the shard lie along its first dimension.
  Tensor forward(const Tensor& shard) const override;
  /// Runs a module with other inputs or results. `compute` applies it to a shard of this many samples, and returns the
  /// loss or the tensors from which the loss follows: one tensor, or a tuple, pair, range or plain struct of them.
  Tensor run(int64_t samples, const std::function<Tensor()>& compute) const;
  template <std::invocable Compute, class Result = std::remove_cvref_t<std::invoke_result_t<Compute&>>>
    requires(!std::same_as<Result, Tensor>)
  Result run(int64_t samples, Compute compute) const {
    std::optional<Result> result;
    run_and_mark(samples, [&] {
      std::vector<Tensor*> tensors;
      detail::find_tensors(result.emplace(compute()), tensors);
      return tensors;
    });
    return std::move(result).value();  // NOLINT(bugprone-unchecked-optional-access): the function above has run
  }

  const Communicator& communicator() const { return options_.communicator; }

 private:
  void start() const;
  /// Calls `compute`, and replaces each tensor that it points to by one whose backward pass is collective.
  void run_and_mark(int64_t samples, const std::function<std::vector<Tensor*>()>& compute) const;
  const Module& module() const;

  Options options_;
};

}  // namespace argand
