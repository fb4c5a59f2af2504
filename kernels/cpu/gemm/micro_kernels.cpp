#include <argand/kernels/cpu/gemm/micro_kernels.hpp>
#include <argand/kernels/cpu/support/parallel.hpp>

#include <algorithm>
#include <bit>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "argand/kernels/cpu/gemm/micro_kernels.cpp"
#include <hwy/foreach_target.h>

#include <argand/kernels/cpu/gemm/packing-inl.hpp>
#include <argand/kernels/cpu/gemm/thin_kernels-inl.hpp>

HWY_BEFORE_NAMESPACE();
namespace argand::kernels::cpu::HWY_NAMESPACE {
namespace {

/// Computes sums (+)= some rows of `left` x a panel. `ahead` prefetches after every `pace` steps of the depth.
template <class T, int Rows, int Vectors>
HWY_NOINLINE void multiply_panel(const Block& left, Range rows, const T* panel, const Sums& sums, bool accumulate,
                                 int64_t run_length, FetchQueue& ahead, int64_t pace) {
  constexpr int64_t width = Vectors * Lanes<T>::width;
  const int64_t step = left.depth_step;
  for (int64_t row = rows.begin; row < rows.end; row += Rows) {
    const T* numbers[Rows];
    HWY_UNROLL(6)
    for (int r = 0; r < Rows; ++r) numbers[r] = real_row<T>(left, row + r);
    const T* right = panel;
    RegisterTile<T, Rows, Vectors> tile;
    const auto sum_run = [&](int64_t rest) HWY_ATTR __attribute__((always_inline)) {
      tile.clear();
      while (rest > 0) {
        int64_t depth = rest;
        if (!ahead.empty()) {
          ahead.fetch();
          depth = std::min(rest, pace);
        }
        tile.multiply(numbers, step, right, width, depth);
        rest -= depth;
        right += depth * width;
        HWY_UNROLL(6)
        for (int r = 0; r < Rows; ++r) numbers[r] += depth * step;
      }
    };
    sum_run(run_length);
    for (int64_t done = run_length; done < left.depth; done += run_length) {
      alignas(64) T earlier_runs[Rows * width];
      tile.store(earlier_runs, width);
      sum_run(std::min(run_length, left.depth - done));
      tile.add(earlier_runs, width);
    }
    T* target = static_cast<T*>(sums.data) + row * sums.row_step;
    if (accumulate) tile.add(target, sums.row_step);
    tile.store(target, sums.row_step);
  }
}

template <class T>
void multiply(const Block& left, const void* panels, int64_t columns, const Sums& sums, bool accumulate,
              int64_t most_terms, FetchQueue& ahead) {
  const int64_t run_length = detail::ceil_div(left.depth, detail::ceil_div(left.depth, most_terms));
  constexpr int64_t full_width = full_panel_vectors * Lanes<T>::width;
  const int64_t rows = left.rows * left.parts;
  int64_t pace = 0;
  if (!ahead.empty()) {
    const int64_t steps = detail::ceil_div(columns, full_width) * detail::ceil_div(rows, 6) * left.depth;
    pace = std::bit_floor<std::uint64_t>(std::clamp<int64_t>(steps / ahead.fetches(), 2, 32));
  }
  for (int64_t first = 0; first < columns;) {
    const int64_t vectors = panel_vectors(vectors_for<T>(columns - first));
    const auto run = [&](const auto& kernel, Range range) HWY_ATTR {
      kernel(left, range, static_cast<const T*>(panels) + first * left.depth,
             {static_cast<T*>(sums.data) + first, sums.row_step}, accumulate, run_length, ahead, pace);
    };
    if (vectors == 1) run(multiply_panel<T, 6, 1>, {0, rows});
    if (vectors == 2) run(multiply_panel<T, 6, 2>, {0, rows});
    if (vectors == 3) run(multiply_panel < T, vector_registers == 32 ? 6 : 4, 3 >, {0, rows});
    if constexpr (full_panel_vectors == 4) {
      // Even two rows of four vectors keep both FMA units busy, so the last rows need no padding to six.
      const int64_t tall = std::min(rows, (rows + 1) / 6 * 6);
      if (vectors == 4) run(multiply_panel<T, 6, 4>, {0, tall});
      if (vectors == 4) run(multiply_panel<T, 2, 4>, {tall, rows});
    }
    first += vectors * Lanes<T>::width;
  }
}

template <class T, int LeftParts, int RightParts>
void combine_rows(const Sums& sums, const Pairing& pairing, const Block& biases, T* results, int64_t row_step) {
  constexpr int parts = std::max(LeftParts, RightParts);
  const T left_sign = pairing.conjugate_left ? -1 : 1;
  const T right_sign = pairing.conjugate_right ? -1 : 1;
  const int64_t columns = biases.depth;
  for (int64_t row = 0; row < biases.rows; ++row, results += row_step) {
    const T* by_real = static_cast<const T*>(sums.data) + row * LeftParts * sums.row_step;
    const T* by_imaginary = by_real + (LeftParts - 1) * sums.row_step;
    const T* bias = static_cast<const T*>(biases.data) + row * biases.row_step;
    int64_t first = 0;
#if HWY_TARGET != HWY_SCALAR
    // Left to the compiler, this commonest case would take several shuffles for each vector instead of one.
    if constexpr (LeftParts == 2 && RightParts == 2) {
      using L = Lanes<T>;
      const L straight = hn::OddEven(L(right_sign).vector, L(1).vector);
      const L crossed = hn::OddEven(L(left_sign).vector, L(-left_sign * right_sign).vector);
      for (int64_t i = 0; i + L::width <= 2 * columns; i += L::width, first = i / 2) {
        const L swapped = hn::Reverse2(typename L::Tag(), L::load(by_imaginary + i).vector);
        (fma(swapped, crossed, L::load(by_real + i) * straight) + L::load(bias + i)).store(results + i);
      }
    }
#endif
#pragma omp simd
    for (int64_t j = first; j < columns; ++j) {
      T re = by_real[j * RightParts];
      T im = 0;
      if constexpr (LeftParts == 2 && RightParts == 2) {
        re -= left_sign * right_sign * by_imaginary[2 * j + 1];
        im = right_sign * by_real[2 * j + 1] + left_sign * by_imaginary[2 * j];
      } else {
        im = LeftParts == 2 ? left_sign * by_imaginary[j] : right_sign * by_real[j * RightParts + parts - 1];
      }
      results[j * parts] = re + bias[j * parts];
      if constexpr (parts == 2) results[2 * j + 1] = im + bias[2 * j + 1];
    }
  }
}

/// Combines the three products of the 3M method, and returns whether all results are finite.
template <class T>
bool combine_planes(const Sums& sums, const Pairing& pairing, const Block& biases, T* results, int64_t row_step) {
  using L = Lanes<T>;
  const int64_t columns = biases.depth;
  const T sign = pairing.conjugate_left == pairing.conjugate_right ? 1 : -1;
  // Zero times a number is NaN unless the number is finite.
  L probes(0);
  T probe = 0;
  for (int64_t row = 0; row < biases.rows; ++row, results += row_step) {
    const T* p = static_cast<const T*>(sums.data) + 3 * row * sums.row_step;
    const T* q = p + sums.row_step;
    const T* r = q + sums.row_step;
    const T* bias = static_cast<const T*>(biases.data) + row * biases.row_step;
    int64_t j = 0;
    for (; j + L::width <= columns; j += L::width) {
      Complex<L> z;
      load_parts(bias + 2 * j, z.re, z.im);
      z.re = z.re + fma(L::load(q + j), L::broadcast(-sign), L::load(p + j));
      z.im = z.im + fma(L::load(q + j), L::broadcast(-sign), L::load(r + j) - L::load(p + j));
      probes = probes + fma(z.re, L(0), z.im * L(0));
      store_elements(z, results, j);
    }
    for (; j < columns; ++j) {
      const T re = bias[2 * j] + (p[j] - sign * q[j]);
      const T im = bias[2 * j + 1] + (r[j] - p[j] - sign * q[j]);
      probe += re * 0 + im * 0;
      results[2 * j] = re;
      results[2 * j + 1] = im;
    }
  }
  return probe == 0 && (probes == L(0)).all();
}

template <class T>
bool combine(const Sums& sums, const Pairing& pairing, const Block& bias, void* results, int64_t row_step) {
  T* target = static_cast<T*>(results);
  if (pairing.in_planes) return combine_planes(sums, pairing, bias, target, row_step);
  const auto for_real_left = pairing.right_parts == 2 ? combine_rows<T, 1, 2> : combine_rows<T, 1, 1>;
  const auto for_complex_left = pairing.right_parts == 2 ? combine_rows<T, 2, 2> : combine_rows<T, 2, 1>;
  (pairing.left_parts == 2 ? for_complex_left : for_real_left)(sums, pairing, bias, target, row_step);
  return true;
}

template <class T>
void add(void* HWY_RESTRICT sums, const void* HWY_RESTRICT terms, int64_t count) {
  for (int64_t i = 0; i < count; ++i) static_cast<T*>(sums)[i] += static_cast<const T*>(terms)[i];
}

template <class T>
constexpr MicroKernels table{.lanes = Lanes<T>::width,
                             .panel_width = full_panel_vectors * Lanes<T>::width,
                             .pack = pack<T>,
                             .pack_planes = pack_planes<T>,
                             .split = split<T>,
                             .multiply = multiply<T>,
                             .spread = spread<T>,
                             .multiply_narrow = multiply_narrow<T>,
                             .multiply_flat = multiply_flat<T>,
                             .combine = combine<T>,
                             .add = add<T>};

const MicroKernels* kernels_for(DType arithmetic) { return arithmetic == f64 ? &table<double> : &table<float>; }

}  // namespace
}  // namespace argand::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace argand::kernels::cpu {

HWY_EXPORT(kernels_for);

const MicroKernels& micro_kernels(DType arithmetic) { return *HWY_DYNAMIC_DISPATCH(kernels_for)(arithmetic); }

}  // namespace argand::kernels::cpu
#endif
