#pragma once

#include <argand/tests/simulator/ptx/instruction_set.hpp>
#include <argand/tests/simulator/ptx/warp.hpp>

#include <cfenv>
#include <cmath>
#include <limits>
#include <string>
#include <utility>

// Makes an instruction from a function of one lane's values. The function's types say what the operands are.
namespace argand::simulator::ptx {

using U8 = std::uint8_t;
using S8 = std::int8_t;
using U16 = std::uint16_t;
using S16 = std::int16_t;
using U32 = std::uint32_t;
using S32 = std::int32_t;
using U64 = std::uint64_t;
using S64 = std::int64_t;

enum class Carry : U8 { clear, set };

/// The suffix by which PTX names a type, such as ".s32".
template <class T>
std::string suffix() {
  return (std::is_floating_point_v<T> ? ".f" : (std::is_signed_v<T> ? ".s" : ".u")) + std::to_string(8 * sizeof(T));
}

/// The suffix of the untyped bits of that size.
template <class T>
std::string bits_suffix() {
  return ".b" + std::to_string(8 * sizeof(T));
}

/// What a lane of a register holds.
template <class T>
using BitsOf = std::conditional_t<sizeof(T) == 8, U64, U32>;

template <class T>
T from_bits(BitsOf<T> bits) {
  if constexpr (std::is_floating_point_v<T>) {
    return std::bit_cast<T>(bits);
  } else {
    return static_cast<T>(bits);
  }
}

template <class T>
BitsOf<T> to_bits(T value) {
  if constexpr (std::is_floating_point_v<T>) {
    return std::bit_cast<BitsOf<T>>(value);
  } else {
    return static_cast<BitsOf<T>>(value);
  }
}

/// Every float operation of a GPU that gives NaN gives this one.
inline float canonical(float x) {
  return x == x ? x : std::bit_cast<float>(0x7FFF'FFFF);
}  // NOLINT(misc-redundant-expression)
inline double canonical(double x) { return x; }

/// What the modifier `.ftz` does to operands and results.
template <class T>
T flush_subnormal(T x) {
  return std::abs(x) < std::numeric_limits<T>::min() ? x * 0 : x;
}

template <class T>
inline constexpr Slot slot_of = std::is_same_v<T, bool>    ? Slot::predicate
                                : std::is_same_v<T, Carry> ? Slot::carry
                                : sizeof(T) == 8           ? Slot::wide
                                                           : Slot::narrow;

/// A cheap function is computed for all lanes, in a loop that vectorises. Any other is computed for the active ones.
enum class Cost : U8 { cheap, costly };

template <Cost cost, class Visit>
void visit_lanes(const Warp& warp, Visit visit) {
  if constexpr (cost == Cost::costly) {
    for_each_lane(warp.active(), visit);
  } else {
    // A result may be one of the sources, but no lane touches another's.
#pragma omp simd
    for (int lane = 0; lane < warp_size; ++lane) visit(lane);
  }
}

template <class Function, Cost cost, class Signature = decltype(&Function::operator())>
struct Lanewise;

template <class Function, Cost cost, class Result, class... Sources>
struct Lanewise<Function, cost, Result (Function::*)(Sources...) const> {
  static void handle(const Instruction& instruction, Warp& warp) {
    [&]<std::size_t... i>(std::index_sequence<i...> /*sources*/) {
      apply(instruction.operands[0], warp, warp.source<BitsOf<Sources>>(instruction.operands[1 + i])...);
    }(std::index_sequence_for<Sources...>());
  }

  static void apply(Operand result, Warp& warp, const Row<BitsOf<Sources>>&... sources) {
    Row<BitsOf<Result>> apart;
    const bool is_in_place = cost == Cost::costly || warp.is_converged();
    Row<BitsOf<Result>>& values = is_in_place ? warp.registers<BitsOf<Result>>(result) : apart;
    visit_lanes<cost>(warp,
                      [&](int lane) { values[lane] = to_bits(Function()(from_bits<Sources>(sources[lane])...)); });
    if (!is_in_place) warp.write(result, apart);
  }

  static Definition definition() { return {handle, {slot_of<Result>, slot_of<Sources>...}, 1}; }
};

template <class Function, Cost cost, class First, class Second, class... Sources>
struct Lanewise<Function, cost, std::pair<First, Second> (Function::*)(Sources...) const> {
  static void handle(const Instruction& instruction, Warp& warp) {
    [&]<std::size_t... i>(std::index_sequence<i...> /*sources*/) {
      apply(instruction, warp, warp.source<BitsOf<Sources>>(instruction.operands[2 + i])...);
    }(std::index_sequence_for<Sources...>());
  }

  static void apply(const Instruction& instruction, Warp& warp, const Row<BitsOf<Sources>>&... sources) {
    Row<BitsOf<First>> firsts;
    Row<BitsOf<Second>> seconds;
    visit_lanes<cost>(warp, [&](int lane) {
      const auto [first, second] = Function()(from_bits<Sources>(sources[lane])...);
      firsts[lane] = to_bits(first);
      seconds[lane] = to_bits(second);
    });
    warp.write(instruction.operands[0], firsts);
    warp.write(instruction.operands[1], seconds);
  }

  static Definition definition() { return {handle, {slot_of<First>, slot_of<Second>, slot_of<Sources>...}, 2}; }
};

/// `function` is a lambda without captures. It returns one result or a pair.
template <Cost cost = Cost::cheap, class Function>
Definition lanewise(Function /*function*/) {
  return Lanewise<Function, cost>::definition();
}

/// Adds the forms of an operation for the four rounding modes, such as `add.rn.f32` and `add.rz.f32`.
template <class Function>
void add_rounded(InstructionSet& set, const std::string& name, const std::string& types, Function function) {
  const auto add_mode = [&]<int mode>(const char* modifier) {
    Definition definition = lanewise(function);
    definition.handler = [](const Instruction& instruction, Warp& warp) {
      // The compiler cannot see through this pointer, so it cannot move the arithmetic across the changes of mode.
      const volatile Handler handler = Lanewise<Function, Cost::cheap>::handle;
      std::fesetround(mode);
      handler(instruction, warp);
      std::fesetround(FE_TONEAREST);
    };
    set.add(name + modifier + types, definition);
  };
  set.add(name + ".rn" + types, lanewise(function));
  add_mode.template operator()<FE_TOWARDZERO>(".rz");
  add_mode.template operator()<FE_DOWNWARD>(".rm");
  add_mode.template operator()<FE_UPWARD>(".rp");
}

}  // namespace argand::simulator::ptx
