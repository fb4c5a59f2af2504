#pragma once

#include <argand/kernels/conv.hpp>

#include <atomic>

namespace argand::kernels::cuda {

/// What one piece of a convolution or of a batch of transforms may take for its staging. The vendor libraries may need
/// as much again, and the allocator rounds up. Tests lower it, to cut small problems into pieces.
inline std::atomic<int64_t> piece_bytes = conv_workspace_limit / 8 * 3;

/// The most elements that a kernel with 32-bit indices may be given. The sum of two such numbers still fits.
inline constexpr int64_t index_limit = (int64_t{1} << 30) - 1;
/// Larger operands are cut into pieces or get 64-bit indices. Tests lower this, to send small ones those ways.
inline std::atomic<int64_t> most_index = index_limit;

}  // namespace argand::kernels::cuda
