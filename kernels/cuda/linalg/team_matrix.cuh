// A tiny matrix in shared memory, and the threads that work on it. In a large batch of the smallest matrices, each
// thread has a matrix to itself. Larger matrices and smaller batches get a team for each, of up to a whole block.
//
// Shared memory rather than registers holds the matrix, since pivoting chooses rows at run time. So one kernel serves
// all sizes and nothing spills. An element's arithmetic does not depend on the team, and so neither do the results.
#pragma once

#include <argand/kernels/cuda/linalg/pivot_rule.cuh>

namespace argand::kernels::cuda::linalg {

/// Says how a block holds a group of square matrices, each with `width` right-hand sides to its right. After them all
/// comes a flag for the block, and then for each matrix a byte for each row swap and for each pivot's verdict.
struct GroupLayout {
  GroupLayout(const View& a, int64_t right_sides)
      : order(static_cast<int>(a.shape[1])), element(element_size(a.dtype)) {
    // Right-hand sides that do not fit go to other blocks, which repeat the factorization. It is the lesser part.
    set_width(std::min<int64_t>(right_sides, std::max(order, 8)));
    while (bytes_for(block_threads >> team_bits) > most_bytes) ++team_bits;
    // A larger team finishes sooner while the card has threads to spare, if each gets a few elements.
    const int64_t wanted_threads = std::min<int64_t>(most_blocks, 512) * block_threads;
    const int64_t largest_team = std::min<int64_t>(order * (order + right_sides) / 4, block_threads);
    while ((2 << team_bits) <= largest_team && (a.shape[0] << team_bits) < wanted_threads) ++team_bits;
    row_bits = std::min(team_bits, static_cast<int>(std::bit_width(static_cast<unsigned>(order - 1))));
    matrices = static_cast<int>(std::min<int64_t>(block_threads >> team_bits, a.shape[0]));
    const int64_t fitting =
        ((most_bytes - flag_bytes) / matrices - 2 * order - element) / (order * element) - order - 1;
    set_width(std::clamp<int64_t>(fitting, width, right_sides));
  }

  int64_t bytes_for(int count) const { return int64_t{count} * (matrix_size * element + 2 * order) + flag_bytes; }

  static constexpr int flag_bytes = sizeof(int);
  /// Every card gives a block this much without being asked.
  static constexpr int64_t most_bytes = 48 << 10;

  int order;
  int64_t element;
  int width = 0;
  /// The distances between rows and between matrices are odd, which spreads a warp's accesses over the banks.
  int pitch = 0, matrix_size = 0;
  int matrices = 0;
  /// A team has 2^team_bits threads, of which 2^row_bits neighbours share out the rows.
  int team_bits = 0, row_bits = 0;

 private:
  void set_width(int64_t columns) {
    width = static_cast<int>(columns);
    pitch = (order + width) | 1;
    matrix_size = (order * pitch) | 1;
  }
};

/// One of a problem's operands, and the columns that it has in shared memory.
struct GroupOperand {
  GroupOperand() = default;
  GroupOperand(const View& view, const GroupLayout& layout, int first, int columns)
      : memory(view), order(memory, layout.matrices, view ? view.shape[1] : 0, columns), first_column(first) {}

  MatrixOperand memory;
  GroupOrder order;
  int first_column = 0;
};

/// The matrices from `first` on, of which the last group of a batch may have too few.
template <class Z>
class Group {
 public:
  ARGAND_LANE Group(const GroupLayout& layout, int64_t first, int64_t batch)
      : layout_(layout), first_(first), count_(static_cast<int>(smaller_of<int64_t>(batch - first, layout.matrices))) {}

  ARGAND_LANE int count() const { return count_; }
  ARGAND_LANE Z* matrix(int index) const { return shared_array<Z>() + index * layout_.matrix_size; }
  /// Says whether any pivot of the group is in doubt.
  ARGAND_LANE int* doubt_flag() const { return reinterpret_cast<int*>(matrix(layout_.matrices)); }
  ARGAND_LANE std::uint8_t* pivots(int index) const {
    return reinterpret_cast<std::uint8_t*>(doubt_flag() + 1) + index * 2 * layout_.order;
  }

  /// The whole block calls these two. They move the operand's columns from `start` on, and stop at `end`.
  ARGAND_LANE void load(const GroupOperand& from, int64_t start, int64_t end, bool conjugate = false) const {
#pragma unroll 1
    for (int i = static_cast<int>(threadIdx.x); i < from.order.count; i += block_threads) {
      const Place at = from.order[i];
      if (at.matrix >= count_ || start + at.column >= end) continue;
      const Z z = from.memory.read<Z>(from.memory.offset(first_ + at.matrix, at.row, start + at.column));
      element(from, at) = conjugate ? conj(z) : z;
    }
  }
  ARGAND_LANE void store(const GroupOperand& to, int64_t start, int64_t end) const {
#pragma unroll 1
    for (int i = static_cast<int>(threadIdx.x); i < to.order.count; i += block_threads) {
      const Place at = to.order[i];
      if (at.matrix >= count_ || start + at.column >= end) continue;
      to.memory.write(to.memory.offset(first_ + at.matrix, at.row, start + at.column), element(to, at));
    }
  }

  /// Loads or stores the pivots, which are a row for each matrix and count from 1.
  ARGAND_LANE void move_pivots(const GroupOperand& operand, bool stores) const {
#pragma unroll 1
    for (int i = static_cast<int>(threadIdx.x); i < operand.order.count; i += block_threads) {
      const Place at = operand.order[i];
      if (at.matrix >= count_) continue;
      int& pivot = as<int>(operand.memory.data + operand.memory.offset(first_ + at.matrix, 0, at.column));
      if (stores) {
        pivot = pivots(at.matrix)[at.column] + 1;
      } else {
        pivots(at.matrix)[at.column] = static_cast<std::uint8_t>(pivot - 1);
      }
    }
  }

 private:
  ARGAND_LANE Z& element(const GroupOperand& operand, Place at) const {
    return matrix(at.matrix)[at.row * layout_.pitch + operand.first_column + at.column];
  }

  const GroupLayout& layout_;
  int64_t first_;
  int count_;
};

/// A team's matrix, as one of its threads sees it. A team without a matrix still comes to the barriers, but its ranks
/// are so high that it has no elements.
template <class Z>
struct TeamMatrix {
  ARGAND_LANE TeamMatrix(const GroupLayout& layout, const Group<Z>& group)
      : index(static_cast<int>(threadIdx.x) >> layout.team_bits),
        data(group.matrix(index)),
        pivots(group.pivots(index)),
        order(layout.order),
        pitch(layout.pitch),
        threads(1 << layout.team_bits),
        row_threads(1 << layout.row_bits),
        column_threads(threads >> layout.row_bits),
        rank(index < group.count() ? static_cast<int>(threadIdx.x) & (threads - 1) : idle),
        row_rank(rank == idle ? idle : rank & (row_threads - 1)),
        column_rank(rank >> layout.row_bits) {}

  ARGAND_LANE Z& operator()(int row, int column) const { return data[row * pitch + column]; }
  ARGAND_LANE int swapped_with(int row) const { return pivots[row]; }
  ARGAND_LANE Verdict* verdicts() const { return reinterpret_cast<Verdict*>(pivots + order); }

  ARGAND_LANE void synchronize() const {
    if (threads > 1) __syncthreads();
  }

  static constexpr int idle = 1 << 24;

  int index;
  Z* data;
  std::uint8_t* pivots;
  int order, pitch;
  int threads, row_threads, column_threads;
  int rank, row_rank, column_rank;
};

}  // namespace argand::kernels::cuda::linalg
