#pragma once

#include <argand/kernels/cuda/scan/scan_lines.hpp>
#include <argand/kernels/cuda/support/numbers.cuh>
#include <argand/kernels/cuda/support/walk.cuh>

namespace argand::kernels::cuda {

#include <argand/kernels/math/scan_step.inl>

/// An operand of a scan, whose elements are found by the offset of their line and their step in time. Z is double,
/// Complex<double> or std::uint64_t.
struct ScanOperand {
  ScanOperand() = default;
  ScanOperand(const View& view, int dim, bool reverse, bool by_parts) {
    if (!view) return;
    elements = Elements(view);
    elements.complex = elements.complex && !by_parts;
    step = view.shape[dim] > 1 ? view.strides[dim] * element_size(view.dtype) : 0;
    if (!reverse) return;
    elements.data += (view.shape[dim] - 1) * step;
    step = -step;
  }

  ARGAND_LANE bool exists() const { return elements.data != nullptr; }

  template <class Z>
  ARGAND_LANE Z read(int64_t line, int64_t time) const {
    return loaded<Z>(elements, line + time * step);
  }
  template <class Z>
  ARGAND_LANE void write(int64_t line, int64_t time, Z z) const {
    if constexpr (std::is_integral_v<Z>) {
      as<Z>(elements.data + line + time * step) = z;
    } else {
      store(elements, line + time * step, z);
    }
  }

  Elements elements;
  int64_t step = 0;
};

template <class Z>
ARGAND_LANE Z one_of_type() {
  if constexpr (std::is_arithmetic_v<Z>) {
    return 1;
  } else {
    Z one{};
    one.re = decltype(one.re){1};
    return one;
  }
}

}  // namespace argand::kernels::cuda
