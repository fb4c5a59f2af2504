#pragma once

#include <argand/kernels/block_copy.hpp>
#include <argand/kernels/cuda/support/axes.hpp>

// These are the arguments of the kernel behind CopyBatch. A copy is cut into boxes of elements. A block of threads
// reads a box in the source's memory order into shared memory, and writes it in the target's, so that both sides
// coalesce.
namespace argand::kernels::cuda {

inline constexpr int most_box_axes = 5;
inline constexpr int most_copies_in_batch = 3;
/// The most bytes in one box. This is within the shared memory that every kernel may have.
inline constexpr int most_box_bytes = 32 * 1024;

/// A BoxLoop is one of the nested loops that visit a side of a box. It runs along an axis, or over the entries of a
/// block.
struct BoxLoop {
  /// The stride counts bytes.
  int64_t stride;
  /// Positions that are not below this, or are negative, lie outside the tensor.
  int64_t size;
  /// How far the position of the target is ahead of this side's.
  std::int32_t shift;
  /// This is 2^31 / extent, rounded up.
  std::uint32_t reciprocal;
  std::uint16_t extent;
  std::uint16_t slot_step;
  std::uint8_t entry_step;
  /// A loop over entries has the axis `most_box_axes`.
  std::uint8_t axis;
};

/// A BoxRepeat is the part of one loop that each thread runs itself. A thread finds its item's place once, and then
/// takes these steps from there.
struct BoxRepeat {
  /// The position of the loop among the side's, or -1 if nothing repeats.
  int loop;
  /// The box's extent along the loop's axis. A step covers `step` of it, and moves by `stride` bytes and `slot_step`
  /// slots.
  int extent;
  int step;
  int slot_step;
  int64_t stride;
  int64_t size;
};

struct BoxSide {
  std::byte* data;
  DType dtype;
  /// If not 0, an item is two adjacent numbers, whose entries are this far apart.
  int pair_step;
  int items;
  int depth;
  /// The innermost loop comes first.
  BoxLoop loops[most_box_axes + 2];
  BoxRepeat repeat;
};

struct BoxCopy {
  BoxSide source;
  BoxSide target;
  /// An entry that the source lacks is `Terms::none`.
  Terms terms[4];
  /// Shared memory has a plane of this many numbers for each entry of the source.
  int plane_size;
  int rank;
  Divider boxes_along[most_box_axes];
  int extents[most_box_axes];
  /// The boxes of all copies are numbered in a row.
  int64_t first_box;
  int64_t end_box;
};

struct BoxCopies {
  int64_t boxes;
  BoxCopy copies[most_copies_in_batch];
};

/// Returns where a box's element lies in a plane. The gaps spread a column of the box over the banks of shared memory,
/// which avoids bank conflicts.
constexpr int skewed(int slot) { return slot + (slot >> 5); }

/// `numbers` is the most that the planes of one box hold.
void launch_box_copies(Device device, const BoxCopies& copies, int numbers, bool has_doubles);

}  // namespace argand::kernels::cuda
