// This is the GPU's random number kernel. Each thread computes its own counters of Philox (kernels/math/philox.inl),
// and turns them into uniform numbers, integers or, by the Box-Muller transform, normal numbers.
#include <argand/kernels/cuda/implementations.hpp>
#include <argand/kernels/cuda/support/numbers.cuh>
#include <argand/kernels/random.hpp>

namespace argand::kernels::cuda {
namespace {

#include <argand/kernels/math/philox.inl>

template <class T>
struct Draw {
  Elements output;
  int64_t count;
  std::uint64_t seed, stream;
  /// Each takes the place of the value above, unless it is null.
  const std::uint64_t *device_seed, *device_stream;
  bool aligned;
  bool normal;
  /// A uniform number is its word without the last `dropped_bits`, times `unit`.
  int dropped_bits;
  T unit, scale;
  std::uint64_t low, range;
};

/// Draws the numbers of one counter.
template <class T>
ARGAND_LANE void draw_counter(const Draw<T>& draw, std::uint64_t seed, std::uint64_t stream, int64_t counter,
                              T* numbers) {
  constexpr int count = pack_bytes / sizeof(T);
  const auto [a, b, c, d] = philox(seed, stream, counter);
  const std::uint64_t words[4] = {count == 4 ? a : std::uint64_t{a} << 32 | b,
                                  count == 4 ? b : std::uint64_t{c} << 32 | d, c, d};
#pragma unroll
  for (int i = 0; i < count; i += 2) {
    if constexpr (std::is_integral_v<T>) {
      numbers[i] = static_cast<T>(words[i] % draw.range + draw.low);
      numbers[i + 1] = static_cast<T>(words[i + 1] % draw.range + draw.low);
    } else {
      Complex<T> pair = {static_cast<T>(words[i] >> draw.dropped_bits),
                         static_cast<T>(words[i + 1] >> draw.dropped_bits)};
      pair = pair * draw.unit;
      if (draw.normal) pair = box_muller(pair);
      numbers[i] = draw.scale * pair.re;
      numbers[i + 1] = draw.scale * pair.im;
    }
  }
}

/// A thread fills one pack of `Width` numbers.
template <class T, int Width>
ARGAND_KERNEL random_kernel(const __grid_constant__ Draw<T> draw) {
  constexpr int per_counter = pack_bytes / sizeof(T);
  const std::uint64_t seed = draw.device_seed != nullptr ? *draw.device_seed : draw.seed;
  const std::uint64_t stream = draw.device_stream != nullptr ? *draw.device_stream : draw.stream;
  for (int64_t first = first_item() * Width; first < draw.count; first += item_step() * Width) {
    T numbers[Width];
#pragma unroll
    for (int i = 0; i < Width; i += per_counter) {
      draw_counter(draw, seed, stream, (first + i) / per_counter, numbers + i);
    }
    const int64_t offset = first * draw.output.part_bytes;
    if (draw.aligned && first + Width <= draw.count) {
      store_packs<(Width > per_counter)>(draw.output, offset, numbers);
      continue;
    }
#pragma unroll
    for (int i = 0; i < Width; ++i) {
      if (first + i < draw.count) store(draw.output, offset + i * draw.output.part_bytes, numbers[i]);
    }
  }
}

template <class T, int Width>
void draw_as(const RandomProblem& problem) {
  const View& output = problem.output;
  const bool normal = problem.distribution == Distribution::normal;
  // A uniform number has no more digits than its dtype holds, or rounding could carry it up to 1.
  const int digits = normal ? std::numeric_limits<T>::digits : detail::significant_bits(output.dtype);
  const Draw<T> draw{Elements(output.plane(0)),
                     output.count() * detail::parts(output.dtype),
                     problem.seed,
                     problem.stream,
                     problem.device_seed,
                     problem.device_stream,
                     output.is_aligned(pack_bytes),
                     normal,
                     8 * static_cast<int>(sizeof(T)) - digits,
                     static_cast<T>(std::ldexp(1.0, -digits)),
                     static_cast<T>(problem.scale),
                     static_cast<std::uint64_t>(problem.low),
                     problem.range};
  launch(output.device, random_kernel<T, Width>, draw, detail::ceil_div(draw.count, Width));
}

}  // namespace

void draw_random(const RandomProblem& problem) {
  switch (real_dtype(problem.output.dtype)) {
    case f16:
    case bf16: return draw_as<float, 8>(problem);
    case f32: return draw_as<float, 4>(problem);
    case f64: return draw_as<double, 2>(problem);
    default: return draw_as<int64_t, 2>(problem);
  }
}

}  // namespace argand::kernels::cuda
