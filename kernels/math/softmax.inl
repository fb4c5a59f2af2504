// This file holds what the passes of kernels/softmax.hpp do with one element, written once for every back end. Include
// it after network_formulas.inl.

/// A compensated sum, which collects each addition's rounding error by TwoSum. Its error does not grow with the number
/// of terms.
template <class L>
struct RunningSum {
  ARGAND_LANE RunningSum() : plain(0), lost(0) {}

  ARGAND_LANE void add(L term) {
    const L sum = plain + term;
    const L from_term = sum - plain;
    lost = lost + ((plain - (sum - from_term)) + (term - from_term));
    plain = sum;
  }
  ARGAND_LANE void scale(L factor) {
    plain = plain * factor;
    lost = lost * factor;
  }
  /// Beside an infinite sum, what was lost is NaN.
  ARGAND_LANE L value() const { return select(abs(plain) < infinity<L>(), plain + lost, plain); }

  L plain, lost;
};

/// A line is shifted by a number near its maximum, so that its terms exp(x - shift) stay in range. Their sum is called
/// its total.
template <class L>
struct SoftmaxFormula {
  explicit SoftmaxFormula(const SoftmaxProblem& problem)
      : logarithm(problem.logarithm), allows_hidden_lines(problem.allows_hidden_lines) {}

  /// Returns the least shift. It is finite, so that minus infinity always has the term 0.
  static ARGAND_LANE L least_shift() { return L(std::numeric_limits<Real<L>>::lowest()); }
  static ARGAND_LANE L masked(L x, L mask) { return AddMask<L>().value(x, mask); }
  static ARGAND_LANE L term(L x, L shift) { return exp(x - shift); }

  /// Returns the factor that turns the terms into the softmax.
  ARGAND_LANE L factor(L total) const {
    return allows_hidden_lines ? zero_where(total == L(0), L(1) / total) : L(1) / total;
  }
  /// The shift goes first, since adding it to the logarithm would round that away.
  static ARGAND_LANE L log_value(L x, L shift, L log_total) { return (x - shift) - log_total; }

  /// Returns 0 if either factor is 0. An element that is masked out may have any cotangent, and a line without a
  /// cotangent may be NaN.
  static ARGAND_LANE L strong_product(L a, L b) { return zero_where(a == L(0) || b == L(0), a * b); }
  /// Returns the softmax's gradient from its result y, the cotangent g, and the line's total of their strong products.
  static ARGAND_LANE L gradient(L y, L g, L total) { return strong_product(y, g - total); }
  /// Returns the gradient of log_softmax from its result y, the cotangent g, and the line's total of g.
  static ARGAND_LANE L log_gradient(L y, L g, L total) { return g - zero_where(total == L(0), total * exp(y)); }

  bool logarithm;
  bool allows_hidden_lines;
};
