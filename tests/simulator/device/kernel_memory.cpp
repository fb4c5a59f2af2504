#include <argand/tests/simulator/device/kernel_memory.hpp>

#include <argand/tests/simulator/device/allocations.hpp>
#include <argand/tests/simulator/device/state.hpp>
#include <argand/tests/simulator/device/work.hpp>
#include <argand/tests/simulator/ptx/errors.hpp>

#include <algorithm>

namespace argand::simulator {
namespace {

using ptx::LaneMask;
using ptx::Space;

/// The unit in which a GPU moves global memory.
constexpr int sector_bits = 5;

Stamp next_phase() {
  static Stamp latest = 0;
  return latest += Epoch::stamps_per_phase;
}

std::uint64_t window_of(std::uint64_t address) { return address >> ptx::window_bits << ptx::window_bits; }

/// The arguments of calls lie in local memory, and `__device__` tables among the constants.
bool belongs_to(Space space, std::uint64_t window) {
  switch (space) {
    case Space::generic: return true;
    case Space::global: return window == 0 || window == ptx::constant_window;
    case Space::shared: return window == ptx::shared_window;
    case Space::local: return window == ptx::local_window;
    case Space::parameter: return window == ptx::parameter_window || window == ptx::local_window;
    case Space::constant: return window == ptx::constant_window;
  }
  return false;
}

std::int64_t count_sectors(const Request& request, LaneMask lanes) {
  ptx::Row<std::uint64_t> sectors;
  auto end = sectors.begin();
  bool is_sorted = true;
  ptx::for_each_lane(lanes, [&](int lane) {
    const std::uint64_t sector = request.addresses[lane] >> sector_bits;
    if (end != sectors.begin() && sector == end[-1]) return;
    is_sorted = is_sorted && (end == sectors.begin() || sector > end[-1]);
    *end++ = sector;
  });
  if (!is_sorted) std::sort(sectors.begin(), end);
  return std::unique(sectors.begin(), end) - sectors.begin();
}

void count_traffic(const Request& request, LaneMask lanes) {
  const std::int64_t bytes = std::popcount(lanes) * request.bytes;
  const std::int64_t sectors = count_sectors(request, lanes);
  Work& work = work_tally();
  const std::int64_t used = std::min(bytes, sectors << sector_bits);
  if (request.access != Access::write) {
    work.sector_bytes_used += used;
    work.bytes_read += bytes;
    work.sectors_read += sectors;
  }
  if (request.access != Access::read) {
    work.sector_bytes_used += used;
    work.bytes_written += bytes;
    work.sectors_written += sectors;
  }
}

}  // namespace

KernelMemory::KernelMemory(const ptx::Program& program, std::span<const std::byte> parameters, std::size_t shared_bytes,
                           int device, std::mt19937_64& random)
    : program_(program),
      parameters_(parameters),
      device_(device),
      random_(random),
      epoch_{.use = next_phase()},
      shared_(shared_bytes),
      shared_history_(shared_bytes) {}

void KernelMemory::begin_block() {
  epoch_.block = epoch_.phase = next_phase();
  std::ranges::fill(shared_, std::byte{poison_byte});
}

void KernelMemory::pass_barrier() { epoch_.phase = next_phase(); }

Places KernelMemory::locate(const Request& request, ptx::Warp& warp) {
  const int first = std::countr_zero(request.lanes);
  const Buffer buffer = buffer_for(request, first, warp);
  const std::uint64_t leading = request.addresses[first];
  const std::uint64_t last = buffer.address + buffer.bytes - request.bytes;
  // The highest bit of `distances` is set if a lane lies before or behind the buffer.
  std::uint64_t differences = 0;
  std::uint64_t distances = 0;
  for (const std::uint64_t address : request.addresses) {
    differences |= address ^ leading;
    distances |= (address - buffer.address) | (last - address);
  }

  Places places;
  places.are_equal = differences == 0 && request.access == Access::read && buffer.lane_stride == 0;
  if (distances >> 63 != 0 || (differences & (request.bytes - 1)) != 0) {
    locate_singly(request, warp, places);
    return places;
  }
  if (places.are_equal) {
    places.of[0] = buffer.place_of(leading);
  } else {
    for (int lane = 0; lane < ptx::warp_size; ++lane) places.of[lane] = buffer.place_of(request.addresses[lane]);
    if (buffer.lane_stride != 0) {
      for (int lane = 0; lane < ptx::warp_size; ++lane) places.of[lane] += lane * buffer.lane_stride;
    }
  }
  if (buffer.history == nullptr) return places;
  if (window_of(leading) == 0 && is_traffic_counted()) count_traffic(request, request.lanes);
  // Two readers of the same bytes tell the history as much as all of them would.
  record(buffer, request, places.are_equal ? 1U << first | std::bit_floor(request.lanes) : request.lanes, warp);
  return places;
}

/// Where the lanes point into several buffers, or one of them is at fault.
void KernelMemory::locate_singly(const Request& request, ptx::Warp& warp, Places& places) {
  LaneMask global = 0;
  ptx::for_each_lane(request.lanes, [&](int lane) {
    const Buffer buffer = buffer_for(request, lane, warp);
    places.of[lane] = buffer.place_of(request.addresses[lane]) + lane * buffer.lane_stride;
    if (window_of(buffer.address) == 0) global |= 1U << lane;
    if (buffer.history != nullptr) record(buffer, request, 1U << lane, warp);
  });
  ptx::for_each_lane(~request.lanes, [&](int lane) { places.of[lane] = places.of[std::countr_zero(request.lanes)]; });
  if (is_traffic_counted()) count_traffic(request, global);
}

/// Throws unless the lane may make its access.
[[gnu::always_inline]] inline KernelMemory::Buffer KernelMemory::buffer_for(const Request& request, int lane,
                                                                            ptx::Warp& warp) {
  const std::uint64_t address = request.addresses[lane];
  if ((address & (request.bytes - 1)) != 0) {
    throw ptx::Fault{lane, fmt::format("{}, which is not a multiple of {}", describe(request, lane), request.bytes)};
  }
  const std::optional<Buffer> buffer = buffer_at(address, request.space, warp);
  if (!buffer || buffer->bytes < request.bytes || address - buffer->address > buffer->bytes - request.bytes) {
    throw ptx::Fault{lane, describe(request, lane)};
  }
  if (request.access != Access::read && !buffer->is_writable) {
    throw ptx::Fault{lane, describe(request, lane) + ", which are read-only"};
  }
  return *buffer;
}

void KernelMemory::record(const Buffer& buffer, const Request& request, LaneMask lanes, const ptx::Warp& warp) {
  ptx::Row<std::uint64_t> offsets;
  for (int lane = 0; lane < ptx::warp_size; ++lane) offsets[lane] = request.addresses[lane] - buffer.address;
  const Access access = request.is_relaxed ? Access::atomic : request.access;
  // Each block has shared memory of its own.
  const Epoch epoch = {buffer.history == &shared_history_ ? epoch_.block : epoch_.use, epoch_.block, epoch_.phase};
  if (const auto race = buffer.history->record(access, offsets, request.bytes, lanes, warp.first_thread(), epoch)) {
    throw ptx::Fault{race->lane,
                     fmt::format("is in a race: it {}, and {}", describe(request, race->lane), race->rival)};
  }
}

[[gnu::always_inline]] inline std::optional<KernelMemory::Buffer> KernelMemory::buffer_at(std::uint64_t address,
                                                                                          Space space,
                                                                                          ptx::Warp& warp) {
  const std::uint64_t window = window_of(address);
  if (!belongs_to(space, window)) return std::nullopt;
  const std::vector<std::byte>& constants = program_.module->constants;
  switch (window) {
    case ptx::parameter_window: return Buffer{window, parameters_.size(), parameters_.data()};
    case ptx::constant_window: return Buffer{window, constants.size(), constants.data()};
    case ptx::local_window:
      return Buffer{window, program_.local_bytes, warp.local_memory(), program_.local_bytes, true};
    case ptx::shared_window: return Buffer{window, shared_.size(), shared_.data(), 0, true, &shared_history_};
    default: return global_buffer_at(address);
  }
}

std::optional<KernelMemory::Buffer> KernelMemory::global_buffer_at(std::uint64_t address) {
  const Allocation* const allocation = heap().find(std::bit_cast<const void*>(address));
  if (allocation == nullptr || !allocation->usable || allocation->device != device_) return std::nullopt;
  auto entry = std::ranges::find(global_histories_, allocation->first, [](const auto& known) { return known.first; });
  if (entry == global_histories_.end()) entry = global_histories_.emplace(entry, allocation->first, allocation->bytes);
  return Buffer{
      std::bit_cast<std::uint64_t>(allocation->first), allocation->bytes, allocation->first, 0, true, &entry->second};
}

std::string KernelMemory::describe(const Request& request, int lane) const {
  const std::uint64_t address = request.addresses[lane];
  const std::uint64_t window = window_of(address);
  const auto within = [&](std::size_t bytes, const char* what) {
    return fmt::format("offset {} of {} bytes of {}", address - window, bytes, what);
  };
  std::string place;
  switch (window) {
    case ptx::parameter_window: place = within(parameters_.size(), "parameters"); break;
    case ptx::constant_window: place = within(program_.module->constants.size(), "constants"); break;
    case ptx::local_window: place = within(program_.local_bytes, "local memory"); break;
    case ptx::shared_window: place = within(shared_.size(), "shared memory"); break;
    default: place = describe_address(std::bit_cast<const void*>(address));
  }
  return fmt::format("{} {} bytes at {}", request.access == Access::read ? "reads" : "writes", request.bytes, place);
}

}  // namespace argand::simulator
