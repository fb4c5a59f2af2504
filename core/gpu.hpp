#pragma once

#include <argand/core/memory.hpp>

// This folder needs these functions of the CUDA back end, which defines them.
namespace argand::detail {

class Allocator;

int gpu_count();

// These throw DeviceError if the GPU is missing.

/// During a capture, this allocator gives the memory of that graph.
Allocator& gpu_allocator(Device device);
MemoryStats gpu_memory_stats(Device device);
void reset_gpu_peak_memory(Device device);
void empty_gpu_cache(Device device);

}  // namespace argand::detail
