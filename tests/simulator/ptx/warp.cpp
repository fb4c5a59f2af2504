#include <argand/tests/simulator/ptx/warp.hpp>

#include <argand/tests/simulator/device/arena.hpp>
#include <argand/tests/simulator/ptx/errors.hpp>
#include <argand/tests/simulator/simulator.hpp>

#include <algorithm>

namespace argand::simulator::ptx {
namespace {

template <class Bits>
void blend(Row<Bits>& __restrict target, const Row<Bits>& __restrict values, Bits lanes) {
  for (int lane = 0; lane < warp_size; ++lane) {
    const Bits kept = -static_cast<Bits>((lanes & lane_bits<Bits>[lane]) == 0);
    target[lane] = (target[lane] & kept) | (values[lane] & ~kept);
  }
}

}  // namespace

void Warp::start(const Program& program, KernelMemory& memory, int first_thread, LaneMask lanes) {
  program_ = &program;
  memory_ = &memory;
  first_thread_ = first_thread;
  ready_ = {{0, lanes}};
  alive_ = lanes;
  waiting_.clear();
  exchanging_.clear();
  if (narrow_.size() < program.narrow_registers) narrow_.resize(program.narrow_registers);
  if (wide_.size() < program.wide_registers) wide_.resize(program.wide_registers);
  local_memory_.assign(warp_size * program.local_bytes, std::byte{poison_byte});
}

void Warp::run(Work& work) {
  while (!ready_.empty()) {
    const Path path = ready_.back();
    ready_.pop_back();
    follow(path, work);
    if (ready_.empty() && !exchanging_.empty()) release_exchange();
  }
}

void Warp::pass_barrier() {
  for (const Path path : waiting_) postpone(path);
  waiting_.clear();
}

void Warp::write(Operand operand, const Row<std::uint32_t>& values) {
  blend<std::uint32_t>(narrow_[operand.row], values, active_);
}

void Warp::write(Operand operand, const Row<std::uint64_t>& values) {
  blend<std::uint64_t>(wide_[operand.row], values, active_);
}

/// Follows one path for as long as no other is behind it.
void Warp::follow(Path path, Work& work) {
  const Instruction* const code = program_->code.data();
  const auto next_stop = [this] { return ready_.empty() ? SIZE_MAX : ready_.back().place; };
  for (std::size_t stop = next_stop(); path.place < stop;) {
    const Instruction& instruction = code[path.place++];
    current_ = &instruction;
    ++work.instructions;
    active_ = instruction.is_guarded ? path.lanes & passing_guard(instruction) : path.lanes;
    if (active_ == 0) continue;
    if (instruction.control == Control::none) {
      work.multiplications += instruction.multiplies * std::popcount(active_);
      work.additions += instruction.adds * std::popcount(active_);
      instruction.handler(instruction, *this);
    } else if (instruction.control == Control::branch && active_ == path.lanes) {
      path.place = instruction.offset;
    } else if (instruction.control == Control::exchange) {
      exchange(path);
      if (path.lanes == 0) return;
    } else {
      if (instruction.control == Control::exit) alive_ &= ~active_;
      if (instruction.control == Control::trap) throw Fault{std::countr_zero(active_), "reaches a trap"};
      if (instruction.control == Control::branch) postpone({static_cast<std::size_t>(instruction.offset), active_});
      if (instruction.control == Control::barrier) waiting_.push_back({path.place, active_});
      path.lanes &= ~active_;
      if (path.lanes == 0) return;
      stop = next_stop();
    }
  }
  postpone(path);
}

void Warp::postpone(Path path) {
  const auto next = std::ranges::lower_bound(ready_, path.place, std::greater<>(), &Path::place);
  if (next != ready_.end() && next->place == path.place) {
    next->lanes |= path.lanes;
  } else {
    ready_.insert(next, path);
  }
}

/// The active lanes join those that already stand on the instruction before the path's place.
void Warp::exchange(Path& path) {
  const std::size_t place = path.place - 1;
  if (const auto earlier = std::ranges::find(exchanging_, place, &Path::place); earlier != exchanging_.end()) {
    active_ |= earlier->lanes;
    exchanging_.erase(earlier);
  }
  if (awaited_by({place, active_}) != 0) {
    exchanging_.push_back({place, active_});
    path.lanes &= ~active_;
    return;
  }
  path.lanes |= active_;
  current_->handler(*current_, *this);
}

/// The lanes that a path on an exchange names in its masks, and that may still come.
LaneMask Warp::awaited_by(Path path) {
  const Row<std::uint32_t>& masks = source<std::uint32_t>(program_->code[path.place].operands[member_mask]);
  LaneMask named = 0;
  for_each_lane(path.lanes, [&](int lane) { named |= masks[lane]; });
  return named & alive_ & ~path.lanes;
}

/// When nothing else can run, an exchange goes on only if the lanes that it waited for have left the kernel.
void Warp::release_exchange() {
  const auto complete = std::ranges::find_if(exchanging_, [this](Path path) { return awaited_by(path) == 0; });
  if (complete == exchanging_.end()) {
    const Path stuck = exchanging_.front();
    current_ = &program_->code[stuck.place];
    throw Fault{std::countr_zero(stuck.lanes),
                fmt::format("waits for the lanes {:#010x} of its mask, which wait elsewhere", awaited_by(stuck))};
  }
  postpone(*complete);
  exchanging_.erase(complete);
}

LaneMask Warp::passing_guard(const Instruction& instruction) {
  const Row<std::uint32_t>& guard = narrow_[instruction.guard.row];
  const LaneMask set = lanes_where([&](int lane) { return guard[lane] & 1; });
  return instruction.is_guard_negated ? ~set : set;
}

}  // namespace argand::simulator::ptx
