#pragma once

#include <argand/core/view.hpp>

#include <array>
#include <memory>
#include <optional>

// Collectives between the GPUs of several processes. nccl_absent.cpp stands in for it in a build without NCCL.
namespace argand::kernels::cuda::nccl {

using detail::View;

/// A number that tells a GPU from those of all machines, or nothing if NCCL is missing. It starts no context.
std::optional<int64_t> identity_of(Device device);

/// One process makes it, and passes it on to the others.
using Invitation = std::array<char, 128>;
Invitation invite(Device device);

/// One GPU of each process. Its collectives follow the work that the GPU has queued so far, and run in place and in
/// order on a stream of their own, beside later work. Their views are dense, and must be left alone until `join`.
class Clique {
 public:
  virtual ~Clique() = default;

  virtual void broadcast(const View& data, int root) = 0;
  /// Of f32, f64, i32 or i64.
  virtual void all_reduce(const View& data) = 0;
  /// Makes the GPU's later work wait for the collectives so far. The host does not wait.
  virtual void join() = 0;
  /// Waits for the collectives so far, and ends the clique.
  virtual void close() noexcept = 0;
};

/// Gives the seconds after which a collective that has not finished ends the process.
using Timeout = double (*)();

/// Waits for all the processes.
std::unique_ptr<Clique> connect(Device device, const Invitation& invitation, int rank, int size, Timeout timeout);

}  // namespace argand::kernels::cuda::nccl
