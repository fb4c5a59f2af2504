#include <argand/kernels/cpu/conv/direct/conv_implicit_kernels.hpp>

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "argand/kernels/cpu/conv/direct/conv_implicit_kernels.cpp"
#include <hwy/foreach_target.h>

#include <argand/kernels/cpu/gemm/micro_kernel-inl.hpp>

HWY_BEFORE_NAMESPACE();
namespace argand::kernels::cpu::HWY_NAMESPACE {
namespace {

constexpr int group_rows = RowGroup::rows;
constexpr int most_vectors = vector_registers / 8;

template <class T>
void split(void* panel, int64_t elements, bool conjugate) {
  using L = Lanes<T>;
  const L sign(conjugate ? -1 : 1);
  for (int64_t i = 0; i < elements; i += L::width) {
    const Complex<L> z = load_elements<T, true>(panel, i);
    z.re.store(static_cast<T*>(panel) + 2 * i);
    (z.im * sign).store(static_cast<T*>(panel) + 2 * i + L::width);
  }
}

template <class T>
void join(void* panel, int64_t elements, bool conjugate) {
  using L = Lanes<T>;
  for (int64_t i = 0; i < elements; i += L::width) {
    const T* parts = static_cast<const T*>(panel) + 2 * i;
    const L im = L::load(parts + L::width);
    store_elements(Complex<L>{L::load(parts), conjugate ? L(0) - im : im}, panel, i);  // a zero stays positive
  }
}

/// Adds i rows[row][k] * factors, where the factors and the sums are vectors of real and imaginary parts by turns.
template <class T, int Vectors>
HWY_INLINE void add_imaginary_products(RegisterTile<T, group_rows, Vectors>& tile, const T* const (&rows)[group_rows],
                                       int64_t k, const Lanes<T> (&factors)[Vectors]) {
  HWY_UNROLL(6)
  for (int r = 0; r < group_rows; ++r) {
    const Lanes<T> number = Lanes<T>::broadcast(rows[r][k]);
    HWY_UNROLL(2)
    for (int v = 0; v < Vectors; v += 2) {
      tile.totals[r][v] = hn::NegMulAdd(number.vector, factors[v + 1].vector, tile.totals[r][v].vector);
      tile.totals[r][v + 1] = fma(number, factors[v], tile.totals[r][v + 1]);
    }
  }
}

/// Adds the runs up to the end of a block, and returns the next.
template <class T, int Parts, int Vectors>
HWY_INLINE const TermRun* add_block(RegisterTile<T, group_rows, Vectors>& tile, const T* const (&rows)[group_rows],
                                    const TermRun* run, const T* panel, int64_t step) {
  using L = Lanes<T>;
  constexpr int64_t width = Vectors * L::width;
  do {
    const T* right = panel + run->first * width;
    const T* const end = right + run->count * width;
    int64_t k = run->signal;
    HWY_UNROLL(2)
    do {
      L factors[Vectors];
      HWY_UNROLL(4)
      for (int v = 0; v < Vectors; ++v) factors[v] = L::load(right + v * L::width);
      tile.add_products(rows, k, factors);
      if constexpr (Parts == 2) add_imaginary_products(tile, rows, k + 1, factors);
      k += step;
      right += width;
    } while (right != end);
  } while (!run++->ends_block);
  return run;
}

/// Stores a row of sums and its addends as packed elements.
template <class T, int Parts, int Vectors>
HWY_INLINE void store_row(const Lanes<T> (&sums)[Vectors], const T* addends, T* results) {
  using L = Lanes<T>;
  HWY_UNROLL(4)
  for (int v = 0; v < Vectors; v += Parts) {
    const int64_t at = v * L::width;
    if constexpr (Parts == 1) {
      (sums[v] + L::load(addends + at)).store(results + at);
    } else {
      const Complex<L> z{sums[v] + L::load(addends + at), sums[v + 1] + L::load(addends + at + L::width)};
      store_elements(z, results + at, 0);
    }
  }
}

/// `earlier` holds the sums of the blocks so far. It is the caller's, so that the compiler leaves it in memory.
template <class T, int Parts, int Vectors>
HWY_NOINLINE void multiply_group(const PanelProducts& products, const RowGroup& group, T* earlier) {
  constexpr int64_t width = Vectors * Lanes<T>::width;
  const T* rows[group_rows];
  HWY_UNROLL(6)
  for (int r = 0; r < group_rows; ++r) rows[r] = static_cast<const T*>(products.signal) + group.signal[r];
  RegisterTile<T, group_rows, Vectors> tile;
  tile.clear();
  const TermRun* const first = products.runs + group.first_run;
  const TermRun* const end = products.runs + group.end_run;
  for (const TermRun* run = first; run != end;) {
    const bool is_first = run == first;
    run = add_block<T, Parts>(tile, rows, run, static_cast<const T*>(products.panel), products.step);
    if (!is_first) tile.add(earlier, width);
    if (run == end) break;
    tile.store(earlier, width);
    tile.clear();
  }

  T* const results = static_cast<T*>(products.results);
  const T* const bias = static_cast<const T*>(products.bias);
  const int64_t numbers = products.columns * Parts;
  if (bias == nullptr) {
    tile.add(results + group.result[0], width);
    tile.store(results + group.result[0], width);
  } else if (numbers == width) {
    HWY_UNROLL(6)
    for (int r = 0; r < group_rows; ++r) store_row<T, Parts>(tile.totals[r], bias, results + group.result[r]);
  } else {
    HWY_UNROLL(6)
    for (int r = 0; r < group_rows; ++r) store_row<T, Parts>(tile.totals[r], bias, earlier + r * width);
    for (int r = 0; r < group_rows; ++r) std::copy_n(earlier + r * width, numbers, results + group.result[r]);
  }
}

template <class T, int Parts, int Vectors>
void multiply_panel(const PanelProducts& products) {
  alignas(64) T earlier[group_rows * Vectors * Lanes<T>::width];
  for (const RowGroup& group : products.groups) multiply_group<T, Parts, Vectors>(products, group, earlier);
}

template <class T, int Parts, int Vectors = Parts>
void multiply(const PanelProducts& products) {
  if constexpr (Vectors < most_vectors) {
    if (products.columns * Parts > Vectors * Lanes<T>::width) return multiply<T, Parts, 2 * Vectors>(products);
  }
  multiply_panel<T, Parts, Vectors>(products);
}

template <class T, int Parts>
constexpr ImplicitKernels table{Lanes<T>::width, most_vectors / Parts* Lanes<T>::width, split<T>, join<T>,
                                multiply<T, Parts>};

const ImplicitKernels* implicit_kernels_for(DType dtype) {
  if (is_complex(dtype)) return dtype == cf64 ? &table<double, 2> : &table<float, 2>;
  return dtype == f64 ? &table<double, 1> : &table<float, 1>;
}

}  // namespace
}  // namespace argand::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace argand::kernels::cpu {

HWY_EXPORT(implicit_kernels_for);

const ImplicitKernels& implicit_kernels(DType dtype) { return *HWY_DYNAMIC_DISPATCH(implicit_kernels_for)(dtype); }

}  // namespace argand::kernels::cpu
#endif
