#include <argand/core/check.hpp>
#include <argand/core/gpu.hpp>
#include <argand/kernels/cuda/runtime/context.hpp>
#include <argand/kernels/cuda/runtime/default_device.hpp>

namespace argand::kernels::cuda {
namespace {

using detail::fail;

const char* remedy_for(cudaError_t status) {
  switch (status) {
    case cudaErrorInsufficientDriver:
    case cudaErrorStubLibrary:
    case cudaErrorSystemDriverMismatch:
      return "install an NVIDIA driver that is as new as this CUDA, or use Device::cpu() or Device::best()";
    case cudaErrorNoDevice: return "check CUDA_VISIBLE_DEVICES, or use Device::cpu() or Device::best()";
    case cudaErrorNoKernelImageForDevice:
    case cudaErrorUnsupportedPtxVersion: return "build Argand with this card in CMAKE_CUDA_ARCHITECTURES";
    case cudaErrorMemoryAllocation: return "use a smaller batch or dtype, or call empty_cache()";
    case cudaErrorInvalidResourceHandle: return "a stream given to cuda::set_stream() must live until it is replaced";
    case cudaErrorStreamCaptureUnsupported:
    case cudaErrorStreamCaptureImplicit:
    case cudaErrorStreamCaptureInvalidated:
    case cudaErrorStreamCaptureUnjoined:
      return "during a stream capture, CUDA allows no waits and no allocations, and each stream that joins the capture "
             "must be waited for; do these before or after it";
    case cudaErrorIllegalAddress:
    case cudaErrorMisalignedAddress:
    case cudaErrorLaunchFailure:
      return "CUDA cannot recover from this within the process; check the memory given to from_blob(), and run under "
             "compute-sanitizer";
    default: return "check the card with nvidia-smi, and set ARGAND_VERBOSE=1 to find the operation";
  }
}

/// CUDA is asked only once, since the answer cannot change within a process.
struct DeviceQuery {
  DeviceQuery() : status(cudaGetDeviceCount(&count)) {
    if (status == cudaSuccess) return;
    count = 0;
    cudaGetLastError();
  }

  int count = 0;
  cudaError_t status;
};

const DeviceQuery& device_query() {
  static const DeviceQuery query;
  return query;
}

/// The GPU that new threads start on.
std::atomic<int> default_gpu = 0;

struct Context {
  explicit Context(Device device) {
    check(cudaDeviceGetAttribute(&generation, cudaDevAttrComputeCapabilityMajor, device.index()),
          "cudaDeviceGetAttribute", device);
  }

  int generation = 0;
};

}  // namespace

void check(cudaError_t status, const char* call, Device device) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // or the user's next check would find it again
  const std::string rule = fmt::format("{} failed with {} ({}); {}", call, cudaGetErrorName(status),
                                       cudaGetErrorString(status), remedy_for(status));
  if (status == cudaErrorMemoryAllocation) fail<MemoryError>(to_string(device), "{}", rule);
  fail<DeviceError>(to_string(device), "{}", rule);
}

int checked_gpu_count(Device device) {
  const auto [count, status] = device_query();
  if (device.index() < count) return count;
  if (status != cudaSuccess) {
    fail<DeviceError>(to_string(device), "there is no usable GPU ({}); {}", cudaGetErrorString(status),
                      remedy_for(status));
  }
  fail<DeviceError>(to_string(device), "the number of GPUs is {}; use one of Device::available(), or Device::best()",
                    count);
}

int generation_of(Device device) { return per_device<Context>(device).generation; }

std::vector<std::string> model_names() {
  std::vector<std::string> names;
  for (int index = 0; index < device_query().count; ++index) {
    cudaDeviceProp properties{};
    check(cudaGetDeviceProperties(&properties, index), "cudaGetDeviceProperties", Device::cuda(index));
    names.emplace_back(properties.name);
  }
  return names;
}

void set_default_device(Device device) {
  checked_gpu_count(device);
  check(cudaSetDevice(device.index()), "cudaSetDevice", device);
  default_gpu = device.index();
}

CurrentDevice::CurrentDevice(Device device) {
  check(cudaGetDevice(&outer_), "cudaGetDevice", device);
  // The runtime binds a thread to a context lazily, which cuBLAS and cuDNN do not wait for.
  thread_local bool bound = false;
  if (!bound && outer_ == 0) outer_ = default_gpu;
  changed_ = outer_ != device.index();
  if (changed_ || !bound) check(cudaSetDevice(device.index()), "cudaSetDevice", device);
  bound = true;
}

CurrentDevice::~CurrentDevice() {
  if (changed_ && cudaSetDevice(outer_) != cudaSuccess) cudaGetLastError();
}

RelaxedCaptureMode::RelaxedCaptureMode(Device device) {
  check(cudaThreadExchangeStreamCaptureMode(&other_mode_), "cudaThreadExchangeStreamCaptureMode", device);
}

RelaxedCaptureMode::~RelaxedCaptureMode() {
  if (cudaThreadExchangeStreamCaptureMode(&other_mode_) != cudaSuccess) cudaGetLastError();
}

Event::Event(Device device, bool timed) : device_(device) {
  const CurrentDevice current(device);
  check(cudaEventCreateWithFlags(&event_, timed ? cudaEventDefault : cudaEventDisableTiming),
        "cudaEventCreateWithFlags", device);
}

Event::~Event() {
  if (cudaEventDestroy(event_) != cudaSuccess) cudaGetLastError();
}

void Event::record(Stream stream) const {
  const CurrentDevice current(device_);
  check(cudaEventRecord(event_, stream), "cudaEventRecord", device_);
}

void Event::make_stream_wait(Device device, Stream stream) const {
  const CurrentDevice current(device);
  check(cudaStreamWaitEvent(stream, event_, cudaEventWaitDefault), "cudaStreamWaitEvent", device);
}

bool Event::has_passed() const {
  const cudaError_t status = cudaEventQuery(event_);
  if (status == cudaErrorNotReady) {
    cudaGetLastError();
    return false;
  }
  check(status, "cudaEventQuery", device_);
  return true;
}

void Event::wait() const {
  if (!has_passed()) check(cudaEventSynchronize(event_), "cudaEventSynchronize", device_);
}

float Event::milliseconds_since(const Event& start) const {
  wait();
  float elapsed = 0;
  check(cudaEventElapsedTime(&elapsed, start.event_, event_), "cudaEventElapsedTime", device_);
  return elapsed;
}

}  // namespace argand::kernels::cuda

int argand::detail::gpu_count() { return kernels::cuda::device_query().count; }
