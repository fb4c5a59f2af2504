// Sums and products without a rounding modifier are left out on purpose. nvcc writes them only if it may fuse them, and
// then the PTX does not say what the card computes.
#include <argand/tests/simulator/ptx/lanewise.hpp>

namespace argand::simulator::ptx {
namespace {

/// Rounds an exact result, and moves it by up to one unit in the last place. The same argument gets the same error.
float approximate(double exact, float argument) {
  const auto rounded = static_cast<float>(exact);
  // The hardware gets exact results right, and libdevice relies on that.
  if (rounded == exact || !std::isnormal(rounded) || std::abs(rounded) == std::numeric_limits<float>::max()) {
    return canonical(rounded);
  }
  const U32 hash = to_bits(argument) * 0x9E37'79B1 >> 20;
  return from_bits<float>(to_bits(rounded) + hash % 3 - 1);
}

/// `ex2.approx` is documented to be within 2 units in the last place.
float power_of_two(float x) {
  const double exact = std::exp2(static_cast<double>(x));
  // Beside a whole number, the hardware's table starts from an exact value.
  return std::abs(x - std::rint(x)) < 0x1p-18F ? static_cast<float>(exact) : approximate(exact, x);
}

/// `rcp.approx` is documented to be within 1 unit, so the error can only be a rounding in the wrong direction.
float reciprocal(float x) {
  const double exact = 1 / static_cast<double>(x);
  const float moved = approximate(exact, x);
  const auto rounded = static_cast<float>(exact);
  return (moved > rounded) == (exact > rounded) ? moved : canonical(rounded);
}

/// `div.approx` multiplies by the reciprocal, which is 0 for a divisor above 2^126. A subnormal one is scaled first.
float quotient(float a, float b) {
  const float scale = std::abs(b) < std::numeric_limits<float>::min() ? 0x1p24F : 1;
  return canonical(a * scale * flush_subnormal(reciprocal(b * scale)));
}

/// The approximations for doubles read and write the upper 32 bits alone.
double upper_half(double x) { return from_bits<double>(to_bits(flush_subnormal(x)) >> 32 << 32); }

/// NaN loses, and -0 is less than +0.
template <bool is_max, class T>
T extreme(T a, T b) {
  if (std::isnan(a)) return canonical(b);
  const bool a_is_less = a == b ? std::signbit(a) : a < b;
  return std::isnan(b) || a_is_less != is_max ? a : b;
}

template <class T>
void define_on_float(InstructionSet& set) {
  const std::string type = suffix<T>();
  add_rounded(set, "add", type, [](T a, T b) { return canonical(a + b); });
  add_rounded(set, "sub", type, [](T a, T b) { return canonical(a - b); });
  add_rounded(set, "mul", type, [](T a, T b) { return canonical(a * b); });
  add_rounded(set, "div", type, [](T a, T b) { return canonical(a / b); });
  add_rounded(set, "fma", type, [](T a, T b, T c) { return canonical(std::fma(a, b, c)); });
  add_rounded(set, "rcp", type, [](T a) { return canonical(1 / a); });
  add_rounded(set, "sqrt", type, [](T a) { return canonical(std::sqrt(a)); });
  set.add("neg" + type, lanewise([](T a) { return canonical(-a); }));
  set.add("abs" + type, lanewise([](T a) { return canonical(std::abs(a)); }));
  set.add("copysign" + type, lanewise([](T sign, T magnitude) { return std::copysign(magnitude, sign); }));
  set.add("min" + type, lanewise([](T a, T b) { return extreme<false>(a, b); }));
  set.add("max" + type, lanewise([](T a, T b) { return extreme<true>(a, b); }));
}

}  // namespace

void define_float_arithmetic(InstructionSet& set) {
  define_on_float<float>(set);
  define_on_float<double>(set);

  constexpr Cost costly = Cost::costly;
  set.add("div.approx.f32", lanewise<costly>([](float a, float b) { return quotient(a, b); }));
  set.add("ex2.approx.f32", lanewise<costly>([](float x) { return power_of_two(x); }));
  set.add("ex2.approx.ftz.f32", lanewise<costly>([](float x) { return flush_subnormal(power_of_two(x)); }));
  set.add("rcp.approx.ftz.f32",
          lanewise<costly>([](float x) { return flush_subnormal(reciprocal(flush_subnormal(x))); }));
  set.add("rcp.approx.ftz.f64", lanewise([](double x) { return upper_half(1 / upper_half(x)); }));
}

}  // namespace argand::simulator::ptx
