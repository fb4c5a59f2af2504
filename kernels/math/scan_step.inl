// This is one step of a first-order recurrence, for any lane type. Include it after complex.inl.

/// Returns a h + b. Integers wrap around.
template <class L>
ARGAND_LANE L multiply_add(L a, L h, L b) {
  if constexpr (std::is_integral_v<L>) {
    return a * h + b;
  } else {
    return fma(a, h, b);
  }
}
template <class L>
ARGAND_LANE Complex<L> multiply_add(L a, Complex<L> h, Complex<L> b) {
  return {fma(a, h.re, b.re), fma(a, h.im, b.im)};
}
template <class L>
ARGAND_LANE Complex<L> multiply_add(Complex<L> a, Complex<L> h, Complex<L> b) {
  return {fma(a.re, h.re, fma(-a.im, h.im, b.re)), fma(a.re, h.im, fma(a.im, h.re, b.im))};
}

/// A factor of 0 restarts the recurrence, whatever the state was.
template <class Factor, class Z>
ARGAND_LANE Z scan_step(Factor a, Z h, Z b) {
  return select(a == zero_like(a), b, multiply_add(a, h, b));
}
