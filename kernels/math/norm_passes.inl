// This file holds what the steps of kernels/norm.hpp do with one element, written once for every back end. Include it
// after complex.inl. Z is a lane or a complex pair of lanes. Nothing in a matrix product is fused, so that equal terms
// cancel exactly.

template <class Z, class L>
ARGAND_LANE Z vector_at(const L* numbers) {
  if constexpr (std::is_same_v<Z, L>) {
    return numbers[0];
  } else {
    return {numbers[0], numbers[1]};
  }
}

template <class L>
ARGAND_LANE void put_vector(L* numbers, L x) {
  numbers[0] = x;
}
template <class L>
ARGAND_LANE void put_vector(L* numbers, Complex<L> z) {
  numbers[0] = z.re;
  numbers[1] = z.im;
}

// These multiply by the matrix of a record, or by its transpose.

template <class L>
ARGAND_LANE L times(const L* record, L x) {
  return record[1] * x;
}
template <class L>
ARGAND_LANE Complex<L> times(const L* record, Complex<L> z) {
  return {record[2] * z.re + record[3] * z.im, record[4] * z.re + record[5] * z.im};
}
template <class L>
ARGAND_LANE L transposed_times(const L* record, L x) {
  return record[1] * x;
}
template <class L>
ARGAND_LANE Complex<L> transposed_times(const L* record, Complex<L> z) {
  return {record[2] * z.re + record[4] * z.im, record[3] * z.re + record[5] * z.im};
}

/// Adds a vector, and after it the sum of its parts' magnitudes.
template <class L>
ARGAND_LANE void add_with_magnitude(L* sums, L x) {
  sums[0] = sums[0] + x;
  sums[1] = sums[1] + abs(x);
}
template <class L>
ARGAND_LANE void add_with_magnitude(L* sums, Complex<L> z) {
  put_vector(sums, vector_at<Complex<L>>(sums) + z);
  sums[2] = sums[2] + (abs(z.re) + abs(z.im));
}

/// Adds a and a b^T to a record.
template <class L>
ARGAND_LANE void add_products(L* record, L a, L b) {
  record[0] = record[0] + a;
  record[1] = fma(a, b, record[1]);
}
template <class L>
ARGAND_LANE void add_products(L* record, Complex<L> a, Complex<L> b) {
  record[0] = record[0] + a.re;
  record[1] = record[1] + a.im;
  record[2] = fma(a.re, b.re, record[2]);
  record[3] = fma(a.re, b.im, record[3]);
  record[4] = fma(a.im, b.re, record[4]);
  record[5] = fma(a.im, b.im, record[5]);
}

/// Holds an element's entries in the tables, and the formulas that use them.
template <class L, class Z>
struct NormEntries {
  static constexpr int parts = std::is_same_v<Z, L> ? 1 : 2;
  static constexpr int size = record_size(parts);

  ARGAND_LANE Z deviation(Z x) const { return x * pivot[parts] - vector_at<Z>(pivot); }
  ARGAND_LANE Z standardized(Z x) const { return times(frame, deviation(x) - vector_at<Z>(frame)); }
  ARGAND_LANE Z value(Z x) const { return times(affine, standardized(x)) + vector_at<Z>(affine); }

  ARGAND_LANE Z weighted(Z g) const { return transposed_times(affine, g); }
  ARGAND_LANE Z gradient(Z g, Z x) const {
    // The scale goes into the whitener first, since either alone may take the cotangent out of range.
    L whitener[size];
    for (int i = 0; i < size; ++i) whitener[i] = frame[i] * pivot[parts];
    return transposed_times(whitener, weighted(g) - vector_at<Z>(slope) - times(slope, standardized(x)));
  }
  /// This is the gradient under constant statistics, whose scale is 1.
  ARGAND_LANE Z gradient(Z g) const { return transposed_times(frame, weighted(g)); }

  /// The pivot is followed by the scale.
  L pivot[parts + 1], frame[size], affine[size], slope[size];
};
