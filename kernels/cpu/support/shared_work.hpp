#pragma once

#include <argand/core/allocator.hpp>
#include <argand/kernels/cpu/support/parallel.hpp>

#include <atomic>
#include <vector>

namespace argand::kernels::cpu {

/// A parallel loop with work stealing. It calls `task(worker, i)` for each i below `count`, where `worker` is below
/// `threads` and is never on two threads at once. Each worker does its own share first, which its cache may still hold,
/// and then steals from the others, so that a slow core holds nobody up.
template <class Task>
void share_tasks(int64_t count, int threads, const Task& task) {
  const int64_t team = std::min<int64_t>(threads, count);
  if (team <= 1) {
    for (int64_t i = 0; i < count; ++i) task(0, i);
    return;
  }
  struct alignas(128) Share {
    std::atomic<int64_t> taken = 0;
  };
  std::vector<Share> shares(team);
  parallel_for(team, static_cast<int>(team), [&](int64_t worker) {
    for (int64_t turn = 0; turn < team; ++turn) {
      const int64_t owner = (worker + turn) % team;
      const Range own{count * owner / team, count * (owner + 1) / team};
      for (int64_t i = shares[owner].taken++; i < own.size(); i = shares[owner].taken++) task(worker, own.begin + i);
    }
  });
}

/// Calls `task(piece, workspace)` in the same way, on pieces of a range that start at multiples of `granule`. Each
/// thread keeps one workspace.
template <class Task>
void share_pieces(Range all, int64_t granule, int threads, int64_t workspace_bytes, const Task& task) {
  constexpr int64_t pieces_per_thread = 8;
  const int64_t length = detail::round_up(detail::ceil_div(all.size(), pieces_per_thread * threads), granule);
  const int64_t pieces = all.pieces(length);
  const int64_t team = std::min<int64_t>(threads, pieces);
  const int64_t pitch = detail::round_up(workspace_bytes, 128);
  const detail::Buffer workspaces(team * pitch);
  if (team == 1) return task(all, workspaces.data());
  share_tasks(pieces, threads,
              [&](int64_t worker, int64_t i) { task(all.piece(i, length), workspaces.data() + worker * pitch); });
}

}  // namespace argand::kernels::cpu
