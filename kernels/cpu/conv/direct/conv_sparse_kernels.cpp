#include <argand/kernels/cpu/conv/direct/conv_sparse_kernels.hpp>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "argand/kernels/cpu/conv/direct/conv_sparse_kernels.cpp"
#include <hwy/foreach_target.h>

#include <argand/kernels/cpu/simd/lanes-inl.hpp>

HWY_BEFORE_NAMESPACE();
namespace argand::kernels::cpu::HWY_NAMESPACE {
namespace {

using L = Lanes<float>;

void add_rows(std::span<const SparseTerm> terms, const PlanarRow& rows, const PlanarRow& sums, int64_t vectors) {
  constexpr int block = SparseKernels::block;
  for (int64_t first = 0; first < vectors; first += block) {
    L re[block];
    L im[block];
    HWY_UNROLL(4)
    for (int v = 0; v < block; ++v) re[v] = im[v] = L(0);
    for (const SparseTerm& term : terms) {
      const L a = L::broadcast(term.re);
      const L b = L::broadcast(term.im);
      HWY_UNROLL(4)
      for (int v = 0; v < block; ++v) {
        const L x = L::load(rows.re + term.offset + rows.offsets[first + v]);
        const L y = L::load(rows.im + term.offset + rows.offsets[first + v]);
        re[v] = hn::NegMulAdd(b.vector, y.vector, fma(a, x, re[v]).vector);
        im[v] = fma(b, x, fma(a, y, im[v]));
      }
    }
    HWY_UNROLL(4)
    for (int v = 0; v < block; ++v) {
      const int64_t at = sums.offsets[first + v];
      (L::load(sums.re + at) + re[v]).store(sums.re + at);
      (L::load(sums.im + at) + im[v]).store(sums.im + at);
    }
  }
}

constexpr SparseKernels table{L::width, add_rows};

const SparseKernels* sparse_kernels_here() { return &table; }

}  // namespace
}  // namespace argand::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace argand::kernels::cpu {

HWY_EXPORT(sparse_kernels_here);

const SparseKernels& sparse_kernels() { return *HWY_DYNAMIC_DISPATCH(sparse_kernels_here)(); }

}  // namespace argand::kernels::cpu
#endif
