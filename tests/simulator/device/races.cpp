#include <argand/tests/simulator/device/races.hpp>

#include <fmt/format.h>
#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <new>
#include <utility>
#include <vector>

namespace argand::simulator {
namespace {

/// Tables of up to this many stamps all have this size, and are reused. Pages that nothing touches cost nothing.
constexpr std::size_t pooled_stamps = std::size_t{1} << 22;

/// This bounds the memory that a list of unstamped reads takes.
constexpr std::size_t most_unstamped_reads = std::size_t{1} << 18;

/// Takes the place of a thread's number when several threads of one phase have made the access.
constexpr Stamp several_threads = Epoch::stamps_per_phase - 1;

std::vector<Stamp*>& pool() {
  static auto& instance = *new std::vector<Stamp*>;
  return instance;
}

bool is_from_another_block(Stamp earlier, Epoch epoch) { return earlier - epoch.use < epoch.block - epoch.use; }

bool is_concurrent(Stamp earlier, Stamp now, Epoch epoch) {
  return is_from_another_block(earlier, epoch) || (earlier >= epoch.phase && earlier != now);
}

/// Of two accesses of one kind, keeps what any later access could race with.
Stamp merge(Stamp earlier, Stamp now, Epoch epoch) {
  if (is_from_another_block(earlier, epoch)) return earlier;
  return earlier >= epoch.phase && earlier != now ? epoch.phase + several_threads : now;
}

/// The cells that one instruction touches: `count` of them for each lane.
struct Cells {
  const ptx::Row<std::uint64_t>& offsets;
  int bits;
  std::size_t count;
  /// The stamp of the warp's first lane.
  Stamp first;
};

struct Rival {
  int lane;
  Stamp stamp;
};

/// Looks for a concurrent access in the cells, or leaves the lanes' stamps in them, or both. Much of the simulator's
/// time goes here, and out of line the loop keeps its variables in registers.
template <bool Checks, bool Marks>
[[gnu::noinline]] std::optional<Rival> visit_cells(Stamp* stamps, Cells cells, ptx::LaneMask lanes, Epoch epoch) {
  for (; lanes != 0; lanes &= lanes - 1) {
    const int lane = std::countr_zero(lanes);
    const Stamp now = cells.first + lane;
    Stamp* stamp = stamps + (cells.offsets[lane] >> cells.bits);
    const Stamp* const end = stamp + cells.count;
    do {
      if (Checks && is_concurrent(*stamp, now, epoch)) return Rival{lane, *stamp};
      if (Marks) *stamp = Checks ? now : merge(*stamp, now, epoch);
    } while (++stamp != end);
  }
  return std::nullopt;
}

std::pair<std::uint64_t, std::uint64_t> extremes_of(const ptx::Row<std::uint64_t>& offsets, ptx::LaneMask lanes) {
  // Vectors compare only signed numbers quickly.
  std::int64_t lowest = INT64_MAX;
  std::int64_t highest = 0;
  const auto include = [&](int lane) {
    lowest = std::min<std::int64_t>(lowest, offsets[lane]);
    highest = std::max<std::int64_t>(highest, offsets[lane]);
  };
  if (lanes == ptx::all_lanes) {
    for (int lane = 0; lane < ptx::warp_size; ++lane) include(lane);
  } else {
    ptx::for_each_lane(lanes, include);
  }
  return {lowest, highest};
}

std::string describe_rival(Access access, Stamp stamp, Epoch epoch) {
  constexpr const char* verbs[] = {"read it", "written it", "changed it atomically"};
  const char* const verb = verbs[static_cast<int>(access)];
  if (stamp < epoch.block) return fmt::format("another block has {}", verb);
  const Stamp thread = stamp - epoch.phase;
  return fmt::format("{} has {}, with no barrier in between",
                     thread == several_threads ? "another thread" : fmt::format("thread {}", thread), verb);
}

}  // namespace

void AccessHistory::Recycle::operator()(Stamp* stamps) const {
  if (count == pooled_stamps) {
    pool().push_back(stamps);
  } else {
    munmap(stamps, count * sizeof(Stamp));
  }
}

std::vector<std::vector<AccessHistory::Read>*>& AccessHistory::spare_lists() {
  static auto& instance = *new std::vector<std::vector<Read>*>;
  return instance;
}

void AccessHistory::RecycleReads::operator()(std::vector<Read>* reads) const {
  reads->clear();
  spare_lists().push_back(reads);
}

AccessHistory::Stamps AccessHistory::new_stamps() const {
  const std::size_t count = std::max((buffer_bytes_ >> cell_bits_) + 1, pooled_stamps);
  if (count == pooled_stamps && !pool().empty()) {
    Stamps reused(pool().back(), {count});
    pool().pop_back();
    return reused;
  }
  void* const pages =
      mmap(nullptr, count * sizeof(Stamp), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (pages == MAP_FAILED) throw std::bad_alloc();
  return {static_cast<Stamp*>(pages), {count}};
}

void AccessHistory::refine(int cell_bits) {
  const int coarse_bits = std::exchange(cell_bits_, cell_bits);
  for (Stamps& coarse : stamps_) {
    if (coarse == nullptr) continue;
    Stamps fine = new_stamps();
    for (std::uint64_t cell = lowest_ >> cell_bits; cell < end_ >> cell_bits; ++cell) {
      fine[cell] = coarse[cell >> (coarse_bits - cell_bits)];
    }
    // The table goes back to the pool, where its stamps would be taken for those of this launch.
    std::fill(&coarse[lowest_ >> coarse_bits], &coarse[end_ >> coarse_bits], 0);
    coarse = std::move(fine);
  }
}

std::optional<Race> AccessHistory::record(Access access, const ptx::Row<std::uint64_t>& offsets, std::size_t bytes,
                                          ptx::LaneMask lanes, int first_thread, Epoch epoch) {
  // Where no other block can come, a barrier settles all earlier reads.
  if (unstamped_reads_ != nullptr && epoch.use == epoch.block && unstamped_reads_->back().epoch.phase < epoch.phase) {
    unstamped_reads_.reset();
  }
  if (access == Access::read && put_off_read(offsets, bytes, lanes, first_thread, epoch)) return std::nullopt;
  if (unstamped_reads_ != nullptr) catch_up();
  return stamp(access, offsets, bytes, lanes, first_thread, epoch);
}

bool AccessHistory::may_race_with(Access earlier, Epoch epoch) const {
  const Stamp latest = latest_phases_[static_cast<int>(earlier)];
  return latest == epoch.phase || (latest != 0 && epoch.use < epoch.block);
}

bool AccessHistory::put_off_read(const ptx::Row<std::uint64_t>& offsets, std::size_t bytes, ptx::LaneMask lanes,
                                 int first_thread, Epoch epoch) {
  if (may_race_with(Access::write, epoch) || may_race_with(Access::atomic, epoch)) return false;
  if (buffer_bytes_ > UINT32_MAX) return false;
  if (unstamped_reads_ == nullptr) {
    if (spare_lists().empty()) spare_lists().push_back(new std::vector<Read>);
    unstamped_reads_.reset(spare_lists().back());
    spare_lists().pop_back();
  }
  if (unstamped_reads_->size() == most_unstamped_reads) return false;
  Read read;
  for (int lane = 0; lane < ptx::warp_size; ++lane) read.offsets[lane] = offsets[lane];
  read.bytes = bytes;
  read.lanes = lanes;
  read.first_thread = first_thread;
  read.epoch = epoch;
  unstamped_reads_->push_back(read);
  return true;
}

void AccessHistory::catch_up() {
  for (const Read& read : *unstamped_reads_) {
    ptx::Row<std::uint64_t> offsets;
    std::ranges::copy(read.offsets, offsets.begin());
    stamp(Access::read, offsets, read.bytes, read.lanes, read.first_thread, read.epoch);
  }
  unstamped_reads_.reset();
}

std::optional<Race> AccessHistory::stamp(Access access, const ptx::Row<std::uint64_t>& offsets, std::size_t bytes,
                                         ptx::LaneMask lanes, int first_thread, Epoch epoch) {
  if (std::countr_zero(bytes) < cell_bits_) refine(std::countr_zero(bytes));
  Stamps& own = stamps_[static_cast<int>(access)];
  if (own == nullptr) own = new_stamps();
  const Cells cells{offsets, cell_bits_, bytes >> cell_bits_, epoch.phase + first_thread};

  for (const Access other : {Access::write, Access::atomic, Access::read}) {
    if (other == access || !may_race_with(other, epoch)) continue;
    Stamp* const earlier = stamps_[static_cast<int>(other)].get();
    if (const auto rival = visit_cells<true, false>(earlier, cells, lanes, epoch)) {
      return Race{rival->lane, describe_rival(other, rival->stamp, epoch)};
    }
  }

  const auto [lowest, highest] = extremes_of(offsets, lanes);
  lowest_ = std::min(lowest_, lowest);
  end_ = std::max(end_, highest + bytes);
  latest_phases_[static_cast<int>(access)] = epoch.phase;

  // Only writes race with their own kind.
  if (const auto rival = (access == Access::write ? visit_cells<true, true>
                                                  : visit_cells<false, true>)(own.get(), cells, lanes, epoch)) {
    return Race{rival->lane, describe_rival(access, rival->stamp, epoch)};
  }
  return std::nullopt;
}

}  // namespace argand::simulator
