#include <argand/cli/commands.hpp>
#include <argand/cli/console.hpp>
#include <argand/core/device.hpp>
#include <argand/kernels/runtime.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace argand::cli {

void print_info() {
  const RuntimeInfo info = runtime_info();
  std::vector<std::string> devices;
  for (const Device device : Device::available()) devices.push_back(to_string(device));
  say("Argand {}\nback ends:   {}\nSIMD target: {}\nthreads:     {}\ndevices:     {}\n", info.version,
      fmt::join(info.backends, ", "), info.simd_target, num_threads(), fmt::join(devices, ", "));
  for (std::size_t i = 0; i < info.gpus.size(); ++i) say("{:13}{}\n", devices[i + 1] + ":", info.gpus[i]);
}

}  // namespace argand::cli
