#pragma once

#include <argand/distributed/communicator.hpp>
#include <argand/tensor/backward_observer.hpp>

#include <string>

namespace argand::detail {

using NamedTensors = std::vector<std::pair<std::string, Tensor>>;

/// One call of a DistributedDataParallel.
struct ShardedCall {
  World& world;
  NamedTensors parameters;
  int64_t samples;
  int64_t bucket_bytes;
};

/// Marks one result of a call. A backward pass through any of them sums the gradients of the call's parameters over the
/// ranks.
struct ShardedResult final : BackwardMark {
  explicit ShardedResult(std::shared_ptr<const ShardedCall> source) : call(std::move(source)) {}

  std::unique_ptr<BackwardObserver> observe(std::span<const BackwardMark* const> marks) const override;

  std::shared_ptr<const ShardedCall> call;
};

/// What the ranks' copies of a tensor must have in common.
std::string described(const Tensor& tensor);

}  // namespace argand::detail
