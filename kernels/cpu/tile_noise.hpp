#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

// The promise of Accuracy::checked, and a model of the rounding noise of Fourier tiles. All are multiples of the
// arithmetic type's epsilon. The factors lie above the worst errors of the seeded sweeps in tests/ops/, and grow with
// the depth of the product, up to that of the blocks in which it is summed.
namespace argand::kernels::cpu {

/// What a sum of this many terms may be off by, in units of its own sum of |x||w|.
inline double allowed_error(int64_t terms) { return std::max(32.0, std::sqrt(static_cast<double>(terms))); }

/// The largest error in a tile, in units of the root of the mean energy of its products. Errors of that kind add up at
/// random.
inline double random_noise(int64_t depth) { return 4.5 + 0.3 * std::sqrt(std::min(static_cast<double>(depth), 128.0)); }

/// The same in units of the largest result of the circular correlation. Where products add up in phase, as in a matched
/// filter or on a constant signal, so do their errors.
inline double coherent_noise(int64_t depth) { return 1 + std::min(static_cast<double>(depth), 128.0) / 96; }

/// The same where the terms of a product can be equal. Each addition then rounds in the same direction.
inline double equal_terms_noise(int64_t depth) { return 2 + std::min(static_cast<double>(depth), 128.0) / 2; }

}  // namespace argand::kernels::cpu
