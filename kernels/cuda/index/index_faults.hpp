#pragma once

#include <argand/core/device.hpp>
#include <argand/core/shape.hpp>

#include <cstdint>
#include <mutex>
#include <string_view>

namespace argand::kernels {
enum class MatrixFault : std::uint8_t;
}  // namespace argand::kernels

// A kernel cannot throw, and waiting for it would stall the queue. So it notes the first fault in the GPU's memory, and
// the next synchronisation throws. A fault is an index that is out of range, or a singular or indefinite matrix.
namespace argand::kernels::cuda {

struct FaultRecord {
  /// This identifies the operation and the kind of fault. It is 0 while there is no fault.
  int site;
  /// An index, and the size that it should be under.
  std::int64_t index;
  std::int64_t limit;
  /// The first launch that found a bad matrix, and its batch. The flat position of its first such matrix has its bits
  /// inverted, so that an atomic maximum finds it in a record that starts as zeros.
  int launch;
  unsigned long long inverted_position;
  Shape batch;
};

/// Lives around the launch of a kernel that may record a fault, and keeps other threads from reading the record
/// meanwhile.
class FaultWatch {
 public:
  /// `noun` is the operation's word for an index.
  FaultWatch(Device device, std::string_view op, std::string_view noun);
  FaultWatch(Device device, std::string_view op, MatrixFault fault);

  FaultRecord* record() const { return record_; }
  int site() const { return site_; }
  /// A positive number that tells this launch from others.
  int launch() const { return launch_; }

 private:
  std::unique_lock<std::mutex> lock_;
  FaultRecord* record_;
  int site_;
  int launch_ = 0;
};

/// Does the same around the launch of a graph with such kernels.
std::unique_lock<std::mutex> watch_replay(Device device);

/// Notes that what was computed from a fault on `source` may now be read on `target`.
void pass_on_faults(Device source, Device target);

/// Throws ValueError if a kernel has noted a fault: once in the thread that finds it, and once in each thread whose
/// kernels may have caused it.
void throw_recorded_fault(Device device);

}  // namespace argand::kernels::cuda
