// Included after pair.inl.

/// A sum whose error does not grow with the number of terms, and that overflows only if its result does.
template <class T>
struct CarefulSum {
  static constexpr T headroom = 0x1p62;

  static ARGAND_LANE CarefulSum of(T x) { return {{x}, x * (1 / headroom)}; }
  /// Only -0 leaves every term as it is.
  static ARGAND_LANE CarefulSum none() { return of(-T(0)); }

  ARGAND_LANE void merge(const CarefulSum& other) {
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
  /// The plain sum over `headroom`, which has what a pair loses: infinities, and the sign of zero.
  T shrunk;
};

template <class T>
struct CarefulSum<Complex<T>> {
  static ARGAND_LANE CarefulSum of(Complex<T> z) { return {CarefulSum<T>::of(z.re), CarefulSum<T>::of(z.im)}; }
  static ARGAND_LANE CarefulSum none() { return {CarefulSum<T>::none(), CarefulSum<T>::none()}; }

  ARGAND_LANE void merge(const CarefulSum& other) {
    re.merge(other.re);
    im.merge(other.im);
  }
  ARGAND_LANE Complex<T> divided_by(T divisor) const { return {re.divided_by(divisor), im.divided_by(divisor)}; }

  CarefulSum<T> re, im;
};

/// Wraps around.
template <>
struct CarefulSum<int64_t> {
  static ARGAND_LANE CarefulSum of(int64_t x) { return {static_cast<std::uint64_t>(x)}; }
  static ARGAND_LANE CarefulSum none() { return {0}; }

  ARGAND_LANE void merge(const CarefulSum& other) { total += other.total; }
  ARGAND_LANE int64_t divided_by(int64_t /*divisor*/) const { return static_cast<int64_t>(total); }

  std::uint64_t total;
};
