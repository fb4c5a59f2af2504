#pragma once

#include <argand/core/view.hpp>

#include <memory>
#include <span>
#include <string_view>

namespace argand::detail {

/// This is the part of MPI that the library uses. Views are dense and on the host, and count less than 2^31 bytes.
/// Failures throw DistributedError. Each of the three groups of calls has an order of its own, which all ranks keep to.
class Mpi {
 public:
  /// Opens the library, and starts it unless the program has.
  static std::unique_ptr<Mpi> start();
  virtual ~Mpi() = default;

  int rank = 0;
  int size = 1;
  int local_rank = 0;
  int local_size = 1;
  /// Whether the library started MPI. Otherwise the program did, and will end it.
  bool started_here = false;

  /// Throws unless the thread level that MPI has granted lets this thread call it.
  virtual void require_allowed_thread(std::string_view caller) const = 0;

  virtual void all_gather(std::span<const std::byte> own, std::span<std::byte> all) = 0;
  virtual void broadcast(const View& data, int root) = 0;
  /// Sums f32, f64, i32 or i64.
  virtual void all_reduce(const View& data) = 0;

  virtual void all_gather_on_machine(std::span<const std::byte> own, std::span<std::byte> all) = 0;

  virtual void start_all_reduce(const View& data) = 0;
  /// Lets those that were started make progress, which MPI does only inside its calls.
  virtual void advance() = 0;
  virtual void wait() = 0;

  /// The function runs at the start of MPI_Finalize, whoever calls that, while MPI still works.
  virtual void at_finalize(void (*function)()) = 0;
  virtual void finalize() = 0;
  /// Ends all ranks with an error.
  virtual void abort() = 0;
};

}  // namespace argand::detail
