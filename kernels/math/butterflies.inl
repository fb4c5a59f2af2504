// These are the FFT's butterflies: forward transforms of 2, 4, 8 and 16 points, by radix-2 decimation in time. A back
// end includes this file after it has defined its lanes, and `fnma(a, b, c)` for c - a b.

/// Multiplies z by the twiddle factor w, with fused multiply-adds.
template <class L>
ARGAND_LANE Complex<L> turned(Complex<L> z, Complex<L> w) {
  return {fnma(z.im, w.im, z.re * w.re), fma(z.re, w.im, z.im * w.re)};
}

/// The radix-2 butterfly computes sum = a + w b and difference = a - w b, where w = exp(-2 pi i Sixteenths / 16).
template <int Sixteenths, class L>
ARGAND_LANE void join(Complex<L> a, Complex<L> b, Complex<L>& sum, Complex<L>& difference) {
  if constexpr (Sixteenths == 0) {
    sum = a + b;
    difference = a - b;
  } else if constexpr (Sixteenths == 4) {
    sum = {a.re + b.im, a.im - b.re};
    difference = {a.re - b.im, a.im + b.re};
  } else {
    // With the cosine factored out, the product and both sums are six multiply-adds.
    constexpr double cosines[] = {1, 0.92387953251128675613, 0.70710678118654752440, 0.38268343236508977173};
    constexpr double tangents[] = {0, 0.41421356237309504880, 1, 2.41421356237309504880};
    const L cosine(Sixteenths < 4 ? cosines[Sixteenths % 4] : -cosines[(8 - Sixteenths) % 4]);
    const L tangent(Sixteenths < 4 ? tangents[Sixteenths % 4] : -tangents[(8 - Sixteenths) % 4]);
    const Complex<L> sheared{fma(tangent, b.im, b.re), fnma(tangent, b.re, b.im)};
    sum = {fma(cosine, sheared.re, a.re), fma(cosine, sheared.im, a.im)};
    difference = {fnma(cosine, sheared.re, a.re), fnma(cosine, sheared.im, a.im)};
  }
}

template <int Radix, class L, int... K>
ARGAND_LANE void join_halves(const Complex<L>* even, const Complex<L>* odd, Complex<L>* bins,
                             std::integer_sequence<int, K...> /*bins of a half*/) {
  (join<16 / Radix * K>(even[K], odd[K], bins[K], bins[K + Radix / 2]), ...);
}

/// Transforms x[0], x[step], ... into `bins`. The radix is a power of two up to 16.
template <int Radix, class L>
ARGAND_LANE void even_butterfly(const Complex<L>* x, int64_t step, Complex<L>* bins) {
  if constexpr (Radix == 1) {
    bins[0] = x[0];
  } else {
    Complex<L> even[Radix / 2];
    Complex<L> odd[Radix / 2];
    even_butterfly<Radix / 2>(x, 2 * step, even);
    even_butterfly<Radix / 2>(x + step, 2 * step, odd);
    join_halves<Radix>(even, odd, bins, std::make_integer_sequence<int, Radix / 2>());
  }
}
