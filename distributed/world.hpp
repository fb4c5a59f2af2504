#pragma once

#include <argand/distributed/communicator.hpp>
#include <argand/distributed/mpi.hpp>
#include <argand/kernels/cuda/vendor/nccl.hpp>
#include <argand/tensor/shards.hpp>

#include <string>
#include <vector>

namespace argand::detail {

/// The World is the job of several ranks that this process belongs to. It is never destroyed.
///
/// Before any data moves, the ranks *meet*: they hold a rendezvous, and compare what they are about to do. The end of
/// the process is such a meeting too, so a rank that leaves early gives the others an error, where MPI would leave them
/// waiting.
class World final : public Shards {
 public:
  /// Returns null unless a launcher has started several ranks.
  static World* launched();
  /// Returns null for one process.
  static World* of(const Communicator& communicator) { return communicator.world_; }

  int rank() const { return mpi_->rank; }
  int size() const { return mpi_->size; }
  int local_rank() const { return mpi_->local_rank; }

  /// Waits for all ranks, and returns the `value` of each. Throws on all unless they come for the same `op` with the
  /// same `arguments`.
  std::vector<int64_t> meet(std::string_view op, std::string_view arguments = {}, int64_t value = 0);
  /// Does the same before a Transfer on the device.
  std::vector<int64_t> meet_on(Device device, std::string_view op, std::string_view arguments, int64_t value = 0);

  /// Throws DeviceError on all ranks unless each names another GPU, and has it and NCCL.
  void require_own_gpus(std::string_view op, Device device);

  /// Tells the other ranks that the program ends on an error, and returns whether this one should print it. Of those
  /// with the same message, only the first should.
  bool announce_failure(std::string_view message) noexcept;

  int64_t total(std::string_view op, int64_t count) override;
  void add_up(std::string_view op, int64_t origin, const Tensor& sums) override;

  /// Larger messages are cut up, since MPI counts in 32 bits, and to bound the memory for widening. Tests lower it.
  int64_t piece_bytes = int64_t{64} << 20;

 private:
  friend class Transfer;
  struct Note;

  explicit World(std::unique_ptr<Mpi> mpi);

  int64_t calls() const override { return meetings_; }
  std::vector<Note> exchange(std::string_view call, int64_t value);
  void share_cores();
  void connect_gpus(std::string_view op, Device device);
  /// Waits until all ranks leave. Returns false if this process has left before, or is a forked one.
  bool leave() noexcept;
  static void end_mpi() noexcept;

  std::unique_ptr<Mpi> mpi_;
  int process_;
  std::unique_ptr<kernels::cuda::nccl::Clique> clique_;
  Device gpu_;
  int64_t meetings_ = 0;
  int open_transfers_ = 0;
  /// A transfer was cut short, so the ranks can no longer meet.
  bool broken_ = false;
  /// What that transfer may still write to.
  std::vector<Tensor> abandoned_;
  bool another_has_failed_ = false;
  bool has_left_ = false;
};

}  // namespace argand::detail
