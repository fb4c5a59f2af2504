#pragma once

#include <cstdint>

namespace argand::kernels {

/// The most terms that one running sum may take. Longer sums are cut into blocks, whose totals are added in turn
/// (blocked summation). Equal terms all round alike, so m additions in a row may be off by 3m/16 ε of their sum: here
/// 27 ε, of the 32 that Accuracy::checked promises.
inline constexpr int64_t most_additions = 144;

}  // namespace argand::kernels
