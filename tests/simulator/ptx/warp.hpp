#pragma once

#include <argand/tests/simulator/ptx/program.hpp>

#include <bit>
#include <type_traits>

namespace argand::simulator {
class KernelMemory;
struct Work;
}  // namespace argand::simulator

namespace argand::simulator::ptx {

/// Calls `visit(lane)` for each lane of the mask, in rising order.
template <class Visit>
void for_each_lane(LaneMask lanes, Visit visit) {
  for (; lanes != 0; lanes &= lanes - 1) visit(std::countr_zero(lanes));
}

/// The mask of each lane. Reading these is faster than shifting each element of a vector by another amount.
template <class Bits>
inline constexpr Row<Bits> lane_bits = [] {
  Row<Bits> bits{};
  for (int lane = 0; lane < warp_size; ++lane) bits[lane] = Bits{1} << lane;
  return bits;
}();

/// The lanes for which `holds(lane)` is true.
template <class Holds>
LaneMask lanes_where(Holds holds) {
  LaneMask lanes = 0;
  for (int lane = 0; lane < warp_size; ++lane) lanes |= -static_cast<LaneMask>(holds(lane)) & lane_bits<LaneMask>[lane];
  return lanes;
}

/// 32 threads that execute each instruction together. Where they part at a branch, those that are furthest behind in
/// the code go first, so they meet again where their paths join.
class Warp {
 public:
  /// A place in the code, and the lanes that stand there.
  struct Path {
    std::size_t place;
    LaneMask lanes;
  };

  /// Begins the program anew. The caller then fills the special registers.
  void start(const Program& program, KernelMemory& memory, int first_thread, LaneMask lanes);
  /// Runs until each lane has left the kernel or waits at a barrier. Its instructions are added to `work`.
  void run(Work& work);
  /// Each path stands just behind its barrier.
  const std::vector<Path>& waiting() const { return waiting_; }
  void pass_barrier();

  // For the handlers of instructions.

  /// The lanes that execute the current instruction.
  LaneMask active() const { return active_; }
  /// The other lanes have left the kernel, so an instruction may overwrite whole rows.
  bool is_converged() const { return active_ == alive_; }
  /// The number of lane 0 in its block.
  int first_thread() const { return first_thread_; }
  KernelMemory& memory() const { return *memory_; }
  /// Each lane has `Program::local_bytes` here.
  std::byte* local_memory() { return local_memory_.data(); }
  const Instruction& current() const { return *current_; }

  template <class Bits>
  Row<Bits>& registers(Operand operand) {
    if constexpr (sizeof(Bits) == 8) {
      return wide_[operand.row];
    } else {
      return narrow_[operand.row];
    }
  }

  template <class Bits>
  const Row<Bits>& source(Operand operand) {
    if (!operand.is_literal) return registers<Bits>(operand);
    if constexpr (sizeof(Bits) == 8) {
      return program_->wide_literals[operand.row];
    } else {
      return program_->narrow_literals[operand.row];
    }
  }

  /// Changes the active lanes only.
  void write(Operand operand, const Row<std::uint32_t>& values);
  void write(Operand operand, const Row<std::uint64_t>& values);

 private:
  void follow(Path path, Work& work);
  void postpone(Path path);
  void exchange(Path& path);
  LaneMask awaited_by(Path path);
  void release_exchange();
  LaneMask passing_guard(const Instruction& instruction);

  const Program* program_ = nullptr;
  KernelMemory* memory_ = nullptr;
  const Instruction* current_ = nullptr;
  int first_thread_ = 0;
  LaneMask active_ = 0;
  /// The lanes that have not left the kernel.
  LaneMask alive_ = 0;
  /// In falling order of place.
  std::vector<Path> ready_;
  std::vector<Path> waiting_;
  /// Each stands on an exchange, and waits for other lanes.
  std::vector<Path> exchanging_;
  std::vector<Row<std::uint32_t>> narrow_;
  std::vector<Row<std::uint64_t>> wide_;
  std::vector<std::byte> local_memory_;
};

}  // namespace argand::simulator::ptx
