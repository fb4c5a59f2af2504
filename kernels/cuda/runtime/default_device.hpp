#pragma once

#include <argand/core/device.hpp>

namespace argand::kernels::cuda {

/// Makes a GPU current for this thread, and for those that have yet to use one. They would otherwise return to GPU 0
/// after each call, and so start a context there, which costs that GPU hundreds of megabytes for every process.
void set_default_device(Device device);

}  // namespace argand::kernels::cuda
