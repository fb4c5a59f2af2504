// Moves, logic, shifts and bit fields.
#include <argand/tests/simulator/ptx/lanewise.hpp>

#include <algorithm>

namespace argand::simulator::ptx {
namespace {

template <class T>
constexpr U32 width = 8 * sizeof(T);

/// A shift by more than the width is a shift by the width.
template <class T>
T shift_left(T a, U32 count) {
  return count < width<T> ? static_cast<T>(BitsOf<T>(a) << count) : 0;
}

template <class T>
T shift_right(T a, U32 count) {
  return count < width<T> || std::is_signed_v<T> ? static_cast<T>(a >> std::min(count, width<T> - 1)) : 0;
}

template <class T>
T low_bits(U32 count) {
  return ~shift_left<T>(~T{0}, count);
}

/// A signed field is extended with its highest bit.
template <class T>
T extract_field(T a, U32 position, U32 length) {
  if (length == 0) return 0;
  const T mask = low_bits<std::make_unsigned_t<T>>(length);
  const T field = shift_right(a, position);
  const bool is_negative = std::is_signed_v<T> && (shift_right(field, length - 1) & 1) != 0;
  return is_negative ? field | ~mask : field & mask;
}

/// Each half-byte of the selector picks one of the eight bytes, or with its highest bit that byte's sign.
U32 permute_bytes(U32 low, U32 high, U32 selector) {
  const U64 bytes = U64{high} << 32 | low;
  U32 result = 0;
  for (int i = 0; i < 4; ++i, selector >>= 4) {
    const U32 byte = bytes >> 8 * (selector & 7) & 0xFF;
    result |= ((selector & 8) != 0 ? (byte >> 7) * 0xFF : byte) << 8 * i;
  }
  return result;
}

template <class Bits>
void define_logic(InstructionSet& set, const std::string& type) {
  set.add("and" + type, lanewise([](Bits a, Bits b) { return a & b; }));
  set.add("or" + type, lanewise([](Bits a, Bits b) { return a | b; }));
  set.add("xor" + type, lanewise([](Bits a, Bits b) { return a ^ b; }));
  set.add("not" + type, lanewise([](Bits a) { return ~a; }));
}

template <class Bits>
void define_moves(InstructionSet& set, const std::string& type) {
  set.add("mov" + type, lanewise([](Bits a) { return a; }));
  set.add("selp" + type, lanewise([](Bits a, Bits b, bool takes_a) { return takes_a ? a : b; }));
}

template <class T>
void define_on_bits(InstructionSet& set) {
  using Signed = std::make_signed_t<T>;
  const std::string bits = bits_suffix<T>();
  define_logic<BitsOf<T>>(set, bits);
  for (const std::string& type : {bits, suffix<T>(), suffix<Signed>()}) define_moves<BitsOf<T>>(set, type);
  set.add("shl" + bits, lanewise([](T a, U32 count) { return shift_left(a, count); }));
  for (const std::string& type : {bits, suffix<T>()}) {
    set.add("shr" + type, lanewise([](T a, U32 count) { return shift_right(a, count); }));
  }
  set.add("shr" + suffix<Signed>(), lanewise([](Signed a, U32 count) { return shift_right(a, count); }));
}

template <class T, class Half>
void define_fields(InstructionSet& set) {
  using Signed = std::make_signed_t<T>;
  const std::string bits = bits_suffix<T>();
  set.add("mov" + bits + " from 2 parts", lanewise([](Half low, Half high) { return T{high} << width<Half> | low; }));
  set.add("mov" + bits + " into 2 parts", lanewise([](T a) { return std::pair<Half, Half>(a, a >> width<Half>); }));
  set.add("clz" + bits, lanewise<Cost::costly>([](T a) { return std::countl_zero(a); }));
  set.add("popc" + bits, lanewise<Cost::costly>([](T a) { return std::popcount(a); }));
  set.add("bfe" + suffix<T>(),
          lanewise([](T a, U8 position, U8 length) { return extract_field(a, position, length); }));
  set.add("bfe" + suffix<Signed>(),
          lanewise([](Signed a, U8 position, U8 length) { return extract_field(a, position, length); }));
  set.add("bfi" + bits, lanewise([](T field, T into, U8 position, U8 length) {
            const T mask = shift_left(low_bits<T>(length), position);
            return (into & ~mask) | (shift_left(field, position) & mask);
          }));
}

}  // namespace

void define_bit_operations(InstructionSet& set) {
  define_on_bits<U16>(set);
  define_on_bits<U32>(set);
  define_on_bits<U64>(set);
  define_fields<U32, U16>(set);
  define_fields<U64, U32>(set);
  define_moves<U32>(set, ".f32");
  define_moves<U64>(set, ".f64");

  set.add("mov.pred", lanewise([](bool a) { return a; }));
  set.add("not.pred", lanewise([](bool a) { return !a; }));
  set.add("and.pred", lanewise([](bool a, bool b) { return a && b; }));
  set.add("or.pred", lanewise([](bool a, bool b) { return a || b; }));
  set.add("xor.pred", lanewise([](bool a, bool b) { return a != b; }));

  set.add("prmt.b32", lanewise([](U32 low, U32 high, U32 selector) { return permute_bytes(low, high, selector); }));
  set.add("shf.l.wrap.b32",
          lanewise([](U32 low, U32 high, U32 count) -> U32 { return (U64{high} << 32 | low) << count % 32 >> 32; }));
  set.add("shf.r.wrap.b32",
          lanewise([](U32 low, U32 high, U32 count) -> U32 { return (U64{high} << 32 | low) >> count % 32; }));
}

}  // namespace argand::simulator::ptx
