#pragma once

#include <argand/core/view.hpp>

#include <cstdint>

namespace argand::kernels {

using detail::View;

enum class Distribution : std::uint8_t { uniform, normal, integer };

/// Fills a row-major view from the counter-based generator Philox. Each real number depends only on the seed, the
/// stream and its position, so neither the device nor the thread count matters. The parts of a complex element are
/// drawn independently.
struct RandomProblem {
  Distribution distribution;
  const View& output;
  std::uint64_t seed = 0;
  std::uint64_t stream = 0;
  /// Floating results are this times a number that is uniform in [0, 1) or standard normal.
  double scale = 1;
  /// Integer results (i64) lie in [low, low + range).
  int64_t low = 0;
  std::uint64_t range = 1;
  /// On a GPU these may point to device memory that the kernel reads in place of `seed` and `stream`. A captured draw
  /// can then give other numbers at each replay.
  const std::uint64_t* device_seed = nullptr;
  const std::uint64_t* device_stream = nullptr;
};

void random(const RandomProblem& problem);

}  // namespace argand::kernels
