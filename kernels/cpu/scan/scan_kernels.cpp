#include <argand/kernels/cpu/scan/scan_kernels.hpp>

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "argand/kernels/cpu/scan/scan_kernels.cpp"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

#include <argand/kernels/cpu/simd/lanes-inl.hpp>

HWY_BEFORE_NAMESPACE();
namespace argand::kernels::cpu::HWY_NAMESPACE {
namespace {

#include <argand/kernels/math/scan_step.inl>

/// Moves the columns of a tile. If all tiles are complex, their columns may take the lanes in any one order. Parts
/// then stay within their 128 bits, which saves most of the shuffles' time.
template <bool IsComplex, bool InAnyOrder>
struct Columns {
  using L = Lanes<double>;
  using Z = std::conditional_t<IsComplex, Complex<L>, L>;

  static HWY_INLINE Z load(const std::byte* tile, int64_t place) {
#if HWY_TARGET != HWY_SCALAR
    if constexpr (InAnyOrder) {
      const L first = load_elements<double, false>(tile, 2 * place);
      const L second = load_elements<double, false>(tile, 2 * place + L::width);
      return {hn::InterleaveLower(L::Tag(), first.vector, second.vector),
              hn::InterleaveUpper(L::Tag(), first.vector, second.vector)};
    }
#endif
    return load_elements<double, IsComplex>(tile, place);
  }
  static HWY_INLINE void store(Z z, std::byte* tile, int64_t place) {
#if HWY_TARGET != HWY_SCALAR
    if constexpr (InAnyOrder) {
      store_elements(L(hn::InterleaveLower(L::Tag(), z.re.vector, z.im.vector)), tile, 2 * place);
      return store_elements(L(hn::InterleaveUpper(L::Tag(), z.re.vector, z.im.vector)), tile, 2 * place + L::width);
    }
#endif
    store_elements(z, tile, place);
  }
};

template <bool ComplexFactors, bool ComplexState>
void first_order_steps(FirstOrderTile tile) {
  using L = Lanes<double>;
  using Factors = Columns<ComplexFactors, ComplexFactors>;
  using States = Columns<ComplexState, ComplexFactors>;
  constexpr int vectors = scan_lanes / L::width;
  const int64_t factor_pitch = tile.has_constant_factors ? 0 : tile.columns;
  [[maybe_unused]] const L sign(tile.conjugate ? -1 : 1);
  for (int64_t first = 0; first < tile.columns; first += scan_lanes) {
    typename States::Z state[vectors];
    for (int i = 0; i < vectors; ++i) state[i] = States::load(tile.state, first + i * L::width);
    for (int64_t step = 0; step < tile.steps; ++step) {
      HWY_UNROLL(4)
      for (int i = 0; i < vectors; ++i) {
        const int64_t column = first + i * L::width;
        const int64_t place = step * tile.columns + column;
        auto factor = Factors::load(tile.factors, step * factor_pitch + column);
        if constexpr (ComplexFactors) factor.im = factor.im * sign;
        if (tile.has_terms) {
          state[i] = scan_step(factor, state[i], States::load(tile.values, place));
        } else {
          state[i] = factor * state[i];
        }
        States::store(state[i], tile.values, place);
      }
    }
    for (int i = 0; i < vectors; ++i) States::store(state[i], tile.state, first + i * L::width);
  }
}

/// An addition takes one cycle, so a sum of integers is fast enough a column at a time.
void integer_steps(FirstOrderTile tile) {
  const int64_t factor_pitch = tile.has_constant_factors ? 0 : tile.columns;
  for (int64_t column = 0; column < tile.columns; ++column) {
    auto* const values = reinterpret_cast<std::uint64_t*>(tile.values) + column;
    const auto* const factors = reinterpret_cast<const std::uint64_t*>(tile.factors) + column;
    std::uint64_t state = reinterpret_cast<std::uint64_t*>(tile.state)[column];
    const bool is_sum = tile.has_terms && tile.has_constant_factors && *factors == 1;
    for (int64_t step = 0; is_sum && step < tile.steps; ++step) {
      values[step * tile.columns] = state += values[step * tile.columns];
    }
    for (int64_t step = 0; !is_sum && step < tile.steps; ++step) {
      std::uint64_t& value = values[step * tile.columns];
      value = state = factors[step * factor_pitch] * state + (tile.has_terms ? value : 0);
    }
    reinterpret_cast<std::uint64_t*>(tile.state)[column] = state;
  }
}

void first_order_tile(const FirstOrderTile& tile) {
  if (tile.dtype == i64) return integer_steps(tile);
  if (tile.dtype == f64) return first_order_steps<false, false>(tile);
  tile.factor_dtype == f64 ? first_order_steps<false, true>(tile) : first_order_steps<true, true>(tile);
}

/// N adjacent numbers, in as many vectors as they need.
template <int N>
struct Numbers {
  using Tag = hn::CappedTag<double, std::min(N, scan_lanes)>;
  static constexpr int width = hn::MaxLanes(Tag());
  static constexpr int count = N / width;

  static HWY_INLINE Numbers zeros() {
    Numbers numbers;
    for (auto& vector : numbers.vectors) vector = hn::Zero(Tag());
    return numbers;
  }
  static HWY_INLINE Numbers load(const double* from) {
    Numbers numbers;
    HWY_UNROLL(8)
    for (int i = 0; i < count; ++i) numbers.vectors[i] = hn::LoadU(Tag(), from + i * width);
    return numbers;
  }
  HWY_INLINE void store(double* to) const {
    HWY_UNROLL(8)
    for (int i = 0; i < count; ++i) hn::StoreU(vectors[i], Tag(), to + i * width);
  }

  HWY_INLINE void add_product(const double* coefficients, const Numbers& x) {
    HWY_UNROLL(8)
    for (int i = 0; i < count; ++i) {
      vectors[i] = hn::MulAdd(hn::LoadU(Tag(), coefficients + i * width % scan_lanes), x.vectors[i], vectors[i]);
    }
  }
  /// Adds the real parts of `other` to the imaginary ones, and the reverse.
  HWY_INLINE void add_swapped(const Numbers& other) {
    HWY_UNROLL(8)
    for (int i = 0; i < count; ++i) {
      if constexpr (width == 1) {
        vectors[i] = hn::Add(vectors[i], other.vectors[i ^ 1]);
      } else {
        vectors[i] = hn::Add(vectors[i], hn::Reverse2(Tag(), other.vectors[i]));
      }
    }
  }

  hn::Vec<Tag> vectors[count];
};

/// The steps are independent here, so the vectors run across the rows.
void feed_forward(DirectFormTile tile) {
  using Run = Numbers<std::min<int>(direct_form_slack, 8 * Lanes<double>::width)>;
  for (int64_t first = 0; first < tile.steps * tile.row_numbers; first += Run::count * Run::width) {
    const auto weighted = [&](const double* coefficients) HWY_ATTR {
      Run sum = Run::zeros();
      for (int64_t k = 0; k < tile.feedforward.count; ++k) {
        sum.add_product(coefficients + k * scan_lanes, Run::load(tile.input + first - k * tile.row_numbers));
      }
      return sum;
    };
    Run sum = weighted(tile.feedforward.real);
    if (tile.feedforward.imag != nullptr) sum.add_swapped(weighted(tile.feedforward.imag));
    sum.store(tile.output + first);
  }
}

template <int RowNumbers, bool IsComplex>
void feed_back(DirectFormTile tile) {
  using Row = Numbers<RowNumbers>;
  const FilterCoefficients& coefficients = tile.feedback;
  // The newest output stays in registers and is added last, since each step waits for it.
  Row newest = Row::load(tile.output - RowNumbers);
  for (double* row = tile.output; row < tile.output + tile.steps * RowNumbers; row += RowNumbers) {
    Row sum = Row::load(row);
    [[maybe_unused]] Row crossed = Row::zeros();
    for (int64_t k = coefficients.count - 1; k > 0; --k) {
      Row earlier = Row::load(row - (k + 1) * RowNumbers);
      sum.add_product(coefficients.real + k * scan_lanes, earlier);
      if constexpr (IsComplex) crossed.add_product(coefficients.imag + k * scan_lanes, earlier);
    }
    sum.add_product(coefficients.real, newest);
    if constexpr (IsComplex) {
      crossed.add_product(coefficients.imag, newest);
      sum.add_swapped(crossed);
    }
    sum.store(row);
    newest = sum;
  }
}

void direct_form_tile(const DirectFormTile& tile) {
  feed_forward(tile);
  if (tile.feedback.count == 0) return;
  const bool is_complex = tile.feedback.imag != nullptr;
  if (tile.row_numbers == 1) return feed_back<1, false>(tile);
  if (tile.row_numbers == 2) return is_complex ? feed_back<2, true>(tile) : feed_back<2, false>(tile);
  is_complex ? feed_back<scan_lanes, true>(tile) : feed_back<scan_lanes, false>(tile);
}

}  // namespace
}  // namespace argand::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace argand::kernels::cpu {

HWY_EXPORT(first_order_tile);
HWY_EXPORT(direct_form_tile);

void run_first_order(const FirstOrderTile& tile) { HWY_DYNAMIC_DISPATCH(first_order_tile)(tile); }
void run_direct_form(const DirectFormTile& tile) { HWY_DYNAMIC_DISPATCH(direct_form_tile)(tile); }

}  // namespace argand::kernels::cpu
#endif
