#pragma once

#include <argand/kernels/cpu/support/convert.hpp>

#include <algorithm>
#include <array>

namespace argand::kernels::cpu {

/// A queue of memory that will be needed soon. A kernel prefetches it a little at a time between multiplications, so
/// that the two overlap: prefetching all of it at once would stall the core just as reading it does.
class FetchQueue {
 public:
  /// Adds one of `shares` equal parts of a piece, unless that has gaps in both directions. The last added comes first.
  void add(Strided piece, int64_t rows, int64_t columns, int64_t share = 0, int64_t shares = 1) {
    const int64_t size = element_size(piece.dtype);
    if (piece.step != size) {
      piece = piece.transposed();
      std::swap(rows, columns);
    }
    const int64_t first = rows * share / shares;
    const int64_t count = rows * (share + 1) / shares - first;
    if (piece.step != size || count == 0) return;
    const std::byte* start = piece.at(first, 0).data;
    if (piece.row_step == columns * size) return add(start, count * piece.row_step);
    add({start, columns * size, piece.row_step, count});
  }
  void add(const std::byte* start, int64_t bytes) { add({start, bytes, 0, 1}); }

  bool empty() const { return pending_ == 0; }
  /// Returns how many times `fetch` can be called.
  int64_t fetches() const {
    int64_t total = 0;
    for (int i = 0; i < pending_; ++i) total += runs_[i].count * ((runs_[i].bytes + fetch_bytes - 1) / fetch_bytes);
    return total;
  }

  [[gnu::always_inline]] void fetch() {
    Runs& runs = runs_[pending_ - 1];
    for (int64_t i = 0; i < fetch_bytes; i += 64) __builtin_prefetch(runs.start + offset_ + i, 0, 2);
    offset_ += fetch_bytes;
    if (offset_ < runs.bytes) return;
    offset_ = 0;
    if (--runs.count == 0) {
      --pending_;
    } else {
      runs.start += runs.step;
    }
  }

 private:
  static constexpr int64_t fetch_bytes = 256;

  struct Runs {
    const std::byte* start;
    int64_t bytes;
    int64_t step;
    int64_t count;
  };

  void add(const Runs& runs) {
    if (runs.bytes > 0 && pending_ < std::ssize(runs_)) runs_[pending_++] = runs;
  }

  std::array<Runs, 3> runs_{};
  int pending_ = 0;
  int64_t offset_ = 0;
};

}  // namespace argand::kernels::cpu
