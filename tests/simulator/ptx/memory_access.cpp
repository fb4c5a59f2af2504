#include <argand/tests/simulator/device/kernel_memory.hpp>
#include <argand/tests/simulator/ptx/lanewise.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

namespace argand::simulator::ptx {
namespace {

Request request_of(const Instruction& instruction, Warp& warp, Access access, std::size_t bytes) {
  Request request;
  request.access = access;
  request.space = instruction.space;
  request.bytes = bytes;
  request.lanes = warp.active();
  const Operand base = instruction.operands[0];
  const U64 window = instruction.space == Space::shared ? shared_window : 0;
  if (base.is_wide) {
    const Row<U64>& bases = warp.source<U64>(base);
    for (int lane = 0; lane < warp_size; ++lane) request.addresses[lane] = window + bases[lane] + instruction.offset;
  } else {
    const Row<U32>& bases = warp.source<U32>(base);
    for (int lane = 0; lane < warp_size; ++lane)
      request.addresses[lane] = window + U32(bases[lane] + instruction.offset);
  }
  if (request.lanes != all_lanes) {
    const U64 leading = request.addresses[std::countr_zero(request.lanes)];
    for (int lane = 0; lane < warp_size; ++lane) {
      const U64 idle = -static_cast<U64>((request.lanes & lane_bits<U64>[lane]) == 0);
      request.addresses[lane] = (leading & idle) | (request.addresses[lane] & ~idle);
    }
  }
  return request;
}

template <class T>
T read(const std::byte* place) {
  T value;
  std::memcpy(&value, place, sizeof(T));
  return value;
}

template <class T>
void write(std::byte* place, T value) {
  std::memcpy(place, &value, sizeof(T));
}

/// A register that is larger than T gets the value with its sign, or with zeros.
template <class T, class Bits>
void load_into(Operand target, Warp& warp, const Places& places, std::size_t offset) {
  Row<Bits> apart;
  Row<Bits>& values = warp.is_converged() ? warp.registers<Bits>(target) : apart;
  if (places.are_equal) {
    values.fill(read<T>(places.of[0] + offset));
  } else {
#pragma GCC unroll 8
    // NOLINTNEXTLINE(bugprone-signed-char-misuse): these bytes are numbers.
    for (int lane = 0; lane < warp_size; ++lane) values[lane] = read<T>(places.of[lane] + offset);
  }
  if (!warp.is_converged()) warp.write(target, apart);
}

template <class T, int count, bool is_relaxed = false>
void load(const Instruction& instruction, Warp& warp) {
  Request request = request_of(instruction, warp, Access::read, count * sizeof(T));
  request.is_relaxed = is_relaxed;
  const Places places = warp.memory().locate(request, warp);
  for (int i = 0; i < count; ++i) {
    const Operand target = instruction.operands[1 + i];
    (target.is_wide ? load_into<T, U64> : load_into<T, U32>)(target, warp, places, i * sizeof(T));
  }
}

template <class T, class Bits>
void store_from(Operand source, Warp& warp, const Places& places, std::size_t offset) {
  const Row<Bits>& values = warp.source<Bits>(source);
  for_each_lane(warp.active(), [&](int lane) { write(places.of[lane] + offset, static_cast<T>(values[lane])); });
}

template <class T, int count, bool is_relaxed = false>
void store(const Instruction& instruction, Warp& warp) {
  Request request = request_of(instruction, warp, Access::write, count * sizeof(T));
  request.is_relaxed = is_relaxed;
  const Places places = warp.memory().locate(request, warp);
  for (int i = 0; i < count; ++i) {
    const Operand source = instruction.operands[1 + i];
    (source.is_wide ? store_from<T, U64> : store_from<T, U32>)(source, warp, places, i * sizeof(T));
  }
}

/// `Update` gives the new value from the old one and the two operands. Only `cas` has a second operand.
/// `atom` gives the old value back, and `red` does not.
template <class T, class Update, int results>
void atomic(const Instruction& instruction, Warp& warp) {
  const Places places = warp.memory().locate(request_of(instruction, warp, Access::atomic, sizeof(T)), warp);
  const auto operand = [&](int index, int lane) {
    return from_bits<T>(warp.source<BitsOf<T>>(instruction.operands[1 + results + index])[lane]);
  };
  for (ShuffledOrder order = warp.memory().order_of_lanes(); !order.is_done();) {
    const auto lane = static_cast<int>(order.next());
    if ((warp.active() >> lane & 1) == 0) continue;
    const T old = read<T>(places.of[lane]);
    if constexpr (std::is_invocable_v<Update, T, T, T>) {
      write<T>(places.of[lane], Update()(old, operand(0, lane), operand(1, lane)));
    } else {
      write<T>(places.of[lane], Update()(old, operand(0, lane)));
    }
    if constexpr (results > 0) warp.registers<BitsOf<T>>(instruction.operands[1])[lane] = to_bits(old);
  }
}

struct NamedSpace {
  const char* modifier;
  Space space;
};

constexpr NamedSpace atomic_spaces[] = {{"", Space::generic}, {".global", Space::global}, {".shared", Space::shared}};

template <class T, int count>
void define_vector(InstructionSet& set, const std::string& type) {
  const std::string shape = (count == 1 ? "" : ".v" + std::to_string(count)) + type;
  const auto define = [&](const char* name, NamedSpace where, Handler handler) {
    set.add(name + (where.modifier + shape), {handler, std::vector(1 + count, Slot::any), 0, where.space});
  };
  const auto define_both = [&](NamedSpace where) {
    define("ld", where, load<T, count>);
    define("st", where, store<std::make_unsigned_t<T>, count>);
  };
  std::ranges::for_each(atomic_spaces, define_both);
  define_both({".local", Space::local});
  define_both({".param", Space::parameter});
  for (const NamedSpace where : atomic_spaces) {
    define("ld.volatile", where, load<T, count, true>);
    define("st.volatile", where, store<std::make_unsigned_t<T>, count, true>);
  }
  define("ld", {".global.nc", Space::global}, load<T, count>);
  define("st", {".global.wb", Space::global}, store<std::make_unsigned_t<T>, count>);
  define("ld", {".const", Space::constant}, load<T, count>);
}

template <class T>
void define_type(InstructionSet& set, const std::string& type) {
  define_vector<T, 1>(set, type);
  define_vector<T, 2>(set, type);
  if constexpr (sizeof(T) < 8) define_vector<T, 4>(set, type);
}

template <class T>
void define_size(InstructionSet& set) {
  define_type<T>(set, bits_suffix<T>());
  define_type<T>(set, suffix<T>());
  define_type<std::make_signed_t<T>>(set, suffix<std::make_signed_t<T>>());
}

template <class T, class Update>
void define_atomic(InstructionSet& set, const std::string& operation, Update /*update*/) {
  std::vector slots(std::is_invocable_v<Update, T, T, T> ? 4 : 3, slot_of<T>);
  slots[0] = Slot::any;
  for (const auto [modifier, space] : atomic_spaces) {
    for (const char* order : {"", ".relaxed"}) {
      const std::string modifiers = fmt::format("{}{}{}", order, modifier, operation);
      set.add("atom" + modifiers, {atomic<T, Update, 1>, slots, 0, space});
      set.add("red" + modifiers, {atomic<T, Update, 0>, {slots.begin(), slots.end() - 1}, 0, space});
    }
  }
}

template <class T>
void define_integer_atomics(InstructionSet& set) {
  using Signed = std::make_signed_t<T>;
  const auto larger = [](auto old, auto x) { return std::max(old, x); };
  const auto smaller = [](auto old, auto x) { return std::min(old, x); };
  define_atomic<T>(set, ".add" + suffix<T>(), [](T old, T x) { return old + x; });
  define_atomic<T>(set, ".max" + suffix<T>(), larger);
  define_atomic<T>(set, ".min" + suffix<T>(), smaller);
  define_atomic<Signed>(set, ".max" + suffix<Signed>(), larger);
  define_atomic<Signed>(set, ".min" + suffix<Signed>(), smaller);
  define_atomic<T>(set, ".or" + bits_suffix<T>(), [](T old, T x) { return old | x; });
  define_atomic<T>(set, ".exch" + bits_suffix<T>(), [](T /*old*/, T x) { return x; });
  define_atomic<T>(set, ".cas" + bits_suffix<T>(), [](T old, T expected, T x) { return old == expected ? x : old; });
}

}  // namespace

void define_memory_access(InstructionSet& set) {
  define_size<U8>(set);
  define_size<U16>(set);
  define_size<U32>(set);
  define_size<U64>(set);
  define_type<U32>(set, ".f32");
  define_type<U64>(set, ".f64");
  // Every access is seen at once by all threads, so a fence has nothing to do. It does not excuse a race.
  for (const char* fence : {"membar.gl", "fence.sc.gpu"}) set.add(fence, {[](const Instruction&, Warp&) {}, {}});
  define_integer_atomics<U32>(set);
  define_integer_atomics<U64>(set);
  define_atomic<double>(set, ".add.f64", [](double old, double x) { return old + x; });
  define_atomic<float>(set, ".add.f32", [](float old, float x) {
    return canonical(flush_subnormal(flush_subnormal(old) + flush_subnormal(x)));
  });
}

}  // namespace argand::simulator::ptx
