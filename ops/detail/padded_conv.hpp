#pragma once

#include <argand/kernels/conv.hpp>
#include <argand/ops/pad.hpp>

namespace argand::detail {

/// Solves a convolution problem whose input is continued by `mode` instead of zeros, for `after` positions at the far
/// end of each axis. It pads one small tile at a time, so the workspace stays bounded, and it rounds once.
void padded_conv(const kernels::ConvProblem& problem, PadMode mode, const std::array<int64_t, 3>& after);

}  // namespace argand::detail
