// These folds combine the values that a scatter sends to one entry, on both back ends. Include this file after
// math/compensated_sum.inl, with plain numbers as lanes; Z is such a number, a Complex or int64_t.
//
// A fold starts as `of(value)`, takes in the fold of later values with `merge`, and ends as `result(count)`.

template <class T>
ARGAND_LANE T larger_part(T x) {
  return abs(x);
}
template <class T>
ARGAND_LANE T larger_part(Complex<T> z) {
  return abs(z.re) < abs(z.im) ? abs(z.im) : abs(z.re);
}

ARGAND_LANE float times_power_of_two(float x, int exponent) { return ::ldexpf(x, exponent); }
ARGAND_LANE double times_power_of_two(double x, int exponent) { return ::ldexp(x, exponent); }
template <class T>
ARGAND_LANE Complex<T> times_power_of_two(Complex<T> z, int exponent) {
  return {times_power_of_two(z.re, exponent), times_power_of_two(z.im, exponent)};
}

ARGAND_LANE int exponent_of(float x) { return ::ilogbf(x); }
ARGAND_LANE int exponent_of(double x) { return ::ilogb(x); }

template <class Z, bool Mean>
struct SumFold {
  static ARGAND_LANE SumFold of(Z x) { return {CompensatedSum<Z>::of(x)}; }
  ARGAND_LANE void merge(const SumFold& later) { sum.merge(later.sum); }
  ARGAND_LANE Z result(int64_t count) const {
    const int64_t divisor = Mean ? count : 1;
    if constexpr (std::is_integral_v<Z>) {
      const int64_t total = sum.divided_by(1);
      return total / divisor - (total % divisor < 0 ? 1 : 0);
    } else {
      return sum.divided_by(static_cast<decltype(larger_part(Z{}))>(divisor));
    }
  }

  CompensatedSum<Z> sum;
};

/// Holds a product as significand x 2^exponent x 0^zeros. Nothing overflows or underflows on the way, and any factor
/// can be divided out again.
template <class Z>
struct ProductFold {
  using T = decltype(larger_part(Z{}));

  static ARGAND_LANE ProductFold of(Z x) {
    if (!(x == Z{})) return ProductFold{x, 0, 0}.balanced();
    if constexpr (std::is_same_v<Z, T>) {
      return {copysign(T(1), x), 0, 1};
    } else {
      return {{1, 0}, 0, 1};
    }
  }
  ARGAND_LANE void merge(const ProductFold& later) {
    *this = ProductFold{significand * later.significand, exponent + later.exponent, zeros + later.zeros}.balanced();
  }
  ARGAND_LANE Z result(int64_t /*count*/ = 0) const {
    constexpr int64_t far = 4096;  // out of every range, yet an int
    if (zeros > 0) return significand * T(0);
    if (exponent == 0) return significand;
    return times_power_of_two(significand,
                              static_cast<int>(exponent < -far ? -far : (exponent > far ? far : exponent)));
  }
  ARGAND_LANE Z without(Z factor) const {
    const ProductFold own = of(factor);
    return ProductFold{significand / own.significand, exponent - own.exponent, zeros - own.zeros}.result();
  }

  ARGAND_LANE ProductFold balanced() const {
    const T size = larger_part(significand);
    if (!((size > T(0x1p30) && size < infinity<T>()) || (size > 0 && size < T(0x1p-30)))) return *this;
    const int shift = exponent_of(size);
    return {times_power_of_two(significand, -shift), exponent + shift, zeros};
  }

  Z significand;
  int64_t exponent, zeros;
};

template <>
struct ProductFold<int64_t> {
  static ARGAND_LANE ProductFold of(int64_t x) { return {static_cast<std::uint64_t>(x)}; }
  ARGAND_LANE void merge(const ProductFold& later) { product *= later.product; }
  ARGAND_LANE int64_t result(int64_t /*count*/) const { return static_cast<int64_t>(product); }

  std::uint64_t product;
};

template <class Fold>
concept HasCofactors = requires { &Fold::without; };

template <class T>
ARGAND_LANE bool is_smaller(T a, T b) {
  return a < b;
}
/// Moduli that would both overflow, or both lose digits as subnormal numbers, are compared while they are scaled.
template <class T>
ARGAND_LANE bool is_smaller(Complex<T> a, Complex<T> b) {
  const Ray<T> left(a);
  const Ray<T> right(b);
  return left.scaled.scale == right.scaled.scale ? left.scaled_length.value < right.scaled_length.value
                                                 : left.length() < right.length();
}

template <class Z, bool Largest>
struct ExtremeFold {
  static ARGAND_LANE ExtremeFold of(Z x) { return {x}; }
  ARGAND_LANE void merge(const ExtremeFold& later) {
    if (is_nan(best)) return;
    if (is_nan(later.best) || (Largest ? is_smaller(best, later.best) : is_smaller(later.best, best))) *this = later;
  }
  ARGAND_LANE Z result(int64_t /*count*/) const { return best; }

  Z best;
};

/// Calls `solve.operator()<Z, Fold>()` with the problem's types. The combiner is not `replace`.
template <class Solve>
void with_fold(const ScatterProblem& problem, const Solve& solve) {
  const auto with_number = [&]<class Z>(Z /*zero*/) {
    switch (problem.combiner) {
      case Combiner::mean: return solve.template operator()<Z, SumFold<Z, true>>();
      case Combiner::product: return solve.template operator()<Z, ProductFold<Z>>();
      case Combiner::max: return solve.template operator()<Z, ExtremeFold<Z, true>>();
      case Combiner::min: return solve.template operator()<Z, ExtremeFold<Z, false>>();
      default: return solve.template operator()<Z, SumFold<Z, false>>();
    }
  };
  switch (problem.table.dtype) {
    case f32: return with_number(float{});
    case f64: return with_number(double{});
    case cf32: return with_number(Complex<float>{});
    case cf64: return with_number(Complex<double>{});
    default: return with_number(int64_t{});
  }
}
