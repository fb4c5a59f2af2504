// This is the CPU's random number kernel. It draws blocks of words from Philox (kernels/math/philox.inl), and turns
// them into uniform numbers, integers or, by the Box-Muller transform, normal numbers.
#include <argand/core/precision.hpp>
#include <argand/kernels/cpu/backend.hpp>
#include <argand/kernels/cpu/support/walk.hpp>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "argand/kernels/cpu/elementwise/random.cpp"
#include <hwy/foreach_target.h>

#include <argand/kernels/cpu/simd/lanes-inl.hpp>

HWY_BEFORE_NAMESPACE();
namespace argand::kernels::cpu::HWY_NAMESPACE {
namespace {

#include <argand/kernels/math/philox.inl>

constexpr int64_t block = 512;

/// Draws the random words for the block of numbers that starts at `first`.
template <class Word>
void draw_words(const RandomProblem& problem, int64_t first, Word* HWY_RESTRICT words) {
  constexpr int64_t per_counter = 16 / sizeof(Word);
  const std::uint64_t seed = problem.seed;
  const std::uint64_t stream = problem.stream;
  for (int64_t i = 0; i < block / per_counter; ++i) {
    const PhiloxWords drawn = philox(seed, stream, first / per_counter + i);
    if constexpr (per_counter == 4) {
      words[4 * i] = drawn.a;
      words[4 * i + 1] = drawn.b;
      words[4 * i + 2] = drawn.c;
      words[4 * i + 3] = drawn.d;
    } else {
      words[2 * i] = Word{drawn.a} << 32 | drawn.b;
      words[2 * i + 1] = Word{drawn.c} << 32 | drawn.d;
    }
  }
}

template <class T>
void draw_floats(const RandomProblem& problem, int64_t first, T* numbers) {
  using L = Lanes<T>;
  alignas(64) hwy::MakeUnsigned<T> words[block];
  draw_words(problem, first, words);
  const bool normal = problem.distribution == Distribution::normal;
  // A uniform number has no more digits than its dtype holds, or rounding could carry it up to 1.
  const int digits = normal ? std::numeric_limits<T>::digits : detail::significant_bits(problem.output.dtype);
  const T unit = std::ldexp(T(1), -digits);
  for (int64_t i = 0; i < block; ++i) {
    numbers[i] = static_cast<T>(static_cast<hwy::MakeSigned<T>>(words[i] >> (8 * sizeof(T) - digits))) * unit;
  }
  for (int64_t i = 0; normal && i < block / 2; i += L::width) {
    store_elements(box_muller(load_elements<T, true>(numbers, i)), numbers, i);
  }
  for (int64_t i = 0; i < block; i += L::width) {
    (L(problem.scale) * L::load(numbers + i)).store(numbers + i);
  }
}

void draw_integers(const RandomProblem& problem, int64_t first, std::uint64_t* numbers) {
  draw_words(problem, first, numbers);
  for (int64_t i = 0; i < block; ++i) numbers[i] = numbers[i] % problem.range + static_cast<std::uint64_t>(problem.low);
}

void draw_range(const RandomProblem& problem, Range range) {
  const DType dtype = real_dtype(problem.output.dtype);
  const DType arithmetic = detail::widened(dtype);
  alignas(64) std::byte numbers[block * sizeof(double)];
  for (int64_t first = range.begin; first < range.end; first += block) {
    switch (arithmetic) {
      case f32: draw_floats(problem, first, reinterpret_cast<float*>(numbers)); break;
      case f64: draw_floats(problem, first, reinterpret_cast<double*>(numbers)); break;
      default: draw_integers(problem, first, reinterpret_cast<std::uint64_t*>(numbers));
    }
    convert(packed(numbers, arithmetic), packed(problem.output.data, dtype).at(0, first),
            std::min(block, range.end - first));
  }
}

void draw_all(const RandomProblem& problem) {
  const int64_t count = problem.output.count() * detail::parts(problem.output.dtype);
  parallel_ranges(count, block, threads_for(8 * static_cast<double>(count)),
                  [&](Range range) HWY_ATTR { draw_range(problem, range); });
}

}  // namespace
}  // namespace argand::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace argand::kernels::cpu {

HWY_EXPORT(draw_all);

void draw_random(const RandomProblem& problem) { HWY_DYNAMIC_DISPATCH(draw_all)(problem); }

}  // namespace argand::kernels::cpu
#endif
