// Each step loops over all groups before the next one starts, so that the processor has independent work to overlap.
// The factorizations are in Crout's order, which makes all their arithmetic a product into a row or a column.
#include <argand/kernels/cpu/linalg/lane_kernels.hpp>
#include <argand/kernels/linalg/doubtful_pivots.hpp>

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "argand/kernels/cpu/linalg/lane_kernels.cpp"
#include <hwy/foreach_target.h>

#include <argand/kernels/cpu/linalg/lane_elements-inl.hpp>
#include <argand/kernels/cpu/simd/shuffles-inl.hpp>

HWY_BEFORE_NAMESPACE();
namespace argand::kernels::cpu::HWY_NAMESPACE {
namespace {

template <class T, bool IntoLanes>
void transpose_runs(std::byte* runs, std::byte* vectors, int64_t count, const std::byte* upcoming) {
  constexpr int64_t width = Lanes<T>::width;
  constexpr int64_t size = sizeof(T);
  for (int64_t next = 0; next < count; next += width) {
    // The last square overlaps the one before it.
    const int64_t first = std::min(next, count - width);
    // The processor does not foresee so many short runs.
    HWY_UNROLL(16)
    for (int64_t i = 0; i < width * width * size; i += 64)
      __builtin_prefetch(upcoming + first * width * size + i, 0, 2);
    T* const square = reinterpret_cast<T*>(vectors) + first * width;
    const auto run = [&](int lane) { return reinterpret_cast<T*>(runs) + lane * count + first; };
    if constexpr (IntoLanes) {
      load_columns<T>(run, [&](int j, Lanes<T> column) HWY_ATTR { column.store(square + j * width); });
    } else {
      store_columns<T>([&](int j) HWY_ATTR { return Lanes<T>::load(square + j * width); }, run);
    }
  }
}

/// Computes the tile at (i, j) of c = a b, or of c -= a b, in registers. A subtraction takes its terms from c one by
/// one, so that a row which repeats an earlier one cancels exactly.
template <class Z, int Rows, int Columns>
HWY_INLINE void multiply_tile(const LaneMatrices& a, const LaneMatrices& b, const LaneMatrices& c, int64_t i, int64_t j,
                              bool subtract) {
  using E = Element<Z>;
  for (int64_t g = 0; g < c.groups; ++g) {
    std::byte* const corner = c.at(g, i, j);
    const auto result = [&](int t) { return corner + t / Columns * c.row_step + t % Columns * c.column_step; };
    Z sums[Rows * Columns];
    HWY_UNROLL(4)
    for (int t = 0; t < Rows * Columns; ++t) sums[t] = subtract ? -E::load(result(t)) : E::constant(0);
    const std::byte* left = a.at(g, i, 0);
    const std::byte* right = b.at(g, 0, j);
    for (int64_t k = 0; k < a.columns; ++k, left += a.column_step, right += b.row_step) {
      HWY_UNROLL(4)
      for (int t = 0; t < Rows * Columns; ++t) {
        sums[t] = multiply_add(E::load(left + t / Columns * a.row_step), E::load(right + t % Columns * b.column_step),
                               sums[t]);
      }
    }
    HWY_UNROLL(4)
    for (int t = 0; t < Rows * Columns; ++t) E::store(subtract ? E::constant(0) - sums[t] : sums[t], result(t));
  }
}

/// The operands are copies, which no store to an element can change.
template <class Z>
HWY_NOINLINE void multiply_tiles(LaneMatrices a, LaneMatrices b, LaneMatrices c, bool subtract) {
  if (a.columns == 0) return;
  int64_t i = 0;
  // A single column takes taller tiles, since two sums are too few to hide the latency of a multiply-add.
  for (; c.columns == 1 && i + 3 < c.rows; i += 4) multiply_tile<Z, 4, 1>(a, b, c, i, 0, subtract);
  for (; i + 1 < c.rows; i += 2) {
    for (int64_t j = 0; j + 1 < c.columns; j += 2) multiply_tile<Z, 2, 2>(a, b, c, i, j, subtract);
    if (c.columns % 2 == 1) multiply_tile<Z, 2, 1>(a, b, c, i, c.columns - 1, subtract);
  }
  if (i == c.rows) return;
  for (int64_t j = 0; j + 1 < c.columns; j += 2) multiply_tile<Z, 1, 2>(a, b, c, i, j, subtract);
  if (c.columns % 2 == 1) multiply_tile<Z, 1, 1>(a, b, c, i, c.columns - 1, subtract);
}

template <class Z>
void multiply(const LaneMatrices& a, const LaneMatrices& b, const LaneMatrices& c) {
  multiply_tiles<Z>(a, b, c, false);
}

template <class Z>
void conjugate(const LaneMatrices& matrices) {
  if constexpr (Element<Z>::is_complex) {
    const LaneMatrices a = matrices;
    for (int64_t i = 0; i < a.rows; ++i) {
      for (int64_t j = 0; j < a.columns; ++j) {
        for (int64_t g = 0; g < a.groups; ++g) Element<Z>::store(conj(Element<Z>::load(a.at(g, i, j))), a.at(g, i, j));
      }
    }
  }
}

/// Divides the one row of `x` by the corner of `a`. A zero there leaves the row as it is.
template <class Z>
HWY_NOINLINE void divide_row(LaneMatrices x, LaneMatrices a) {
  using E = Element<Z>;
  for (int64_t g = 0; g < x.groups; ++g) {
    Z pivot = E::load(a.at(g, 0, 0));
    Divisor<Z> divisor(select(pivot == E::constant(0), E::constant(1), pivot));
    for (int64_t j = 0; j < x.columns; ++j) E::store(divisor.divide(E::load(x.at(g, 0, j))), x.at(g, 0, j));
  }
}

/// Swaps row j of each matrix with the row that its pivot j names.
template <class Z>
HWY_NOINLINE void swap_row(LaneMatrices x, LaneMatrices pivots, int64_t j) {
  using E = Element<Z>;
  using L = typename E::Part;
  for (int64_t g = 0; g < x.groups; ++g) {
    L pivot = Element<L>::load(pivots.at(g, j, 0));
    // The rows that some lane wants are listed first, since a branch for each row could not be predicted.
    int64_t wanted[L::width + 1];
    int64_t count = 0;
    L number(static_cast<double>(j + 1));
    for (int64_t i = j + 1; i < x.rows; ++i) {
      number = number + L(1);
      wanted[count] = i;
      count += (!(pivot == number)).all() ? 0 : 1;
    }
    for (int64_t turn = 0; turn < count; ++turn) {
      auto swaps = pivot == L(static_cast<double>(wanted[turn] + 1));
      for (int64_t k = 0; k < x.columns; ++k) {
        Z upper = E::load(x.at(g, j, k));
        Z lower = E::load(x.at(g, wanted[turn], k));
        E::store(select(swaps, lower, upper), x.at(g, j, k));
        E::store(select(swaps, upper, lower), x.at(g, wanted[turn], k));
      }
    }
  }
}

template <class Z>
void swap_rows(const LaneMatrices& x, const LaneMatrices& pivots, bool undo) {
  for (int64_t j = 0; j + 1 < x.rows; ++j) swap_row<Z>(x, pivots, undo ? x.rows - 2 - j : j);
}

/// Chooses the first of the largest elements from the diagonal down, as LAPACK does. A NaN counts as the largest.
template <class Z>
HWY_NOINLINE void choose_pivot(LaneMatrices a, LaneMatrices pivots, int64_t j) {
  using L = typename Element<Z>::Part;
  for (int64_t g = 0; g < a.groups; ++g) {
    L largest = sum_of_parts(Element<Z>::load(a.at(g, j, j)));
    L row(static_cast<double>(j + 1));
    L chosen = row;
    for (int64_t i = j + 1; i < a.rows; ++i) {
      row = row + L(1);
      L size = sum_of_parts(Element<Z>::load(a.at(g, i, j)));
      auto is_larger = size > largest || is_nan(size);
      largest = select(is_larger, size, largest);
      chosen = select(is_larger, row, chosen);
    }
    Element<L>::store(chosen, pivots.at(g, j, 0));
  }
}

template <class T>
HWY_INLINE int64_t first_fault(Condition<T> is_faulty, int64_t group, int64_t groups) {
  const int64_t lane = hn::FindFirstTrue(hn::ScalableTag<T>(), is_faulty.mask);
  return lane < 0 ? LaneKernels::no_fault : lane * groups + group;
}

template <class T>
HWY_INLINE void append_positions(Condition<T> is_doubtful, int64_t group, int64_t groups,
                                 std::vector<int64_t>& positions) {
  using L = Lanes<T>;
  if ((!is_doubtful).all()) return;
  T flags[L::width];
  select(is_doubtful, L(1), L(0)).store(flags);
  for (int64_t lane = 0; lane < L::width; ++lane) {
    if (flags[lane] != 0) positions.push_back(lane * groups + group);
  }
}

template <class Z>
void find_doubtful_pivots(const LaneMatrices& factors, std::vector<int64_t>& positions) {
  using E = Element<Z>;
  using L = typename E::Part;
  const LaneMatrices a = factors;
  L ratio(doubtful_lu_ratio<Real<L>>(a.rows));
  for (int64_t g = 0; g < a.groups; ++g) {
    auto is_doubtful = E::load(a.at(g, 0, 0)) == E::constant(0);
    for (int64_t j = 1; j < a.rows; ++j) {
      L bound(0);
      for (int64_t k = 0; k < j; ++k) {
        bound = fma(sum_of_parts(E::load(a.at(g, j, k))), sum_of_parts(E::load(a.at(g, k, j))), bound);
      }
      is_doubtful = is_doubtful || sum_of_parts(E::load(a.at(g, j, j))) <= bound * ratio;
    }
    append_positions(is_doubtful, g, a.groups, positions);
  }
}

template <class Z>
void lu(const LaneMatrices& a, const LaneMatrices& pivots) {
  for (int64_t j = 0; j < a.rows; ++j) {
    const int64_t rest = a.rows - j - 1;
    multiply_tiles<Z>(a.block(j, 0, rest + 1, j), a.block(0, j, j, 1), a.block(j, j, rest + 1, 1), true);
    choose_pivot<Z>(a, pivots, j);
    if (rest == 0) break;
    swap_row<Z>(a, pivots, j);
    divide_row<Z>(a.block(j + 1, j, rest, 1).transposed(), a.block(j, j, 1, 1));
    multiply_tiles<Z>(a.block(j, 0, 1, j), a.block(0, j + 1, j, rest), a.block(j, j + 1, 1, rest), true);
  }
}

template <class Z>
void cholesky(const LaneMatrices& matrices, std::vector<int64_t>& positions) {
  using E = Element<Z>;
  using L = typename E::Part;
  const LaneMatrices a = matrices;
  L ratio(doubtful_cholesky_ratio<Real<L>>(a.rows));
  for (int64_t j = 0; j < a.rows; ++j) {
    const int64_t rest = a.rows - j - 1;
    // For the product below, the unused top of column j holds the conjugate of row j.
    for (int64_t g = 0; g < a.groups; ++g) {
      L subtracted(0);
      for (int64_t k = 0; k < j; ++k) {
        Z element = E::load(a.at(g, j, k));
        subtracted = subtracted + squared_modulus(element);
        E::store(conj(element), a.at(g, k, j));
      }
      L pivot = Element<L>::load(a.at(g, j, j)) - subtracted;
      append_positions(!(pivot > subtracted * ratio), g, a.groups, positions);
      E::store(E::constant(0), a.at(g, j, j));
      Element<L>::store(sqrt(pivot), a.at(g, j, j));
    }
    if (rest > 0) multiply_tiles<Z>(a.block(j + 1, 0, rest, j), a.block(0, j, j, 1), a.block(j + 1, j, rest, 1), true);
    for (int64_t g = 0; g < a.groups; ++g) {
      L root = Element<L>::load(a.at(g, j, j));
      for (int64_t i = 0; i < j; ++i) E::store(E::constant(0), a.at(g, i, j));
      for (int64_t i = j + 1; i < a.rows; ++i) E::store(E::load(a.at(g, i, j)) / root, a.at(g, i, j));
    }
  }
}

template <class Z>
int64_t find_zero_on_diagonal(const LaneMatrices& a) {
  int64_t first = LaneKernels::no_fault;
  for (int64_t g = 0; g < a.groups; ++g) {
    for (int64_t j = 0; j < a.rows; ++j) {
      first = std::min(first, first_fault(Element<Z>::load(a.at(g, j, j)) == Element<Z>::constant(0), g, a.groups));
    }
  }
  return first;
}

template <class Z>
void substitute(const LaneMatrices& a, const LaneMatrices& x, bool lower, bool unit_diagonal) {
  for (int64_t done = 0; done < a.rows; ++done) {
    const int64_t i = lower ? done : a.rows - 1 - done;
    const int64_t solved = lower || done == 0 ? 0 : i + 1;
    const LaneMatrices row = x.block(i, 0, 1, x.columns);
    multiply_tiles<Z>(a.block(i, solved, 1, done), x.block(solved, 0, done, x.columns), row, true);
    if (!unit_diagonal) divide_row<Z>(row, a.block(i, i, 1, 1));
  }
}

template <class Z>
constexpr LaneKernels table{.lanes = Element<Z>::Part::width,
                            .into_lanes = transpose_runs<Real<typename Element<Z>::Part>, true>,
                            .out_of_lanes = transpose_runs<Real<typename Element<Z>::Part>, false>,
                            .conjugate = conjugate<Z>,
                            .multiply = multiply<Z>,
                            .lu = lu<Z>,
                            .find_doubtful_pivots = find_doubtful_pivots<Z>,
                            .cholesky = cholesky<Z>,
                            .find_zero_on_diagonal = find_zero_on_diagonal<Z>,
                            .swap_rows = swap_rows<Z>,
                            .substitute = substitute<Z>};

const LaneKernels* lane_kernels_for(DType dtype) {
  if (is_complex(dtype)) return dtype == cf64 ? &table<Complex<Lanes<double>>> : &table<Complex<Lanes<float>>>;
  return dtype == f64 ? &table<Lanes<double>> : &table<Lanes<float>>;
}

}  // namespace
}  // namespace argand::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace argand::kernels::cpu {

HWY_EXPORT(lane_kernels_for);

const LaneKernels& lane_kernels(DType dtype) { return *HWY_DYNAMIC_DISPATCH(lane_kernels_for)(dtype); }

}  // namespace argand::kernels::cpu
#endif
