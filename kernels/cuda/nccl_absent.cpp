// A build without NCCL. Nothing but `identity_of` is reached, since callers ask that first.
#include <argand/core/check.hpp>
#include <argand/kernels/cuda/nccl.hpp>

namespace argand::kernels::cuda::nccl {
namespace {

[[noreturn]] void refuse(Device device) {
  detail::fail<DeviceError>(to_string(device), "this build of Argand has no NCCL");
}

}  // namespace

std::optional<int64_t> identity_of(Device /*device*/) { return std::nullopt; }
Invitation invite(Device device) { refuse(device); }

std::unique_ptr<Clique> connect(Device device, const Invitation& /*invitation*/, int /*rank*/, int /*size*/,
                                Timeout /*timeout*/) {
  refuse(device);
}

}  // namespace argand::kernels::cuda::nccl
