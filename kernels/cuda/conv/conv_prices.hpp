#pragma once

#include <cstdint>

// The prices from which a GPU chooses a convolution's implementation, in seconds for each unit of work. They are
// estimates from the data sheet of an H100, and none has been measured. `./dev fit-prices --device cuda` fits the table
// at the end to measured times, and can rewrite it. A flop is a real multiplication or addition.
namespace argand::kernels::cuda {

/// A product takes as long as if the sides of its result were rounded up to these, without and with the tensor cores.
inline constexpr std::int64_t product_side = 32;
inline constexpr std::int64_t tensor_product_side = 64;

/// A term of the small kernel loads both its factors, so it counts as three times its 8 flops.
inline constexpr double small_term_flops = 24;

/// The work for a Fourier tile's element beside its butterflies, and for a tile's check beside its windows.
inline constexpr double tile_element_flops = 40;
inline constexpr double tile_check_flops = 20'000;

struct ConvPrices {
  /// A kernel or a vendor call, however small.
  double launch;
  /// A byte that is read or written.
  double byte;
  /// A flop in the vendors' products. In 64 bits, the card's own ratio multiplies the first.
  double f32_flop;
  double tf32_flop;
  double f16_flop;
  /// A flop in our kernels, which spend most of their instructions on addresses.
  double own_flop;
};

/// Only the benchmark's worker changes it, while no kernel is being planned.
inline constinit ConvPrices conv_prices = {
    .launch = 3e-6,
    .byte = 3.846e-13,
    .f32_flop = 2.083e-14,
    .tf32_flop = 3.03e-15,
    .f16_flop = 1.613e-15,
    .own_flop = 6.666e-14,
};

}  // namespace argand::kernels::cuda
