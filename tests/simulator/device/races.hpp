#pragma once

#include <argand/tests/simulator/ptx/warp.hpp>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

// Two accesses race if they touch the same byte from different threads of a launch, one of them changes it, they are
// not both atomic, and no barrier lies between them. That does not depend on the order in which the threads happened to
// run, so every race of a launch is found, whether or not it changed the result.
namespace argand::simulator {

enum class Access : std::uint8_t { read, write, atomic };

/// Says who made an access, and when. Blocks run one after another, and so do the phases between their barriers, so
/// each phase takes the next range of stamps, with one for each thread.
using Stamp = std::uint64_t;

/// Stamps only ever rise, so those of earlier launches need not be erased.
struct Epoch {
  static constexpr Stamp stamps_per_phase = 2048;

  /// The first stamps of the memory's present use, of the running block, and of its phase.
  Stamp use = 0;
  Stamp block = 0;
  Stamp phase = 0;
};

struct Race {
  int lane;
  /// Such as "thread 3 has written it, with no barrier in between".
  std::string rival;
};

/// Remembers the accesses to one buffer during a launch.
class AccessHistory {
 public:
  explicit AccessHistory(std::size_t buffer_bytes) : buffer_bytes_(buffer_bytes) {}

  /// Each lane touches `bytes`, a power of two, at an offset that is a multiple of it.
  std::optional<Race> record(Access access, const ptx::Row<std::uint64_t>& offsets, std::size_t bytes,
                             ptx::LaneMask lanes, int first_thread, Epoch epoch);

 private:
  struct Recycle {
    std::size_t count;
    void operator()(Stamp* stamps) const;
  };
  using Stamps = std::unique_ptr<Stamp[], Recycle>;

  /// The arguments of a call of `record` that is put off.
  struct Read {
    std::array<std::uint32_t, ptx::warp_size> offsets;
    std::size_t bytes;
    ptx::LaneMask lanes;
    int first_thread;
    Epoch epoch;
  };
  struct RecycleReads {
    void operator()(std::vector<Read>* reads) const;
  };
  static std::vector<std::vector<Read>*>& spare_lists();

  bool may_race_with(Access earlier, Epoch epoch) const;
  bool put_off_read(const ptx::Row<std::uint64_t>& offsets, std::size_t bytes, ptx::LaneMask lanes, int first_thread,
                    Epoch epoch);
  void catch_up();
  std::optional<Race> stamp(Access access, const ptx::Row<std::uint64_t>& offsets, std::size_t bytes,
                            ptx::LaneMask lanes, int first_thread, Epoch epoch);
  Stamps new_stamps() const;
  void refine(int cell_bits);

  std::size_t buffer_bytes_;
  /// A cell is as large as the smallest access so far, so most accesses touch just one.
  int cell_bits_ = 8;
  /// The bytes that have been touched lie between these.
  std::uint64_t lowest_ = UINT64_MAX;
  std::uint64_t end_ = 0;
  /// A stamp for each cell, for each kind of access that has occurred.
  Stamps stamps_[3];
  /// The latest phase with a stamp of each kind, or 0.
  Stamp latest_phases_[3] = {};
  /// Reads cannot race with each other, and most are never followed by a write. So they are only listed until one
  /// comes.
  std::unique_ptr<std::vector<Read>, RecycleReads> unstamped_reads_;
};

}  // namespace argand::simulator
