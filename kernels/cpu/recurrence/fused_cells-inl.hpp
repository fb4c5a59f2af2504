// These run the formulas of kernels/math/cells.inl on CellRows. The file is included once for each instruction set.
#if defined(ARGAND_KERNELS_CPU_FUSED_CELLS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef ARGAND_KERNELS_CPU_FUSED_CELLS_INL
#undef ARGAND_KERNELS_CPU_FUSED_CELLS_INL
#else
#define ARGAND_KERNELS_CPU_FUSED_CELLS_INL
#endif

#include <argand/kernels/cpu/recurrence/sequence_kernels.hpp>
#include <argand/kernels/cpu/support/caches.hpp>

#include <array>
#include <cstring>

#include <argand/kernels/cpu/recurrence/paired_lanes-inl.hpp>

#undef ARGAND_CALLED
#define ARGAND_CALLED HWY_INLINE

HWY_BEFORE_NAMESPACE();
namespace argand::kernels::cpu::HWY_NAMESPACE::fused_cells {

#include <argand/kernels/math/gates.inl>
#include <argand/kernels/math/holomorphic.inl>

#include <argand/kernels/math/cells.inl>

template <class T>
using CellLanes = std::conditional_t<std::is_same_v<T, float>, PairedLanes, Lanes<T>>;

HWY_INLINE Complex<Lanes<double>> load_complex(const double* from) { return load_elements<double, true>(from, 0); }
HWY_INLINE Complex<PairedLanes> load_complex(const float* from) {
  Complex<Lanes<float>> low = load_elements<float, true>(from, 0);
  Complex<Lanes<float>> high = load_elements<float, true>(from, Lanes<float>::width);
  return {{low.re, high.re}, {low.im, high.im}};
}
HWY_INLINE void store_complex(Complex<Lanes<double>> z, double* to) { store_elements(z, to, 0); }
HWY_INLINE void store_complex(Complex<PairedLanes> z, float* to) {
  store_elements(Complex<Lanes<float>>{z.re.low, z.im.low}, to, 0);
  store_elements(Complex<Lanes<float>>{z.re.high, z.im.high}, to, Lanes<float>::width);
}

/// Stands for the adjoining units of one row that fill the lanes.
template <class T, bool IsGru, bool IsComplex, bool IsGradient>
struct Units {
  using L = CellLanes<T>;
  using Z = std::conditional_t<IsComplex, Complex<L>, L>;
  using At = CellOperand;
  static constexpr int parts = IsComplex ? 2 : 1;
  static constexpr int candidate = 2;

  /// The products have already added the biases.
  struct Layout {
    static constexpr bool has(At operand) { return operand == At::through_weight; }
    bool keeps_sums;
  };

  HWY_INLINE Z load(At operand, int block) const {
    switch (operand) {
      case At::sums: return IsGradient ? load(rows.sums, block) : load(rows.from_hidden, block, candidate);
      case At::projected: return load(rows.from_input, block, candidate);
      case At::before: return IsGradient ? load(rows.before, block) : load(rows.state[block], 0, 0);
      case At::after: return load(rows.after, block);
      case At::for_after: return block == 0 ? load(rows.output, 0) : load(rows.state[1], 0, 0);
      case At::through_weight: return load(rows.state[0], 0, 0);
      default: return zero();
    }
  }

  HWY_INLINE void store(At operand, int block, Z z) const {
    if (operand == At::sums) return store(rows.sums, block, z);
    if (operand == At::for_sums) {
      if (!IsGru || block != 3) store(rows.from_hidden, block, candidate, z);
      if (IsGru && block != 2) store(rows.from_input, block == 3 ? candidate : block, candidate, z);
      return;
    }
    store(rows.state[block], 0, 0, z);
    if (!IsGradient && block == 0) store(rows.output, 0, z);
    if (!IsGradient && layout.keeps_sums) store(rows.after, block, z);
  }

  static HWY_INLINE Z zero() {
    if constexpr (IsComplex) {
      return {L(0), L(0)};
    } else {
      return L(0);
    }
  }

  HWY_INLINE T* address(const ElementRows<T>& array, int block) const {
    T* first = array.data + row * array.row_step + block * array.block_step + column * parts;
    prefetch_ahead<sizeof(Z), Cache::second>(first, array.ahead * int64_t{sizeof(T)});
    return first;
  }
  HWY_INLINE Z load(const ElementRows<T>& array, int block) const {
    if constexpr (IsComplex) {
      return load_complex(address(array, block));
    } else {
      return L::load(address(array, block));
    }
  }
  HWY_INLINE void store(const ElementRows<T>& array, int block, Z z) const {
    if constexpr (IsComplex) {
      store_complex(z, address(array, block));
    } else {
      z.store(address(array, block));
    }
  }

  // Only `complex_block` has an imaginary plane.
  HWY_INLINE Z load(const PlanarRows<T>& array, int block, [[maybe_unused]] int complex_block) const {
    const T* first = array.data + row * array.row_step + column;
    L re = L::load(first + block * rows.units);
    if constexpr (IsComplex) {
      return {re, block == complex_block ? L::load(first + array.imaginary) : L(0)};
    } else {
      return re;
    }
  }
  HWY_INLINE void store(const PlanarRows<T>& array, int block, [[maybe_unused]] int complex_block, Z z) const {
    T* first = array.data + row * array.row_step + column;
    if constexpr (IsComplex) {
      z.re.store(first + block * rows.units);
      if (block == complex_block) z.im.store(first + array.imaginary);
    } else {
      z.store(first + block * rows.units);
    }
  }

  const CellRows<T>& rows;
  Layout layout;
  int64_t row, column;
};

template <class T, bool IsGru, bool IsComplex, bool IsGradient>
HWY_NOINLINE void run_whole_lanes(const CellRows<T>& operands, Range rows, int64_t columns) {
  using Some = Units<T, IsGru, IsComplex, IsGradient>;
  using L = typename Some::L;
  using Z = typename Some::Z;
  using Step = std::conditional_t<IsGru, GruStep<L, Z>, LstmStep<L, Z>>;
  using Gradient = std::conditional_t<IsGru, GruGradient<L, Z>, LstmGradient<L, Z>>;
  // No store can alias this copy, so its members need not be read again after each.
  const CellRows<T> own = operands;
  for (int64_t row = rows.begin; row < rows.end; ++row) {
    for (int64_t column = 0; column < columns; column += L::width) {
      std::conditional_t<IsGradient, Gradient, Step>().apply(Some{own, {own.sums.data != nullptr}, row, column});
    }
  }
}

/// Runs the units from `first` on, which do not fill the lanes. The tensors' elements pass through buffers. In the
/// workspace the spare lanes spill into the next block, so this must run before the other units do.
template <class T>
HWY_NOINLINE void run_last_units(void (*run)(const CellRows<T>&, Range, int64_t), const CellRows<T>& operands,
                                 Range rows, int64_t first, int parts, int state_parts, bool is_gradient) {
  constexpr int64_t length = 2 * CellLanes<T>::width;
  constexpr int64_t most_rows = 4;
  constexpr std::array tensors = {&CellRows<T>::output, &CellRows<T>::sums, &CellRows<T>::before, &CellRows<T>::after};
  const std::array blocks = {1, 4, state_parts, state_parts};
  const std::size_t bytes = (operands.units - first) * parts * sizeof(T);
  alignas(64) T buffers[most_rows][9][length];
  if (is_gradient) std::memset(buffers, 0, sizeof(buffers));
  for (int64_t i = 0; i < rows.pieces(most_rows); ++i) {
    const Range some = rows.piece(i, most_rows);
    CellRows<T> staged = operands;
    for (PlanarRows<T>* array : {&staged.from_input, &staged.from_hidden, &staged.state[0], &staged.state[1]}) {
      array->data += some.begin * array->row_step + first;
    }
    for (int which = 0, slot = 0; which < 4; slot += blocks[which++]) {
      if ((operands.*tensors[which]).data != nullptr) staged.*tensors[which] = {buffers[0][slot], 9 * length, length};
    }
    if (!is_gradient) run(staged, {0, some.size()}, 1);
    for (int which = 0, slot = 0; which < 4; slot += blocks[which++]) {
      const ElementRows<T>& array = operands.*tensors[which];
      for (int64_t row = some.begin; array.data != nullptr && row < some.end; ++row) {
        for (int block = 0; block < blocks[which]; ++block) {
          T* elements = array.data + row * array.row_step + block * array.block_step + first * parts;
          T* buffer = buffers[row - some.begin][slot + block];
          std::memcpy(is_gradient ? buffer : elements, is_gradient ? elements : buffer, bytes);
        }
      }
    }
    if (is_gradient) run(staged, {0, some.size()}, 1);
  }
}

template <class T, bool IsGru, bool IsComplex, bool IsGradient>
void run_cells(const CellRows<T>& operands, Range rows) {
  constexpr auto run = run_whole_lanes<T, IsGru, IsComplex, IsGradient>;
  const int64_t whole = operands.units / CellLanes<T>::width * CellLanes<T>::width;
  if (whole < operands.units) run_last_units(run, operands, rows, whole, IsComplex ? 2 : 1, IsGru ? 1 : 2, IsGradient);
  run(operands, rows, whole);
}

template <class T, bool IsGru>
typename SequenceKernels<T>::Cells find_cells(bool complex, bool gradient) {
  if (complex) return gradient ? run_cells<T, IsGru, true, true> : run_cells<T, IsGru, true, false>;
  return gradient ? run_cells<T, IsGru, false, true> : run_cells<T, IsGru, false, false>;
}

template <class T>
typename SequenceKernels<T>::Cells cells_for(CellKind kind, bool complex, bool gradient) {
  return kind == CellKind::gru ? find_cells<T, true>(complex, gradient) : find_cells<T, false>(complex, gradient);
}

}  // namespace argand::kernels::cpu::HWY_NAMESPACE::fused_cells
HWY_AFTER_NAMESPACE();

#endif
