#pragma once

#include <argand/core/device.hpp>

#include <cstdint>
#include <mutex>
#include <string_view>

// A kernel cannot throw, and waiting for it would stall the queue. So it notes the first index that is out of range
// in the GPU's memory, and the next synchronisation throws.
namespace argand::kernels::cuda {

struct IndexFault {
  /// This identifies the operation and its word for an index. It is 0 while there is no fault.
  int site;
  std::int64_t index;
  std::int64_t limit;
};

/// Lives around the launch of a kernel that follows indices, and keeps other threads from reading the record meanwhile.
class IndexWatch {
 public:
  IndexWatch(Device device, std::string_view op, std::string_view noun);

  IndexFault* record() const { return record_; }
  int site() const { return site_; }

 private:
  std::unique_lock<std::mutex> lock_;
  IndexFault* record_;
  int site_;
};

/// Does the same around the launch of a graph with such kernels.
std::unique_lock<std::mutex> watch_replay(Device device);

/// Notes that what was computed from a fault on `source` may now be read on `target`.
void pass_on_index_faults(Device source, Device target);

/// Throws ValueError if a kernel has noted a fault: once in the thread that finds it, and once in each thread whose
/// kernels may have caused it.
void throw_index_fault(Device device);

}  // namespace argand::kernels::cuda
