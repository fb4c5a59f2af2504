#pragma once

#include <argand/core/allocator.hpp>
#include <argand/kernels/cpu/conv/fourier/tile_grid.hpp>

#include <atomic>
#include <bit>
#include <cstring>

namespace argand::kernels::cpu {

/// Returns the row-major index of a position in an activation whose samples have these sizes.
inline int64_t position_index(const Triple& sizes, int64_t sample, const Triple& position) {
  return ((sample * sizes[0] + position[0]) * sizes[1] + position[1]) * sizes[2] + position[2];
}

/// A bit set of an activation's positions, for each group. Threads may insert at once, and their order leaves no trace.
class PositionSet {
 public:
  /// The activation's shape is [N, C, D, H, W].
  PositionSet(const Shape& shape, int64_t groups)
      : sizes_{shape[2], shape[3], shape[4]},
        words_(detail::ceil_div(shape[0] * shape[2] * shape[3] * shape[4], 64)),
        bits_(groups * words_ * 8) {
    std::memset(bits_.data(), 0, groups * words_ * 8);
  }

  int64_t index_of(int64_t sample, const Triple& position) const { return position_index(sizes_, sample, position); }
  /// Returns the sample and the position of an index.
  std::pair<int64_t, Triple> locate(int64_t index) const {
    Triple position{};
    for (int axis = 2; axis >= 0; index /= sizes_[axis--]) position[axis] = index % sizes_[axis];
    return {index, position};
  }

  void insert(int64_t group, int64_t index) {
    std::atomic_ref(words_of(group)[index / 64]).fetch_or(std::uint64_t{1} << index % 64, std::memory_order_relaxed);
    if (empty()) empty_.store(false, std::memory_order_relaxed);
  }
  void insert_tile(int64_t group, const Tiling& tiling, const Tiling::Corners& corners) {
    tiling.for_each_kept(corners, [&](const Triple& position) { insert(group, index_of(corners.sample, position)); });
  }
  bool empty() const { return empty_.load(std::memory_order_relaxed); }

  /// Calls `visit(index)` in rising order.
  template <class Visit>
  void for_each(int64_t group, const Visit& visit) const {
    for (int64_t i = 0; i < words_; ++i) {
      for (std::uint64_t word = words_of(group)[i]; word != 0; word &= word - 1) visit(64 * i + std::countr_zero(word));
    }
  }

 private:
  std::uint64_t* words_of(int64_t group) const { return bits_.data<std::uint64_t>() + group * words_; }

  Triple sizes_;
  int64_t words_;
  detail::Buffer bits_;
  std::atomic<bool> empty_ = true;
};

}  // namespace argand::kernels::cpu
