// These formulas turn a spectrum into the levels of its bands, and go back for the gradient. Include this file after
// formulas.inl, in the same way.

/// The part of a filter bank's row or column outside which it is zero.
struct Span {
  std::int64_t begin;
  std::int64_t end;
};

template <class Weights>
ARGAND_LANE Span nonzero_span(std::int64_t count, const Weights& weight) {
  Span span{0, count};
  while (span.begin < span.end && weight(span.begin) == 0) ++span.begin;
  while (span.begin < span.end && weight(span.end - 1) == 0) --span.end;
  return span;
}

/// Holds what a band passes back to its bins in the backward pass.
template <class L>
struct BandGradient {
  L strength;
  /// The moduli of the bins are multiplied by this before they are raised to a power.
  L factor;
};

/// Holds the constants and formulas of a SpectrumProblem. `weight(i)` gives a number, and `bin(k)` and
/// `band_gradient(b)` give lanes.
template <class L>
struct Levels {
  using T = Real<L>;

  explicit Levels(const SpectrumProblem& problem)
      : power(static_cast<T>(problem.power)),
        log_factor(static_cast<T>(problem.log_factor)),
        headroom(static_cast<T>(problem.headroom())),
        root_headroom(static_cast<T>(std::pow(problem.headroom(), std::min(problem.power, 2.0) / 2))),
        log_headroom(static_cast<T>(std::log(problem.headroom()))),
        log_least(static_cast<T>(problem.log_factor == 0 ? 0 : std::log(problem.least))) {}

  template <class Weights, class Bins>
  ARGAND_LANE L value(Span span, const Weights& weight, const Bins& bin) const {
    const Band band = measure(span, weight, bin);
    if (log_factor == 0) {
      const L root = raised(band.peak, power / 2) * L(root_headroom);
      return zero_where(band.sum == L(0), band.sum * root * root);
    }
    const L level = logarithm(band);
    return L(log_factor) * select(level < L(log_least), L(log_least), level);
  }

  template <class Weights, class Bins>
  ARGAND_LANE BandGradient<L> band_gradient_of(L cotangent, Span span, const Weights& weight, const Bins& bin) const {
    if (log_factor == 0) return {cotangent * L(power), L(headroom)};
    const Band band = measure(span, weight, bin);
    const auto is_idle = cotangent == L(0) || logarithm(band) < L(log_least);
    return {zero_where(is_idle, cotangent * L(power * log_factor) / band.sum), band.shrink};
  }

  /// Returns the gradient of one bin, from the bands in `span`. It is 0 at 0, whatever the power.
  template <class Weights, class BandGradients>
  ARGAND_LANE Complex<L> gradient(Complex<L> z, Span span, const Weights& weight,
                                  const BandGradients& band_gradient) const {
    const Ray<L> ray(z);
    L total(0);
    for (std::int64_t b = span.begin; b < span.end; ++b) {
      const BandGradient<L> band = band_gradient(b);
      const L slope = raised(ray.length() * band.factor, power - 1) * band.factor;
      total = total + zero_where(band.strength == L(0), L(weight(b)) * band.strength * slope);
    }
    return zero_where(ray.is_zero() || total == L(0), total * ray.direction());
  }

  T power, log_factor, headroom, root_headroom, log_headroom, log_least;

 private:
  /// A band's sum is `sum` times `peak` to the power.
  struct Band {
    L sum, peak, shrink;
  };

  static ARGAND_LANE L raised(L x, T exponent) {
    if (exponent == 1) return x;
    if (exponent == T(0.5)) return sqrt(x);
    return exponent == 0 ? L(1) : pow(x, L(exponent));
  }

  template <class Weights, class Bins>
  ARGAND_LANE Band measure(Span span, const Weights& weight, const Bins& bin) const {
    L peak(std::numeric_limits<T>::min());
    for (std::int64_t k = span.begin; k < span.end; ++k) {
      const Complex<L> z = bin(k);
      const L larger = select(abs(z.re) < abs(z.im), abs(z.im), abs(z.re));
      peak = select(peak < larger, larger, peak);
    }
    const L shrink = L(1) / peak;
    L sum(0);
    for (std::int64_t k = span.begin; k < span.end; ++k) {
      sum = fma(L(weight(k)), raised(squared_modulus(bin(k) * shrink), power / 2), sum);
    }
    return {sum, peak, shrink};
  }

  ARGAND_LANE L logarithm(const Band& band) const {
    return fma(L(power), log(band.peak) + L(log_headroom), log(band.sum));
  }
};
