#pragma once

#include <argand/core/device.hpp>

struct CUstream_st;  // NOLINT(readability-identifier-naming): CUDA's name

// The streams and switches of the CUDA back end. A switch applies to all threads and GPUs, and is off by default.
namespace argand::cuda {

/// A CUDA stream. This is the same type as cudaStream_t.
using Stream = CUstream_st*;

/// Returns the stream on which the library queues all its work for a GPU. Inside a step that a Graph captures, that is
/// the captured stream.
Stream stream(Device device);
/// Queues later work on `stream`, behind the work queued so far. The stream must live until it is replaced, and no
/// other thread may use the device during the call. While it is being captured into a CUDA graph, operations are
/// recorded there.
void set_stream(Device device, Stream stream);

/// Controls whether f32 and cf32 convolutions and matrix products may use the tensor cores in TF32, which rounds their
/// operands to 11 significant bits.
bool tf32();
void set_tf32(bool allowed);

/// Controls whether the first convolution of each shape times its implementations, to choose the fastest.
/// `deterministic()` overrides it.
bool autotune();
void set_autotune(bool enabled);

}  // namespace argand::cuda
