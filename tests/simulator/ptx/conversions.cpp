// The 16-bit formats are converted here from their definitions, so that they share no code with the library.
#include <argand/tests/simulator/ptx/lanewise.hpp>

namespace argand::simulator::ptx {
namespace {

constexpr U16 nan_in_16_bits = 0x7FFF;

/// Of the lower 16 bits.
float from_f16(U32 bits) {
  const U32 magnitude = bits << 13 & 0x0FFF'E000;
  const float finite = (bits & 0x7C00) == 0 ? static_cast<float>(S32(bits & 0x3FF)) * 0x1p-24F
                                            : from_bits<float>(magnitude + ((127 - 15) << 23));
  const float value = (bits & 0x7C00) == 0x7C00 ? from_bits<float>(magnitude | 0x7F80'0000) : finite;
  return canonical(from_bits<float>(to_bits(value) | (bits & 0x8000) << 16));
}

/// Drops the lowest bits, rounding to nearest and ties to even.
U32 round_off(U32 bits, int dropped) { return (bits + (1U << (dropped - 1)) - 1 + (bits >> dropped & 1)) >> dropped; }

U16 to_f16(float x) {
  const float size = std::abs(x);
  // Floats between 0.5 and 1 are 2^-24 apart, as the subnormal halves are, so this sum rounds to one of those.
  const U32 subnormal = to_bits(size + 0.5F) - to_bits(0.5F);
  const U32 normal = round_off(to_bits(size) - ((127 - 15) << 23), 13);
  const U32 magnitude = size < 0x1p-14F ? subnormal : (size < 0x1p16F ? normal : 0x7C00);
  return std::isnan(x) ? nan_in_16_bits : (to_bits(x) >> 16 & 0x8000) | magnitude;
}

U16 to_bf16(float x) { return std::isnan(x) ? nan_in_16_bits : round_off(to_bits(x), 16); }

/// The result saturates. NaN gives 0 between 32-bit types, and otherwise the pattern of the lowest signed number.
template <class To, class From>
To to_integer(From whole) {
  using Limits = std::numeric_limits<To>;
  if (std::isnan(whole))
    return sizeof(To) < 8 && sizeof(From) < 8 ? 0 : std::numeric_limits<std::make_signed_t<To>>::min();
  if (whole <= static_cast<From>(Limits::min())) return Limits::min();
  return whole >= static_cast<From>(Limits::max()) ? Limits::max() : static_cast<To>(whole);
}

template <class T, class Round>
void define_whole(InstructionSet& set, const std::string& name, Round /*round*/) {
  const auto to = [&]<class To>() {
    set.add(name + suffix<To>() + suffix<T>(), lanewise<Cost::costly>([](T x) { return to_integer<To>(Round()(x)); }));
  };
  to.template operator()<S32>();
  to.template operator()<U32>();
  to.template operator()<S64>();
  to.template operator()<U64>();
  set.add(name + suffix<T>() + suffix<T>(), lanewise([](T x) { return canonical(Round()(x)); }));
}

template <class T>
void define_from_float(InstructionSet& set) {
  define_whole<T>(set, "cvt.rni", [](T x) { return std::rint(x); });
  define_whole<T>(set, "cvt.rzi", [](T x) { return std::trunc(x); });
  define_whole<T>(set, "cvt.rmi", [](T x) { return std::floor(x); });
  define_whole<T>(set, "cvt.rpi", [](T x) { return std::ceil(x); });
}

template <class From, class... To>
void define_from_integer(InstructionSet& set) {
  const auto to = [&]<class Target>() {
    const std::string name = std::is_floating_point_v<Target> ? "cvt.rn" : "cvt";
    // NOLINTNEXTLINE(bugprone-signed-char-misuse): these bytes are numbers.
    set.add(name + suffix<Target>() + suffix<From>(), lanewise([](From x) { return static_cast<Target>(x); }));
  };
  (to.template operator()<To>(), ...);
}

template <class... From>
void define_from_integers(InstructionSet& set) {
  (define_from_integer<From, U16, S16, U32, S32, U64, S64, float, double>(set), ...);
}

}  // namespace

void define_conversions(InstructionSet& set) {
  define_from_integers<U8, S8, U16, S16, U32, S32, U64, S64>(set);
  define_from_float<float>(set);
  define_from_float<double>(set);
  set.add("cvt.f64.f32", lanewise([](float x) { return static_cast<double>(x); }));
  add_rounded(set, "cvt", ".f32.f64", [](double x) { return canonical(static_cast<float>(x)); });
  set.add("cvt.sat.f32.f32", lanewise([](float x) { return x > 0 ? (x < 1 ? x : 1) : 0; }));

  set.add("cvt.f32.f16", lanewise([](U32 bits) { return from_f16(bits); }));
  set.add("cvt.f32.bf16", lanewise([](U16 bits) { return U32{bits} << 16; }));
  set.add("cvt.rn.f16.f32", lanewise([](float x) { return to_f16(x); }));
  set.add("cvt.rn.bf16.f32", lanewise([](float x) { return to_bf16(x); }));

  // Only shared memory has addresses of its own. All others are generic already.
  set.add("cvta.shared.u64", lanewise([](U64 address) { return address + shared_window; }));
  set.add("cvta.to.shared.u64", lanewise([](U64 address) { return address - shared_window; }));
  for (const std::string space : {".global", ".local", ".param", ".const"}) {
    for (const char* direction : {"cvta", "cvta.to"}) set.add(direction + space + ".u64", set.at("mov.u64"));
  }
}

}  // namespace argand::simulator::ptx
