#pragma once

#include <argand/core/error.hpp>
#include <argand/tensor/tensor.hpp>

#include <cstdint>

namespace argand {

namespace detail {
class World;
}

/// The ranks cannot be reached, disagree, or one of them has failed.
struct DistributedError : Error {
  using Error::Error;
};

enum class ReduceOp : std::uint8_t { sum, mean };

/// A Communicator runs collective operations among the processes of a job, which are called ranks. Tensors travel by
/// MPI on the CPU and by NCCL on GPUs.
///
/// Every rank must make the same collective calls in the same order, from one thread at a time. That is checked: ranks
/// that differ in the call, the dtype or the shape all get a DistributedError. The host waits for the other ranks'
/// hosts, but never for a GPU.
class Communicator {
 public:
  /// Makes a communicator whose only rank is this process.
  Communicator() = default;
  /// Returns the communicator of all the processes that `mpirun` or `srun` started. Without a launcher it holds only
  /// this process, and MPI is not loaded. The first call is collective, and divides each machine's cores among its
  /// ranks.
  static Communicator world();
  /// A process that waits longer than this for other ranks prints an error and exits, which ends the job. It overrides
  /// ARGAND_RANK_TIMEOUT and the default of 30 minutes, and may be infinite. Before `world()`, it covers the start too.
  static void set_timeout(double seconds);

  int rank() const;
  int size() const;
  /// Returns this process's index among the ranks on its machine.
  int local_rank() const;

  /// Returns this rank's rows of a batch [N, ...] that all ranks have, as a view. The first N % size() ranks get one
  /// row more than the others, which may get none.
  Tensor shard(const Tensor& batch) const;

  // The remaining functions are collective.

  /// Returns the GPU of this local rank, and makes it the process's current one. Throws DeviceError on all ranks unless
  /// each has a GPU of its own, and NCCL.
  Device gpu() const;
  /// Returns `gpu()` if there is one, and otherwise the CPU.
  Device best_device() const;

  /// Waits until every rank has called it.
  void barrier() const;

  // These two write in place, so a tensor that requires a gradient needs a NoGrad scope.

  /// Gives every rank the elements that `root` has.
  void broadcast(const Tensor& tensor, int root = 0) const;
  /// Gives every rank the sum or the mean over all ranks. 16-bit numbers are added in 32 bits and rounded once.
  void all_reduce(const Tensor& tensor, ReduceOp op = ReduceOp::sum) const;

  /// Concatenates every rank's [n, ...] in the order of the ranks; n may differ between them. The gradient is
  /// collective too, and gives each shard the sum of what all ranks have for its rows.
  Tensor all_gather(const Tensor& shard) const;

 private:
  friend class detail::World;

  /// Null for one process.
  detail::World* world_ = nullptr;
};

}  // namespace argand
