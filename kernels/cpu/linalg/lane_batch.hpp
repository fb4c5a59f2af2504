#pragma once

#include <argand/core/precision.hpp>
#include <argand/kernels/cpu/linalg/lane_kernels.hpp>
#include <argand/kernels/cpu/support/shared_work.hpp>
#include <argand/kernels/cpu/support/walk.hpp>

// A batch is worked on in chunks that fit the L1 cache. Each lane takes a run of consecutive matrices, so moving a
// chunk into lanes is one transposition, of a row for each lane.
namespace argand::kernels::cpu {

/// A chunk of the batch, and the memory for it.
struct LaneChunk {
  Range matrices;
  int64_t groups;
  std::byte* workspace;
};

/// Says where in a chunk's workspace an operand lies.
struct LaneOperand {
  /// A column-major operand is held as its transpose.
  Matrix source;
  bool is_transposed;
  DType dtype;
  /// The bytes that come before it, for each group.
  int64_t offset;
};

/// Lays out the operands of a problem in lanes, and moves them there and back.
class LaneBatch {
 public:
  /// The matrices are the last two dimensions of `result`.
  LaneBatch(const View& result, DType arithmetic);

  /// Makes room for the matrices of `view` in `dtype`, or for `most_columns` of their columns at a time. They keep a
  /// column-major layout only if `any_order` is set.
  LaneOperand add(const View& view, DType dtype, bool any_order, int64_t most_columns = detail::max_elements);

  /// Calls `task(chunk)` on all of the batch, in parallel. `cycles` is the time for one vector of matrices.
  template <class Task>
  void for_each_chunk(double cycles, const Task& task) const {
    const int64_t all_groups = detail::ceil_div(count_, lanes_);
    const int64_t groups = std::clamp<int64_t>(chunk_bytes / bytes_, 1, all_groups);
    const int threads = threads_for(cycles * static_cast<double>(all_groups));
    share_pieces({0, count_}, groups * lanes_, threads, groups * (bytes_ + staging_bytes_),
                 [&](Range piece, std::byte* workspace) {
                   for (int64_t first = piece.begin; first < piece.end; first += groups * lanes_) {
                     const Range matrices{first, std::min(piece.end, first + groups * lanes_)};
                     task(LaneChunk{matrices, detail::ceil_div(matrices.size(), lanes_), workspace});
                   }
                 });
  }

  /// Returns the place of the operand, or of some of its columns.
  LaneMatrices place(const LaneOperand& operand, const LaneChunk& chunk, Range columns = {}) const;
  /// Fills that place. Lanes that are left over repeat the last matrix.
  LaneMatrices load(const LaneOperand& operand, const LaneChunk& chunk, Range columns = {}) const;
  void store(const LaneOperand& operand, const LaneChunk& chunk, Range columns = {}) const;

  int64_t vector_bytes() const { return lanes_ * element_size(arithmetic_); }

 private:
  static constexpr int64_t chunk_bytes = 32 << 10;

  void move(const LaneOperand& operand, const LaneChunk& chunk, Range columns, bool into_lanes) const;

  DType arithmetic_;
  const LaneKernels& kernels_;
  int64_t lanes_, count_;
  /// These are for each group.
  int64_t bytes_ = 0, staging_bytes_ = 0;
};

/// Estimates the cycles for moving `numbers` vectors, and for `terms` vectors of the products in sums. A complex term
/// counts as two. Fitted on a Zen core, with AVX2.
constexpr double lane_cycles(double numbers, double terms) { return 8 * numbers + 1.2 * terms; }

}  // namespace argand::kernels::cpu
