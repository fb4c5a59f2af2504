// This is pow on the CPU's lanes. lanes-inl.hpp includes it, after formulas.inl.

// exp(b log a) multiplies the logarithm's error by up to 700, and there is no wider lane to absorb it.
inline HWY_NOINLINE Lanes<double> pow(Lanes<double> a, Lanes<double> b) {
  using L = Lanes<double>;
  return patched(b == L(0), L(1), +[](double base, double power) { return std::pow(base, power); }, a, b);
}

/// Holds float lanes that are read and written as double lanes, starting at lane `i`.
class Doubles {
 public:
  static constexpr int step = Lanes<double>::width;

  HWY_INLINE explicit Doubles(Lanes<float> x) { x.store(numbers_); }

  HWY_INLINE Lanes<double> get(int i) const {
    return hn::PromoteTo(Lanes<double>::Tag(), hn::LoadU(Tag(), numbers_ + i));
  }
  HWY_INLINE void set(int i, Lanes<double> x) {
#if HWY_TARGET == HWY_SCALAR  // whose DemoteTo saturates instead of overflowing
    numbers_[i] = static_cast<float>(hn::GetLane(x.vector));
#else
    hn::StoreU(hn::DemoteTo(Tag(), x.vector), Tag(), numbers_ + i);
#endif
  }
  HWY_INLINE Lanes<float> floats() const { return Lanes<float>::load(numbers_); }

 private:
  using Tag = hn::Rebind<float, Lanes<double>::Tag>;

  float numbers_[Lanes<float>::width];
};

/// Evaluates c0 + c1 x + ... + c7 x^7 by Estrin's scheme, in three rounds of independent steps.
HWY_INLINE Lanes<double> polynomial(Lanes<double> x, double c0, double c1, double c2, double c3, double c4, double c5,
                                    double c6, double c7) {
  using L = Lanes<double>;
  const L square = x * x;
  return fma(fma(fma(L(c7), x, L(c6)), square, fma(L(c5), x, L(c4))), square * square,
             fma(fma(L(c3), x, L(c2)), square, fma(L(c1), x, L(c0))));
}

/// Computes a^b to 31 bits, for finite floats and an `a` that is not negative. Results far out of a float's range are
/// clamped.
HWY_INLINE Lanes<double> rough_power(Lanes<double> a, Lanes<double> b) {
  using L = Lanes<double>;
  const hn::RebindToUnsigned<L::Tag> bits;
  const auto bits_of = [&](L x) HWY_ATTR { return hn::BitCast(bits, x.vector); };
  // a = m 2^e, with m between sqrt(1/2) and sqrt(2)
  const auto biased = hn::ShiftRight<52>(bits_of(a * L(std::numbers::sqrt2)));
  const L e = L(hn::BitCast(L::Tag(), hn::Or(biased, bits_of(L(0x1p52))))) - L(0x1p52 + 1023);
  const L m = hn::BitCast(L::Tag(), hn::Sub(hn::Add(bits_of(a), bits_of(L(1))), hn::ShiftLeft<52>(biased)));
  const L s = (m - L(1)) / (m + L(1));
  // log2 m = 2 atanh(s) / log 2
  const L series = L(2 * std::numbers::log2e) *
                   polynomial(s * s, 1, 1 / 3.0, 1 / 5.0, 1 / 7.0, 1 / 9.0, 1 / 11.0, 1 / 13.0, 1 / 15.0);
  const L unbounded = b * select(a == L(0), L(-1e200), fma(series, s, e));
  const L exponent = hn::Min(hn::Max(unbounded.vector, L(-200).vector), L(200).vector);
  // Adding this rounds to a whole number, which then stands in the low bits.
  const L shifted = exponent + L(0x1.8p52);
  const L rest = (exponent - (shifted - L(0x1.8p52))) * L(std::numbers::ln2);
  const L power =
      fma(polynomial(rest, 1, 1 / 2.0, 1 / 6.0, 1 / 24.0, 1 / 120.0, 1 / 720.0, 1 / 5040.0, 1 / 40'320.0), rest, L(1));
  return hn::BitCast(L::Tag(), hn::Add(bits_of(power), hn::ShiftLeft<52>(bits_of(shifted))));
}

/// The power is computed in double lanes, so that exact ones such as 3^2 come out exactly.
inline HWY_NOINLINE Lanes<float> pow(Lanes<float> a, Lanes<float> b) {
  using L = Lanes<float>;
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2  // where reading two halves back as one vector would stall
  const hn::Half<L::Tag> half;
  const auto power_of = [&](auto bases, auto powers) HWY_ATTR {
    const Lanes<double>::Tag wide;
    return hn::DemoteTo(half, rough_power(hn::PromoteTo(wide, bases), hn::PromoteTo(wide, powers)).vector);
  };
  const L magnitude = hn::Combine(L::Tag(), power_of(hn::UpperHalf(half, abs(a).vector), hn::UpperHalf(half, b.vector)),
                                  power_of(hn::LowerHalf(half, abs(a).vector), hn::LowerHalf(half, b.vector)));
#else
  Doubles bases(abs(a));
  const Doubles powers(b);
  for (int i = 0; i < L::width; i += Doubles::step) bases.set(i, rough_power(bases.get(i), powers.get(i)));
  const L magnitude = bases.floats();
#endif
  const auto whole = L(hn::Floor(b.vector)) == b;
  const auto odd = whole && !(L(hn::Floor((b * L(0.5)).vector)) == b * L(0.5));
  const L largest(std::numeric_limits<float>::max());
  return patched(
      abs(a) <= largest && abs(b) <= largest && magnitude < largest && (whole || a >= L(0)),
      select(odd, copysign(magnitude, a), magnitude), +[](float base, float power) { return std::pow(base, power); }, a,
      b);
}

/// This also uses double lanes, since exp turns the rounding of b log a into a relative error as many times larger.
inline HWY_NOINLINE Complex<Lanes<float>> pow(Complex<Lanes<float>> a, Complex<Lanes<float>> b) {
  using Wide = Complex<Lanes<double>>;
  Doubles re(a.re);
  Doubles im(a.im);
  const Doubles power_re(b.re);
  const Doubles power_im(b.im);
  for (int i = 0; i < Lanes<float>::width; i += Doubles::step) {
    const Wide result = pow<Lanes<double>>(Wide{re.get(i), im.get(i)}, Wide{power_re.get(i), power_im.get(i)});
    re.set(i, result.re);
    im.set(i, result.im);
  }
  return {re.floats(), im.floats()};
}

/// For the same reason, b log a is formed in long doubles, and what a double drops of it corrects the result.
inline HWY_NOINLINE Complex<Lanes<double>> pow(Complex<Lanes<double>> a, Complex<Lanes<double>> b) {
  using L = Lanes<double>;
  double parts[4][L::width];
  for (int i = 0; i < L::width; ++i) {
    const long double re = hn::ExtractLane(a.re.vector, i);
    const long double im = hn::ExtractLane(a.im.vector, i);
    const long double log_modulus = std::log(re * re + im * im) / 2;
    const long double angle = std::atan2(im, re);
    const double power_re = hn::ExtractLane(b.re.vector, i);
    const double power_im = hn::ExtractLane(b.im.vector, i);
    const long double exponent[] = {log_modulus * power_re - angle * power_im,
                                    log_modulus * power_im + angle * power_re};
    for (int part = 0; part < 2; ++part) {
      parts[part][i] = static_cast<double>(exponent[part]);
      parts[2 + part][i] = static_cast<double>(exponent[part] - parts[part][i]);
    }
  }
  const Complex<L> rough = exp(Complex<L>{L::load(parts[0]), L::load(parts[1])});
  const Complex<L> dropped = {L::load(parts[2]), L::load(parts[3])};
  const Complex<L> result = rough + rough * dropped;
  const auto regular = abs(result.re) < infinity<L>() && abs(result.im) < infinity<L>() && abs(dropped.im) < L(0x1p-27);
  return regular.all() ? result : select(regular, result, pow<L>(a, b));
}
