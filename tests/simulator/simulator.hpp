#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

// A strict stand-in for two GPUs, which executes the PTX in the library's own objects on the host.
namespace argand::simulator {

// For tests.

/// What has been asked of all devices since the process began. A captured call counts when it is recorded, and not
/// again when its graph is launched.
struct Counts {
  std::int64_t launches = 0;
  /// Calls of cuBLAS, cuDNN and cuFFT that compute.
  std::int64_t vendor_calls = 0;
  std::int64_t uploads = 0;
  std::int64_t downloads = 0;
  /// Within one device, or between two.
  std::int64_t device_copies = 0;
  /// Calls that make the host wait, whether by name or as a side effect.
  std::int64_t synchronizations = 0;
  /// Of device memory and of pinned host memory.
  std::int64_t allocations = 0;
  std::int64_t graph_launches = 0;

  friend bool operator==(const Counts&, const Counts&) = default;
};

Counts counts();

/// What all devices have executed since the process began.
struct Work {
  /// An instruction counts once for each warp, and again for each path that its lanes take to it.
  std::int64_t instructions = 0;
  /// Of global memory, by kernels, and only within `work_of`. An atomic operation both reads and writes.
  std::int64_t bytes_read = 0;
  std::int64_t bytes_written = 0;
  /// The aligned pieces of 32 bytes that those accesses touch, counted anew for each instruction of a warp.
  std::int64_t sectors_read = 0;
  std::int64_t sectors_written = 0;
  /// The bytes that those accesses ask for. Lanes may share bytes, so an instruction counts for no more than its
  /// sectors.
  std::int64_t sector_bytes_used = 0;
  /// The sizes of the operands and results of vendor calls.
  std::int64_t vendor_bytes = 0;
  /// Of uploads, downloads and device copies.
  std::int64_t copied_bytes = 0;
  /// Of real floating-point numbers, by kernels and vendor calls. A fused multiply-add is one of each. A vendor call
  /// counts as its textbook algorithm: a direct sum, or a radix-2 FFT.
  std::int64_t multiplications = 0;
  std::int64_t additions = 0;
};

/// Runs all deferred work first.
Work finished_work();
/// What `action` queues, once that has run.
Work work_of(const std::function<void()>& action);

/// While it lives, work is counted without being done, so its results are garbage. Vendor calls compute nothing, and
/// each launch runs at most `blocks` of its blocks, chosen at random, whose counts are scaled up to the grid.
class Planning {
 public:
  explicit Planning(int blocks);
  Planning(const Planning&) = delete;
  Planning& operator=(const Planning&) = delete;
  ~Planning();
};

/// The rules that were broken since the last call. A test that leaves any behind fails.
std::vector<std::string> take_faults();

struct Hardware {
  /// For each device.
  std::int64_t memory_bytes = std::int64_t{16} << 30;
  /// The major number of the compute capability, which also chooses the PTX. ARGAND_SIMULATOR_GENERATION sets it.
  int generation = 9;
  /// What cudaGetDeviceCount returns.
  cudaError_t driver_status = cudaSuccess;
};

Hardware& hardware();

// For the stand-ins of the vendor libraries.

void report(std::string fault);
/// The device that a stream belongs to, or -1 if there is no such stream.
int device_of(cudaStream_t stream);
/// Whether all the bytes lie in one live allocation on the device. Within deferred work, that is judged in stream
/// order.
bool is_device_memory(const void* first, std::size_t bytes, int device);
/// For a call that stalls the host but does not promise to wait for any work.
void count_synchronization();
void count_vendor_call();
bool is_captured(cudaStream_t stream);
/// Defers `work`, which may touch device memory, until the stream is waited for. A captured stream records it, to run
/// at each launch of the graph.
cudaError_t enqueue(cudaStream_t stream, std::function<void()> work);

}  // namespace argand::simulator
