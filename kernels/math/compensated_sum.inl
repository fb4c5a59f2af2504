// This file holds compensated summation on plain numbers. Include it after pair.inl.

/// A sum in double-word arithmetic. Its error does not grow with the number of terms, and it overflows only if its
/// result does.
template <class T>
struct CompensatedSum {
  static constexpr T headroom = 0x1p62;

  static ARGAND_LANE CompensatedSum of(T x) { return {{x}, x * (1 / headroom)}; }
  /// The empty sum is -0, since only that leaves every term as it is.
  static ARGAND_LANE CompensatedSum none() { return of(-T(0)); }

  ARGAND_LANE void merge(const CompensatedSum& other) {
    total = total + other.total;
    shrunk += other.shrunk;
  }

  ARGAND_LANE T divided_by(T divisor) const {
    const bool special = !is_finite(total.high) || (total.high == 0 && shrunk == 0);
    if (special) return shrunk / divisor * headroom;
    // With the remainder, the mean of equal numbers is that number.
    const T estimate = total.high / divisor;
    const T remainder = fma(-estimate, divisor, total.high) + total.low;
    return is_finite(remainder) && remainder != 0 ? estimate + remainder / divisor : estimate;
  }

  Pair<T> total;
  /// The plain sum divided by `headroom`. It keeps what a pair loses: infinities, and the sign of zero.
  T shrunk;
};

template <class T>
struct CompensatedSum<Complex<T>> {
  static ARGAND_LANE CompensatedSum of(Complex<T> z) {
    return {CompensatedSum<T>::of(z.re), CompensatedSum<T>::of(z.im)};
  }
  static ARGAND_LANE CompensatedSum none() { return {CompensatedSum<T>::none(), CompensatedSum<T>::none()}; }

  ARGAND_LANE void merge(const CompensatedSum& other) {
    re.merge(other.re);
    im.merge(other.im);
  }
  ARGAND_LANE Complex<T> divided_by(T divisor) const { return {re.divided_by(divisor), im.divided_by(divisor)}; }

  CompensatedSum<T> re, im;
};

/// A sum of integers wraps around.
template <>
struct CompensatedSum<int64_t> {
  static ARGAND_LANE CompensatedSum of(int64_t x) { return {static_cast<std::uint64_t>(x)}; }
  static ARGAND_LANE CompensatedSum none() { return {0}; }

  ARGAND_LANE void merge(const CompensatedSum& other) { total += other.total; }
  ARGAND_LANE int64_t divided_by(int64_t /*divisor*/) const { return static_cast<int64_t>(total); }

  std::uint64_t total;
};
