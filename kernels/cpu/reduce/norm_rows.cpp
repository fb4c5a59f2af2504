// These are the inner loops of normalisation. Memory is always walked along a row. What is constant there stays in
// registers, and what is not, sums included, lies in vectors in the L1 cache.
#include <argand/kernels/cpu/reduce/norm_rows.hpp>
#include <argand/kernels/cpu/support/caches.hpp>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "argand/kernels/cpu/reduce/norm_rows.cpp"
#include <hwy/foreach_target.h>

#include <argand/kernels/cpu/simd/lanes-inl.hpp>

HWY_BEFORE_NAMESPACE();
namespace argand::kernels::cpu::HWY_NAMESPACE {
namespace {

#include <argand/kernels/math/norm_passes.inl>

template <class T, bool IsComplex, NormLayout Layout, NormStep Step>
class Pass {
 public:
  static void run(const NormRows& given) {
    const NormRows job = given;  // a local copy, or the compiler would reload it after every store
    int64_t set = 0;
    int64_t rows_done = job.rows_before;
    for (int64_t row = 0; row < job.rows; ++row) {
      run_row(job, row, set);
      if (++rows_done < job.rows_per_set) continue;
      rows_done = 0;
      ++set;
    }
  }

 private:
  using L = Lanes<T>;
  using Z = std::conditional_t<IsComplex, Complex<L>, L>;
  using Entries = NormEntries<L, Z>;
  static constexpr bool sets_by_column = Layout == NormLayout::interleaved;
  static constexpr bool channels_by_column = Layout != NormLayout::planes;
  static constexpr int sum_size = Step == NormStep::means ? Entries::parts + 1 : Entries::size;

  /// `at` counts entries along the rows, or elements along the columns.
  template <bool ByColumn, int N>
  static HWY_INLINE void load_entry(L (&entry)[N], const void* table, int64_t at) {
    const T* numbers = static_cast<const T*>(table) + at * N;
    for (int i = 0; i < N; ++i) entry[i] = ByColumn ? L::load(numbers + i * L::width) : L::broadcast(numbers[i]);
  }

  static HWY_INLINE void load_set(Entries& entries, const NormRows& job, int64_t at) {
    if constexpr (Step != NormStep::means) load_entry<sets_by_column>(entries.pivot, job.pivots, at);
    if constexpr (Step != NormStep::means && Step != NormStep::moments) {
      load_entry<sets_by_column>(entries.frame, job.frames, at);
    }
  }

  static HWY_INLINE void load_channel(Entries& entries, const NormRows& job, int64_t at) {
    if constexpr (!adds_up(Step) || (Step == NormStep::gradient_sums && Layout == NormLayout::features)) {
      load_entry<channels_by_column>(entries.affine, job.affines, at);
    }
  }

  static HWY_INLINE Z load_data(const std::byte* row, int64_t column) {
    prefetch_ahead<sizeof(Z)>(row + column * sizeof(T) * Entries::parts);
    return load_elements<T, IsComplex>(row, column);
  }

  /// Lanes beyond the end of the row become 0.
  static HWY_INLINE Z trimmed(Z z, int64_t lanes) {
    if (HWY_LIKELY(lanes >= L::width)) return z;
    return zero_where(!Condition<T>{hn::FirstN(typename L::Tag(), lanes)}, z);
  }

  static HWY_INLINE void add(L (&sums)[sum_size], Z a, [[maybe_unused]] Z b) {
    if constexpr (Step == NormStep::means) {
      add_with_magnitude(sums, a);
    } else {
      add_products(sums, a, b);
    }
  }

  static HWY_INLINE void add_to_column(const NormRows& job, int64_t column, Z a, Z b) {
    L sums[sum_size];
    load_entry<true>(sums, job.column_sums, column);
    add(sums, a, b);
    for (int i = 0; i < sum_size; ++i)
      sums[i].store(static_cast<T*>(job.column_sums) + column * sum_size + i * L::width);
  }

  static HWY_INLINE void add_vector(const NormRows& job, const Entries& entries, const std::byte* cotangent,
                                    int64_t column, Z x, L share, L (&row_sums)[sum_size]) {
    const int64_t lanes = job.columns - column;
    if constexpr (Step == NormStep::gradient_sums) {
      Z g = load_data(cotangent, column);
      Z u = trimmed(entries.standardized(x), lanes);
      if constexpr (Layout == NormLayout::planes) add(row_sums, trimmed(g, lanes), u);
      if constexpr (Layout == NormLayout::features) add(row_sums, trimmed(entries.weighted(g), lanes), u);
      if (channels_by_column && job.column_sums != nullptr) add_to_column(job, column, trimmed(g, lanes), u);
    } else {
      Z term = trimmed(Step == NormStep::means ? x * share : entries.deviation(x), lanes);
      sets_by_column ? add_to_column(job, column, term, term) : add(row_sums, term, term);
    }
  }

  static HWY_INLINE void run_row(const NormRows& job, int64_t row, int64_t set) {
    const std::byte* input = job.x.data + row * job.x.row_step;
    const std::byte* cotangent = job.cotangent.data + row * job.cotangent.row_step;
    std::byte* result = job.result.data + row * job.result.row_step;
    const bool has_slopes = Step == NormStep::apply_gradient && job.slopes != nullptr;
    Entries entries;
    L sums[sum_size];
    for (L& sum : sums) sum = L(0);
    for (L& number : entries.slope) number = L(0);
    if constexpr (!sets_by_column) load_set(entries, job, set);
    if constexpr (!channels_by_column) load_channel(entries, job, row);
    if (!sets_by_column && has_slopes) load_entry<false>(entries.slope, job.slopes, set);

    for (int64_t column = 0; column < job.columns; column += L::width) {
      if constexpr (sets_by_column) load_set(entries, job, column);
      if constexpr (channels_by_column) load_channel(entries, job, column);
      if constexpr (adds_up(Step)) {
        add_vector(job, entries, cotangent, column, load_data(input, column), L(job.share), sums);
      } else if constexpr (Step == NormStep::apply) {
        store_elements(entries.value(load_data(input, column)), result, column, job.streamed);
      } else if (has_slopes) {
        if constexpr (sets_by_column) load_entry<true>(entries.slope, job.slopes, column);
        store_elements(entries.gradient(load_data(cotangent, column), load_data(input, column)), result, column,
                       job.streamed);
      } else {
        store_elements(entries.gradient(load_data(cotangent, column)), result, column, job.streamed);
      }
    }
    if constexpr (adds_up(Step) && !sets_by_column) {
      T* totals = static_cast<T*>(job.row_sums) + row * sum_size;
      for (int i = 0; i < sum_size; ++i) totals[i] = hn::GetLane(hn::SumOfLanes(typename L::Tag(), sums[i].vector));
    }
  }
};

template <class T, bool IsComplex, NormLayout Layout>
NormKernel kernel_for_step(NormStep step) {
  constexpr int64_t width = Lanes<T>::width;
  switch (step) {
    case NormStep::means: return {Pass<T, IsComplex, Layout, NormStep::means>::run, width};
    case NormStep::moments: return {Pass<T, IsComplex, Layout, NormStep::moments>::run, width};
    case NormStep::apply: return {Pass<T, IsComplex, Layout, NormStep::apply>::run, width};
    case NormStep::gradient_sums: return {Pass<T, IsComplex, Layout, NormStep::gradient_sums>::run, width};
    default: return {Pass<T, IsComplex, Layout, NormStep::apply_gradient>::run, width};
  }
}

template <class T, bool IsComplex>
NormKernel kernel_for_layout(const NormProblem& problem) {
  switch (problem.layout) {
    case NormLayout::planes: return kernel_for_step<T, IsComplex, NormLayout::planes>(problem.step);
    case NormLayout::interleaved: return kernel_for_step<T, IsComplex, NormLayout::interleaved>(problem.step);
    default: return kernel_for_step<T, IsComplex, NormLayout::features>(problem.step);
  }
}

NormKernel norm_kernel(const NormProblem& problem) {
  switch (problem.arithmetic) {
    case f32: return kernel_for_layout<float, false>(problem);
    case f64: return kernel_for_layout<double, false>(problem);
    case cf32: return kernel_for_layout<float, true>(problem);
    default: return kernel_for_layout<double, true>(problem);
  }
}

}  // namespace
}  // namespace argand::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace argand::kernels::cpu {

HWY_EXPORT(norm_kernel);

NormKernel find_norm_kernel(const NormProblem& problem) { return HWY_DYNAMIC_DISPATCH(norm_kernel)(problem); }

}  // namespace argand::kernels::cpu
#endif
