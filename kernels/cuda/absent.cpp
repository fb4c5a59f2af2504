// This is the back end of a build without CUDA, in which there is no GPU.
#include <argand/core/capture.hpp>
#include <argand/core/check.hpp>
#include <argand/core/gpu.hpp>
#include <argand/kernels/cuda/backend.hpp>
#include <argand/kernels/cuda/runtime/default_device.hpp>
#include <argand/kernels/cuda/runtime/graph.hpp>
#include <argand/kernels/index_faults.hpp>

namespace argand {
namespace {

[[noreturn]] void refuse(Device device) {
  detail::fail<DeviceError>(to_string(device),
                            "this build of Argand has no CUDA back end; use Device::cpu() or Device::best(), or build "
                            "it where the CUDA toolkit is installed");
}

}  // namespace

int detail::gpu_count() { return 0; }
detail::Allocator& detail::gpu_allocator(Device device) { refuse(device); }
MemoryStats detail::gpu_memory_stats(Device device) { refuse(device); }
void detail::reset_gpu_peak_memory(Device device) { refuse(device); }
void detail::empty_gpu_cache(Device device) { refuse(device); }
void detail::refuse_capture(std::string_view /*op*/, Device /*device*/, std::string_view /*what*/) {}
detail::Capture* detail::capture_on(Device /*device*/) { return nullptr; }

std::vector<Device> kernels::gpus_with_unread_faults(Device gpu) { refuse(gpu); }
void kernels::copy_fault_flag(const View& flag) { refuse(flag.device); }

namespace kernels::cuda {

const Backend& backend(Device device) { refuse(device); }
std::vector<std::string> libraries() { return {}; }
std::vector<std::string> model_names() { return {}; }
Stream ready_stream(Device device) { refuse(device); }
Stream enter_stream(Device device, Stream /*stream*/) { refuse(device); }
void leave_stream(Device /*device*/, Stream /*outer*/) noexcept {}
// NOLINTNEXTLINE(performance-unnecessary-value-param): the real one keeps it
void replace_allocator(Device device, argand::cuda::Allocator /*allocator*/) { refuse(device); }
void record_stream(Device device, void* /*block*/, Stream /*stream*/) { refuse(device); }
std::unique_ptr<CapturedGraph> begin_capture(Device device) { refuse(device); }
bool may_have_fault_elsewhere(Device device) { refuse(device); }
bool has_recorded_stream(Device device, void* /*block*/) { refuse(device); }
void replace_stream(Device device, Stream /*stream*/) { refuse(device); }
void set_default_device(Device device) { refuse(device); }
void synchronize(Device device) { refuse(device); }

void move_bytes(const std::byte* /*from*/, Device source, std::byte* /*to*/, Device target, int64_t /*bytes*/) {
  refuse(source.is_cpu() ? target : source);
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): the real one keeps it
std::shared_ptr<void> borrow(std::string_view /*op*/, const View& view, std::shared_ptr<void> /*owner*/) {
  refuse(view.device);
}

void refuse_gpu_memory(std::string_view /*op*/, const void* /*pointer*/) {}

}  // namespace kernels::cuda
}  // namespace argand
