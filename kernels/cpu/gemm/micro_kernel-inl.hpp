// This is the micro-kernel of every product: a register tile of real sums, which takes one rank-1 update for each step
// of the depth. The file is included once for each instruction set.
#if defined(ARGAND_KERNELS_CPU_MICRO_KERNEL_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef ARGAND_KERNELS_CPU_MICRO_KERNEL_INL
#undef ARGAND_KERNELS_CPU_MICRO_KERNEL_INL
#else
#define ARGAND_KERNELS_CPU_MICRO_KERNEL_INL
#endif

#include <argand/kernels/cpu/simd/lanes-inl.hpp>

HWY_BEFORE_NAMESPACE();
namespace argand::kernels::cpu::HWY_NAMESPACE {

inline constexpr int vector_registers = HWY_ARCH_X86 && HWY_TARGET > HWY_AVX3 ? 16 : 32;

template <class T, int Rows, int Vectors>
struct RegisterTile {
  using L = Lanes<T>;

  template <class Visit>
  HWY_INLINE void for_each(const Visit& visit) {
    HWY_UNROLL(24)
    for (int r = 0; r < Rows; ++r) {
      HWY_UNROLL(4)
      for (int v = 0; v < Vectors; ++v) visit(totals[r][v], r, v * L::width);
    }
  }

  HWY_INLINE void clear() {
    for_each([](L& total, int, int64_t) HWY_ATTR { total = L(0); });
  }
  HWY_INLINE void load(const T* sums, int64_t row_step) {
    for_each([&](L& total, int row, int64_t column) HWY_ATTR { total = L::load(sums + row * row_step + column); });
  }
  HWY_INLINE void add(const T* sums, int64_t row_step) {
    for_each([&](L& total, int row, int64_t column)
                 HWY_ATTR { total = total + L::load(sums + row * row_step + column); });
  }
  HWY_INLINE void store(T* sums, int64_t row_step) {
    for_each([&](L& total, int row, int64_t column) HWY_ATTR { total.store(sums + row * row_step + column); });
  }

  /// Adds left[row][k] * factors.
  HWY_INLINE void add_products(const T* const (&left)[Rows], int64_t k, const L (&factors)[Vectors]) {
    HWY_UNROLL(24)
    for (int r = 0; r < Rows; ++r) {
      const L number = L::broadcast(left[r][k]);
      HWY_UNROLL(4)
      for (int v = 0; v < Vectors; ++v) totals[r][v] = fma(number, factors[v], totals[r][v]);
    }
  }

  /// Adds left[row][k * left_step] * right[k * right_step + column] for each k below `depth`.
  HWY_INLINE void multiply(const T* const (&left)[Rows], int64_t left_step, const T* right, int64_t right_step,
                           int64_t depth) {
    const T* const end = right + depth * right_step;
    HWY_UNROLL(2)
    for (int64_t k = 0; right != end; right += right_step, k += left_step) {
      L factors[Vectors];
      HWY_UNROLL(4)
      for (int v = 0; v < Vectors; ++v) factors[v] = L::load(right + v * L::width);
      add_products(left, k, factors);
    }
  }

  L totals[Rows][Vectors];
};

}  // namespace argand::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
