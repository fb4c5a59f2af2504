// This is double-word (double-double) arithmetic on plain numbers. Include it after complex.inl.

template <class T>
ARGAND_LANE bool is_finite(T x) {
  return abs(x) < infinity<T>();
}

/// The unevaluated sum high + low has nearly twice the digits of T.
template <class T>
struct Pair {
  T high;
  T low = 0;

  /// This is Knuth's TwoSum.
  static ARGAND_LANE Pair exact_sum(T a, T b) {
    const T sum = a + b;
    const T from_b = sum - a;
    return {sum, (a - (sum - from_b)) + (b - from_b)};
  }
  static ARGAND_LANE Pair reciprocal(int whole) {
    const auto n = static_cast<T>(whole);
    return {1 / n, fma(-1 / n, n, T(1)) / n};
  }

  ARGAND_LANE Pair operator-() const { return {-high, -low}; }
  ARGAND_LANE Pair operator+(Pair other) const {
    const Pair sum = exact_sum(high, other.high);
    return exact_sum(sum.high, sum.low + (low + other.low));
  }
  ARGAND_LANE Pair operator-(Pair other) const { return *this + -other; }
  ARGAND_LANE Pair operator*(Pair other) const {
    const T product = high * other.high;
    return exact_sum(product, fma(high, other.low, fma(low, other.high, fma(high, other.high, -product))));
  }
  ARGAND_LANE Pair operator*(T other) const { return *this * Pair{other}; }
  ARGAND_LANE Pair operator/(Pair other) const {
    const T estimate = high / other.high;
    return exact_sum(estimate, (*this - other * estimate).high / other.high);
  }
};
