#pragma once

#include <cstdint>
#include <limits>

// What the cost models of both back ends share.
namespace argand::kernels {

/// The cost of a problem that an implementation can solve, but for which it is known to be slow or has no price. It
/// runs such a problem only if it is forced to, or if no other can.
inline constexpr double unpriced = std::numeric_limits<double>::infinity();

/// Estimates multiply their counts as doubles, which do not overflow.
constexpr double to_double(std::int64_t count) { return static_cast<double>(count); }

}  // namespace argand::kernels
