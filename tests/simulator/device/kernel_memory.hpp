#pragma once

#include <argand/tests/simulator/device/races.hpp>
#include <argand/tests/simulator/device/shuffled_order.hpp>

#include <deque>
#include <span>

namespace argand::simulator {

/// What one instruction of a warp asks of memory.
struct Request {
  Access access;
  /// A relaxed store races no more than an atomic operation does.
  bool is_relaxed = false;
  ptx::Space space;
  /// For each lane.
  std::size_t bytes;
  ptx::LaneMask lanes;
  /// The other lanes repeat the first active one's, so that loops can take all lanes and vectorise.
  ptx::Row<std::uint64_t> addresses;
};

/// Where the host keeps the bytes that each lane has asked for.
struct Places {
  /// Those of inactive lanes may be read too.
  ptx::Row<std::byte*> of;
  /// All lanes read the same bytes, and only lane 0 has its place filled in.
  bool are_equal;
};

/// The memory as one launch sees it. Every access is checked for alignment, bounds and races.
class KernelMemory {
 public:
  KernelMemory(const ptx::Program& program, std::span<const std::byte> parameters, std::size_t shared_bytes, int device,
               std::mt19937_64& random);

  void begin_block();
  void pass_barrier();

  /// Throws ptx::Fault if a lane may not make its access.
  Places locate(const Request& request, ptx::Warp& warp);

  /// The lanes of an atomic instruction take turns in this order.
  ShuffledOrder order_of_lanes() { return {ptx::warp_size, random_}; }

 private:
  /// A range of addresses that is valid as a whole.
  struct Buffer {
    std::uint64_t address;
    std::size_t bytes;
    const std::byte* contents;
    /// Local memory has a copy for each lane, this far apart.
    std::size_t lane_stride = 0;
    bool is_writable = false;
    /// Null where threads cannot race.
    AccessHistory* history = nullptr;

    std::byte* place_of(std::uint64_t at) const { return const_cast<std::byte*>(contents) + (at - address); }
  };

  std::optional<Buffer> buffer_at(std::uint64_t address, ptx::Space space, ptx::Warp& warp);
  std::optional<Buffer> global_buffer_at(std::uint64_t address);
  Buffer buffer_for(const Request& request, int lane, ptx::Warp& warp);
  void locate_singly(const Request& request, ptx::Warp& warp, Places& places);
  void record(const Buffer& buffer, const Request& request, ptx::LaneMask lanes, const ptx::Warp& warp);
  std::string describe(const Request& request, int lane) const;

  const ptx::Program& program_;
  std::span<const std::byte> parameters_;
  int device_;
  std::mt19937_64& random_;
  Epoch epoch_;
  std::vector<std::byte> shared_;
  AccessHistory shared_history_;
  /// By the first byte of the allocation. A launch touches only a few.
  std::deque<std::pair<const std::byte*, AccessHistory>> global_histories_;
};

}  // namespace argand::simulator
