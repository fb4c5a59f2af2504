#pragma once

#include <argand/kernels/reduce.hpp>
#include <argand/tensor/apply.hpp>

#include <cmath>
#include <complex>

namespace argand::detail {

/// Whether the steps that deal with overflow, infinity and NaN can be skipped for this floating tensor. On the CPU that
/// takes one sum. On a GPU it is false, since asking would make the host wait: there, those steps always run.
/// They also run under a tracer, whose trace must hold for any values.
inline bool is_known_finite(const View& view) {
  if (view.count() == 0) return true;
  if (!view.device.is_cpu() || has_tracer()) return false;
  std::complex<double> total;
  const DType dtype = is_complex(view.dtype) ? cf64 : f64;
  kernels::reduce({kernels::Reducer::sum, view,
                   dense_view(&total, dtype, view.device, repeated(view.rank(), 1), row_major_order(view.rank()))});
  return std::isfinite(total.real() + total.imag());
}

inline bool is_known_finite(const Tensor& x) { return is_known_finite(view_of(x)); }

}  // namespace argand::detail
