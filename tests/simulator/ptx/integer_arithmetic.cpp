#include <argand/tests/simulator/ptx/errors.hpp>
#include <argand/tests/simulator/ptx/lanewise.hpp>

#include <algorithm>

namespace argand::simulator::ptx {
namespace {

/// The type of twice the size, which holds any product.
template <class T>
using Doubled =
    std::conditional_t<std::is_signed_v<T>,
                       std::conditional_t<sizeof(T) == 2, S32, std::conditional_t<sizeof(T) == 4, S64, __int128_t>>,
                       std::conditional_t<sizeof(T) == 2, U32, std::conditional_t<sizeof(T) == 4, U64, __uint128_t>>>;

template <class T>
T high_product(T a, T b) {
  return static_cast<T>(Doubled<T>{a} * b >> 8 * sizeof(T));
}

/// A GPU goes on with an unspecified result, which no correct kernel needs.
template <class T, class Function>
Definition division(Function function) {
  Definition definition = lanewise<Cost::costly>(function);
  definition.handler = [](const Instruction& instruction, Warp& warp) {
    const Row<BitsOf<T>>& divisors = warp.source<BitsOf<T>>(instruction.operands[2]);
    const LaneMask zeros = warp.active() & lanes_where([&](int lane) { return from_bits<T>(divisors[lane]) == 0; });
    if (zeros != 0) throw Fault{std::countr_zero(zeros), "divides an integer by zero"};
    Lanewise<Function, Cost::costly>::handle(instruction, warp);
  };
  return definition;
}

/// These wrap around, so they are the same for signed and unsigned numbers.
template <class Bits>
void define_wrapping(InstructionSet& set, const std::string& type) {
  set.add("add" + type, lanewise([](Bits a, Bits b) { return a + b; }));
  set.add("sub" + type, lanewise([](Bits a, Bits b) { return a - b; }));
  set.add("neg" + type, lanewise([](Bits a) { return -a; }));
  set.add("mul.lo" + type, lanewise([](Bits a, Bits b) { return a * b; }));
  set.add("mad.lo" + type, lanewise([](Bits a, Bits b, Bits c) { return a * b + c; }));
}

template <class T>
void define_on_integer(InstructionSet& set) {
  using Bits = BitsOf<T>;
  const std::string type = suffix<T>();
  define_wrapping<Bits>(set, type);
  set.add("min" + type, lanewise([](T a, T b) { return std::min(a, b); }));
  set.add("max" + type, lanewise([](T a, T b) { return std::max(a, b); }));
  set.add("mul.hi" + type, lanewise([](T a, T b) { return high_product(a, b); }));
  // The lowest number divided by -1 wraps around on a GPU, and would stop the host.
  set.add("div" + type,
          division<T>([](T a, T b) -> T { return std::is_signed_v<T> && b == T(-1) ? -Bits(a) : a / b; }));
  set.add("rem" + type, division<T>([](T a, T b) -> T { return std::is_signed_v<T> && b == T(-1) ? 0 : a % b; }));
  if constexpr (std::is_signed_v<T>) set.add("abs" + type, lanewise([](T a) { return a < 0 ? -Bits(a) : Bits(a); }));
  if constexpr (sizeof(T) < 8) {
    using Wide = BitsOf<Doubled<T>>;
    set.add("mul.wide" + type, lanewise([](T a, T b) { return Wide(Doubled<T>{a} * b); }));
    set.add("mad.wide" + type, lanewise([](T a, T b, Wide c) { return Wide(Doubled<T>{a} * b) + c; }));
  }
}

template <class T>
std::pair<Carry, T> sum_of(T a, T b, Carry carry) {
  const Doubled<T> sum = Doubled<T>{a} + b + static_cast<T>(carry);
  return {static_cast<Carry>(sum >> 8 * sizeof(T)), static_cast<T>(sum)};
}

/// For a subtraction, the flag is the borrow.
template <class T>
std::pair<Carry, T> difference_of(T a, T b, Carry borrow) {
  const Doubled<T> difference = Doubled<T>{a} - b - static_cast<T>(borrow);
  return {static_cast<Carry>(difference >> 8 * sizeof(T) & 1), static_cast<T>(difference)};
}

/// An operation that writes the carry flag (`add.cc`), reads it (`addc`), or does both.
template <class Function, class... Sources>
void add_carrying(InstructionSet& set, const std::string& name, const std::string& half, const std::string& type) {
  set.add(name + half + ".cc" + type, lanewise([](Sources... x) { return Function()(x..., Carry::clear); }));
  set.add(name + "c" + half + type, lanewise([](Sources... x, Carry in) { return Function()(x..., in).second; }));
  set.add(name + "c" + half + ".cc" + type, lanewise([](Sources... x, Carry in) { return Function()(x..., in); }));
}

template <class T>
void define_extended_precision(InstructionSet& set) {
  using Add = decltype([](T a, T b, Carry in) { return sum_of(a, b, in); });
  using Subtract = decltype([](T a, T b, Carry in) { return difference_of(a, b, in); });
  using AddLow = decltype([](T a, T b, T c, Carry in) { return sum_of<T>(a * b, c, in); });
  using AddHigh = decltype([](T a, T b, T c, Carry in) { return sum_of(high_product(a, b), c, in); });
  for (const std::string& type : {suffix<T>(), suffix<std::make_signed_t<T>>()}) {
    add_carrying<Add, T, T>(set, "add", "", type);
    add_carrying<Subtract, T, T>(set, "sub", "", type);
  }
  add_carrying<AddLow, T, T, T>(set, "mad", ".lo", suffix<T>());
  add_carrying<AddHigh, T, T, T>(set, "mad", ".hi", suffix<T>());
}

}  // namespace

void define_integer_arithmetic(InstructionSet& set) {
  define_on_integer<U16>(set);
  define_on_integer<S16>(set);
  define_on_integer<U32>(set);
  define_on_integer<S32>(set);
  define_on_integer<U64>(set);
  define_on_integer<S64>(set);
  define_extended_precision<U32>(set);
  define_extended_precision<U64>(set);
}

}  // namespace argand::simulator::ptx
