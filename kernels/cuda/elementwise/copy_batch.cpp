#include <argand/kernels/copy.hpp>
#include <argand/kernels/cuda/elementwise/box_copy.hpp>
#include <argand/kernels/cuda/elementwise/copy_batch.hpp>
#include <argand/kernels/cuda/implementations.hpp>
#include <argand/kernels/cuda/runtime/launch.hpp>

#include <algorithm>
#include <utility>

namespace argand::kernels::cuda {
namespace {

using Job = CopyBatch::Job;

enum Side : std::uint8_t { source, target };

/// Above this many elements, the kernels of `kernels::copy` save more than their own launch costs.
constexpr int64_t most_elements_to_batch = 1 << 18;
/// A box grows until it has this many elements, and this many in a row on both sides.
constexpr int64_t least_box_elements = 1024;
constexpr int64_t least_run = 64;
constexpr int64_t most_box_elements = 2048;
/// A repeat is not shortened below this for the sake of idle threads.
constexpr int least_repeats = 4;
constexpr int64_t sector_bytes = 32;

/// A CopyAxis stands for one or more dimensions of a copy. Strides count numbers.
struct CopyAxis {
  bool is_padded() const { return sizes[source] != sizes[target]; }
  bool is_broadcast() const { return strides[source] == 0 && !is_padded(); }

  std::array<int64_t, 2> sizes;
  std::array<int64_t, 2> strides;
  int64_t start;
  /// The extent of a box along this axis.
  int64_t extent = 1;
};

/// Returns the axes in the target's memory order, from the innermost, and merged where both sides allow it.
std::vector<CopyAxis> axes_of(const Job& job) {
  const View& from = job.copy.source.first;
  const View& to = job.copy.target.first;
  const Shape order = to.order();
  std::vector<CopyAxis> axes;
  for (int i = order.size() - 1; i >= 0; --i) {
    const int64_t dim = order[i];
    const CopyAxis axis{{from.shape[dim], to.shape[dim]}, {from.strides[dim], to.strides[dim]}, job.start[dim]};
    if (axis.sizes[target] == 1) continue;
    const auto continues = [&](Side side) {
      return axis.strides[side] == axes.back().strides[side] * axes.back().sizes[side];
    };
    if (!axes.empty() && !axes.back().is_padded() && !axis.is_padded() && continues(source) && continues(target)) {
      axes.back().sizes[source] = axes.back().sizes[target] *= axis.sizes[target];
    } else {
      axes.push_back(axis);
    }
  }
  return axes;
}

void set_extent(BoxLoop& loop, int64_t extent) {
  loop.extent = extent;
  loop.reciprocal = detail::ceil_div(int64_t{1} << 31, extent);
}

/// Makes a repeat of the loop that gives the longest one. What the threads keep of it still makes whole sectors.
void choose_repeat(BoxSide& side) {
  side.repeat = {.loop = -1, .extent = 1, .step = 1, .slot_step = 0, .stride = 0, .size = 1};
  const int64_t item_bytes = element_size(side.dtype) * (side.pair_step != 0 ? 2 : 1);
  int64_t inner_items = 1;
  for (int i = 0; i < side.depth; inner_items *= side.loops[i++].extent) {
    const BoxLoop& loop = side.loops[i];
    // Rows that end within a sector share it only while the threads go straight on to the next row.
    const bool ragged = i + 1 < side.depth && inner_items * loop.extent * item_bytes % sector_bytes != 0;
    if (loop.entry_step != 0 || ragged) continue;
    const auto suffices = [&](int step) {
      const bool busy = side.items / loop.extent * step > block_threads / 2 || loop.extent <= least_repeats * step;
      return busy && inner_items * step >= least_run && inner_items * step * item_bytes % sector_bytes == 0;
    };
    int step = 1;
    while (step < loop.extent && !suffices(step)) step *= 2;
    if (loop.extent * side.repeat.step <= side.repeat.extent * step) continue;
    side.repeat = {i, loop.extent, step, step * loop.slot_step, step * loop.stride, loop.size};
  }
  if (side.repeat.loop < 0) return;
  side.items = side.items / side.repeat.extent * side.repeat.step;
  set_extent(side.loops[side.repeat.loop], side.repeat.step);
}

/// Cuts a copy into boxes, and lays out the loops over each side of a box.
class BoxPlan {
 public:
  BoxPlan(const BlockCopy& copy, std::vector<CopyAxis> axes) : copy_(copy), axes_(std::move(axes)) {
    for (int axis = 0; axis < std::ssize(axes_); ++axis) {
      orders_[target].push_back(axis);
      if (!axes_[axis].is_broadcast()) orders_[source].push_back(axis);
    }
    std::ranges::sort(orders_[source], {},
                      [&](int axis) { return std::pair(std::abs(axes_[axis].strides[source]), axis); });
  }

  int planes() const { return 2 * (copy_.source.rows - 1) + copy_.source.columns; }

  /// `lane_bytes` is the size of a number in shared memory.
  BoxCopy finish(int64_t first_box, int64_t lane_bytes) {
    grow_box(std::min(most_box_elements, most_box_bytes / lane_bytes / planes()));
    std::array<int, most_box_axes> slot_steps{};
    int slots = 1;
    for (const int axis : orders_[source]) slot_steps[axis] = std::exchange(slots, slots * axes_[axis].extent);

    BoxCopy planned{};
    planned.source = side_of(source, copy_.source, slot_steps);
    planned.target = side_of(target, copy_.target, slot_steps);
    const auto present = [&](std::int8_t entry) { return copy_.source.entry(entry) ? entry : Terms::none; };
    for (int entry = 0; entry < 4; ++entry) {
      const Terms& terms = copy_.terms[entry];
      planned.terms[entry] = {present(terms.first), present(terms.second), terms.subtract};
    }
    planned.plane_size = skewed(slots);
    int64_t boxes = 1;
    for (const CopyAxis& axis : axes_) {
      const int64_t along = detail::ceil_div(axis.sizes[target], axis.extent);
      planned.boxes_along[planned.rank] = Divider(along);
      planned.extents[planned.rank++] = axis.extent;
      boxes *= along;
    }
    planned.first_box = first_box;
    planned.end_box = first_box + boxes;
    return planned;
  }

 private:
  /// Returns how many of a box's elements lie in a row on one side, and the axis that ends the row, if any does.
  std::pair<int64_t, CopyAxis*> run_of(Side side) {
    int64_t length = 1;
    for (const int index : orders_[side]) {
      CopyAxis& axis = axes_[index];
      length *= axis.extent;
      if (axis.extent < axis.sizes[target]) return {length, &axis};
    }
    return {most_box_elements, nullptr};
  }

  /// Doubles the shorter of the two rows, or the one that ends sooner. Powers of two keep the rows aligned to sectors.
  void grow_box(int64_t most_elements) {
    for (int64_t elements = 1;;) {
      const auto [length, axis] = std::ranges::min(run_of(source), run_of(target), {}, [](const auto& run) {
        return std::pair(run.first, run.second != nullptr ? run.second->sizes[target] : 0);
      });
      if (axis == nullptr || (elements >= least_box_elements && length >= least_run)) return;
      // An axis that is nearly covered is taken whole.
      const int64_t extent = 2 * axis->sizes[target] <= 5 * axis->extent ? axis->sizes[target] : 2 * axis->extent;
      elements = elements / axis->extent * extent;
      if (elements > most_elements) return;
      axis->extent = extent;
    }
  }

  BoxSide side_of(Side side, const Blocks& blocks, const std::array<int, most_box_axes>& slot_steps) const {
    const int64_t bytes = element_size(blocks.first.dtype);
    BoxSide planned{};
    planned.data = blocks.first.data;
    planned.dtype = blocks.first.dtype;
    planned.items = 1;
    std::vector<BoxLoop> loops;
    const auto add_loop = [&](int64_t stride, int64_t size, int64_t extent, int axis) -> BoxLoop& {
      BoxLoop& loop = loops.emplace_back();
      loop.stride = stride * bytes;
      loop.size = size;
      set_extent(loop, extent);
      loop.axis = axis;
      planned.items *= extent;
      return loop;
    };
    for (const int index : orders_[side]) {
      const CopyAxis& axis = axes_[index];
      BoxLoop& loop = add_loop(axis.strides[side], axis.sizes[side], axis.extent, index);
      loop.shift = side == source ? axis.start : 0;
      loop.slot_step = slot_steps[index];
    }
    if (blocks.rows == 2) add_loop(blocks.row_stride, 2, 2, most_box_axes).entry_step = 2;
    if (blocks.columns == 2) add_loop(blocks.column_stride, 2, 2, most_box_axes).entry_step = 1;

    std::ranges::sort(loops, {}, [](const BoxLoop& loop) { return std::pair(std::abs(loop.stride), -loop.axis); });
    const auto keeps_pairs_aligned = [&](const BoxLoop& loop) { return loop.stride % (2 * bytes) == 0; };
    if (!loops.empty() && loops[0].entry_step != 0 && loops[0].stride == bytes && blocks.first.is_aligned(2 * bytes) &&
        std::all_of(loops.begin() + 1, loops.end(), keeps_pairs_aligned)) {
      planned.pair_step = loops[0].entry_step;
      planned.items /= 2;
      loops.erase(loops.begin());
    }
    for (const BoxLoop& loop : loops) planned.loops[planned.depth++] = loop;
    choose_repeat(planned);
    return planned;
  }

  const BlockCopy& copy_;
  std::vector<CopyAxis> axes_;
  /// The axes along which each side moves, from the innermost.
  std::array<std::vector<int>, 2> orders_;
};

/// Returns whether a copy takes a real or complex tensor to another, with no more than a cast.
bool is_plain(const BlockCopy& copy) {
  const auto is_tensor = [](const Blocks& blocks) {
    return blocks.rows == 1 && (blocks.columns == 1 || blocks.column_stride == 1);
  };
  return copy.terms == BlockCopy::unchanged && is_tensor(copy.source) && is_tensor(copy.target) &&
         copy.source.columns == copy.target.columns && copy.source.first.shape == copy.target.first.shape &&
         copy.target.first.rank() < Shape::max_rank;
}

/// Returns the blocks as a real view, with a last dimension for their columns.
View numbers_of(const Blocks& blocks) {
  View view = blocks.first;
  view.shape.push_back(blocks.columns);
  view.strides.push_back(1);
  return view;
}

/// Returns whether `kernels::copy` does it with both sides coalesced, and is worth a launch of its own.
bool suits_plain_copy(const BlockCopy& copy, const std::vector<CopyAxis>& axes, bool alone) {
  const bool large = copy.target.first.count() > most_elements_to_batch;
  if (!(large || alone) || !is_plain(copy)) return false;
  if (axes.empty() || axes[0].strides[source] == axes[0].strides[target]) return true;
  return large && is_transposition({numbers_of(copy.source), numbers_of(copy.target)});
}

bool has_doubles(const Job& job) { return job.copy.source.first.dtype == f64 || job.copy.target.first.dtype == f64; }

/// Fills launches with copies.
class Launcher {
 public:
  Launcher(Device device, bool doubles) : device_(device), doubles_(doubles) {}

  void add(const Job& job, std::vector<CopyAxis> axes) {
    if (std::ssize(axes) > most_box_axes) return add_slices(job, std::move(axes));
    BoxPlan plan(job.copy, std::move(axes));
    const BoxCopy& planned = batch_.copies[count_++] = plan.finish(batch_.boxes, doubles_ ? 8 : 4);
    batch_.boxes = planned.end_box;
    numbers_ = std::max(numbers_, plan.planes() * planned.plane_size);
    if (count_ == most_copies_in_batch) flush();
  }

  void flush() {
    if (count_ > 0) launch_box_copies(device_, batch_, numbers_, doubles_);
    batch_.boxes = count_ = numbers_ = 0;
  }

 private:
  /// Only products with many batch dimensions come here. The host loops over the shortest axis that is not padded.
  void add_slices(Job job, std::vector<CopyAxis> axes) {
    const auto shortest = std::ranges::min_element(
        axes, {}, [](const CopyAxis& axis) { return std::pair(axis.is_padded(), axis.sizes[target]); });
    const CopyAxis axis = *shortest;
    axes.erase(shortest);
    View& from = job.copy.source.first;
    View& to = job.copy.target.first;
    for (int64_t step = 0; step < axis.sizes[target]; ++step) {
      add(job, axes);
      from.data += axis.strides[source] * element_size(from.dtype);
      to.data += axis.strides[target] * element_size(to.dtype);
    }
  }

  Device device_;
  bool doubles_;
  BoxCopies batch_{};
  int count_ = 0;
  int numbers_ = 0;
};

}  // namespace

void CopyBatch::add(const BlockCopy& copy) {
  const View& to = copy.target.first;
  add_padded(copy, detail::repeated(to.rank(), 0));
  jobs_.back().copy.source.first = copy.source.first.broadcast_to(to.shape);
}

void CopyBatch::run() {
  const std::vector<Job> jobs = std::exchange(jobs_, {});
  if (jobs.empty()) return;
  Launcher launcher(jobs.front().copy.target.first.device, std::ranges::any_of(jobs, has_doubles));
  for (const Job& job : jobs) {
    std::vector<CopyAxis> axes = axes_of(job);
    if (suits_plain_copy(job.copy, axes, jobs.size() == 1)) {
      copy(numbers_of(job.copy.source), numbers_of(job.copy.target));
    } else {
      launcher.add(job, std::move(axes));
    }
  }
  launcher.flush();
}

void copy_blocks(const BlockCopy& copy) {
  CopyBatch batch;
  batch.add(copy);
  batch.run();
}

}  // namespace argand::kernels::cuda
