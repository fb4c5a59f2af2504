// This is the blocked, threaded product behind our GEMM and im2col convolution. A packed panel of the right factor
// stays in the L1 cache while a block of the left one streams by from L2, and the blocks that come next are prefetched
// meanwhile. Each task accumulates one tile (a cache block of results) in the arithmetic type, and rounds it once, when
// it is written out.
#include <argand/core/allocator.hpp>
#include <argand/kernels/cpu/gemm/product.hpp>
#include <argand/kernels/cpu/gemm/product_plan.hpp>
#include <argand/kernels/cpu/support/shared_work.hpp>
#include <argand/kernels/long_sums.hpp>

#include <atomic>
#include <cstdlib>
#include <cstring>

namespace argand::kernels::cpu {
namespace {

using detail::Buffer;
using detail::parts;
using detail::round_up;
using Tile = ProductPlan::Tile;

/// An operand of at most this size is expected to be in the cache.
constexpr int64_t cached_bytes = 256 << 10;

bool is_packed(const Strided& piece) { return piece.step == element_size(piece.dtype); }
bool is_packed_either_way(const Strided& piece) { return is_packed(piece) || is_packed(piece.transposed()); }

class BlockedProduct : ProductPlan {
 public:
  BlockedProduct(const Product& product, Accuracy accuracy)
      : ProductPlan(product, accuracy),
        product_(product),
        fetches_left_(is_large(rows, depth, product.left->dtype)),
        fetches_right_(is_large(columns, depth, product.right->dtype)),
        fetches_result_(is_large(rows, columns, product.result.dtype) && product.result.rows.is_even() &&
                        product.result.columns.is_even()) {}

  /// Computes all tiles, or only those that overlap the tiles of `first` whose results were not finite.
  void run(const BlockedProduct* first = nullptr) {
    const auto is_wanted = [&](int64_t index) { return first == nullptr || first->has_failed_in(tile(index)); };
    if (pairing.in_planes) {
      failed_ = Buffer(tiles());
      std::memset(failed_.data(), 0, tiles());
    }
    if (shares_right) pack_shared_right();
    // With too few tiles for the threads, each takes part of the depth, and the parts are added in a fixed order.
    const int64_t splits = depth.pieces(task_depth);
    const Buffer partial_sums(splits > 1 ? tiles() * splits * tile_bytes() : 0);
    const int64_t bytes =
        scratch_bytes() + planes_bytes() + panels_bytes() + run_bytes() + (splits > 1 ? 0 : tile_bytes());
    share_pieces({0, tiles() * splits}, 1, threads, bytes, [&](Range tasks, std::byte* memory) {
      std::byte* planes = memory + scratch_bytes();
      std::byte* run_sums = planes + planes_bytes() + panels_bytes();
      Workspace workspace{memory, planes, planes + planes_bytes(), run_sums, run_sums + run_bytes()};
      for (int64_t i = tasks.begin; i < tasks.end; ++i) {
        if (!is_wanted(i / splits)) continue;
        if (splits > 1) workspace.sums = partial_sums.data() + i * tile_bytes();
        run_task(i / splits, depth.piece(i % splits, task_depth), workspace);
      }
    });
    if (splits == 1) return;
    parallel_for(tiles(), threads, [&](int64_t i) {
      if (is_wanted(i)) add_and_finish(i, splits, partial_sums);
    });
  }

  /// Only a product by the 3M method can fail.
  bool has_failed() const { return !finite_; }

 private:
  struct Workspace {
    std::byte* scratch;
    std::byte* planes;
    std::byte* panels;
    std::byte* run_sums;
    std::byte* sums;
  };

  /// The blocks of a flat product are so shallow that a long sum would lose digits, so runs of them are added apart.
  static constexpr int64_t blocks_per_run = 64;
  int64_t run_bytes() const { return method == ProductMethod::flat ? tile_bytes() : 0; }

  /// A Step multiplies one block of the left factor by one of the right.
  struct Step {
    Tile tile;
    Range rows;
    Range depth;
  };

  char& failure_at(int64_t batch, int64_t row, int64_t column) const {
    return failed_
        .data<char>()[(batch * columns.pieces(task_columns) + column / task_columns) * rows.pieces(task_rows) +
                      row / task_rows];
  }

  bool has_failed_in(const Tile& piece) const {
    for (int64_t j = piece.columns.begin / task_columns * task_columns; j < piece.columns.end; j += task_columns) {
      for (int64_t i = piece.rows.begin / task_rows * task_rows; i < piece.rows.end; i += task_rows) {
        if (failure_at(piece.batch, i, j) != 0) return true;
      }
    }
    return false;
  }

  bool is_large(Range a, Range b, DType dtype) const {
    return static_cast<double>(batches * a.size()) * static_cast<double>(b.size() * element_size(dtype)) > cached_bytes;
  }

  /// Returns a piece of a factor in the arithmetic type, or in 16 bits for a kernel that `widens`. `usable` decides
  /// whether a piece that already has that type may be read in place.
  template <class Usable>
  Block fetch(const Factor& factor, int64_t batch, Range lines, Range terms, void* scratch, const Usable& usable,
              bool widens = false) const {
    const DType dtype = detail::with_domain(arithmetic, is_complex(factor.dtype));
    const bool readable = dtype == (widens ? detail::widened(factor.dtype) : factor.dtype);
    std::optional<Strided> piece = readable ? factor.in_place(batch, lines, terms) : std::nullopt;
    if (!piece || !usable(*piece)) {
      piece = factor.runs_along_depth() ? packed(scratch, dtype, terms.size())
                                        : packed(scratch, dtype, lines.size()).transposed();
      factor.read(batch, lines, terms, *piece);
    }
    const DType storage = real_dtype(piece->dtype);
    const int64_t size = element_size(storage);
    return {piece->data, lines.size(), terms.size(), piece->row_step / size, piece->step / size, parts(dtype), storage};
  }

  void pack_right(int64_t batch, Range lines, Range terms, void* scratch, void* panels) const {
    const Block right = fetch(*product_.right, batch, lines, terms, scratch, is_packed_either_way);
    if (method == ProductMethod::panels) return kernels.pack(right, panels);
    if (method == ProductMethod::planes) return kernels.pack_planes(right, pairing.conjugate_right, panels);
    kernels.spread(right, pairing.left_parts, panels, terms.size() * pairing.left_parts);
  }

  /// The shared panels lie in the order in which a task uses them.
  std::byte* shared_panels(int64_t batch, Range lines, Range terms) const {
    const int64_t before = (batch * packed_width(columns) + packed_width({0, lines.begin})) * depth.size();
    return shared_right_.data() + (before + packed_width(lines) * terms.begin) * number_bytes;
  }

  void pack_shared_right() {
    const int64_t numbers = batches * depth.size() * packed_width(columns);
    shared_right_ = Buffer(numbers * number_bytes);
    shared_end_ = shared_right_.data() + numbers * number_bytes;
    const int64_t across = columns.pieces(task_columns);
    const int64_t deep = depth.pieces(block_depth);
    const int team = std::min(threads, threads_for(static_cast<double>(numbers)));
    share_pieces({0, batches * across * deep}, 1, team, scratch_bytes(), [&](Range blocks, std::byte* scratch) {
      for (int64_t i = blocks.begin; i < blocks.end; ++i) {
        const int64_t batch = i / (across * deep);
        const Range lines = columns.piece(i / deep % across, task_columns);
        const Range terms = depth.piece(i % deep, block_depth);
        pack_right(batch, lines, terms, scratch, shared_panels(batch, lines, terms));
      }
    });
  }

  /// Finishes the tile's sums, unless they are over only a part of the depth.
  void run_task(int64_t index, Range terms, const Workspace& workspace) {
    const Tile piece = tile(index);
    const bool whole = terms.size() == depth.size();
    const int64_t deep = terms.pieces(block_depth);
    const int64_t down = piece.rows.pieces(block_rows);
    // Dot products write no padding, which adding partial sums would read.
    if (method == ProductMethod::narrow && !whole) std::memset(workspace.sums, 0, tile_bytes());
    for (int64_t k = 0; k < deep; ++k) {
      const Range block = terms.piece(k, block_depth);
      const bool packs = !shares_right && method != ProductMethod::flat;
      if (packs) pack_right(piece.batch, piece.columns, block, workspace.scratch, workspace.panels);
      const std::byte* panels = shares_right ? shared_panels(piece.batch, piece.columns, block) : workspace.panels;
      for (int64_t i = 0; i < down; ++i) {
        const Step step{piece, piece.rows.piece(i, block_rows), block};
        // Sums that are finished at once can all use the same memory.
        const Sums sums = block_sums(piece, workspace.sums, whole && deep == 1 ? 0 : i);
        if (method == ProductMethod::flat && k >= blocks_per_run) {
          const Sums run = block_sums(piece, workspace.run_sums, i);
          multiply_thin(step, panels, run, k % blocks_per_run > 0, workspace);
          if ((k + 1) % blocks_per_run == 0 || k + 1 == deep) {
            kernels.add(sums.data, run.data, step.rows.size() * pairing.sum_rows() * sums.row_step);
          }
        } else if (method == ProductMethod::narrow || method == ProductMethod::flat) {
          multiply_thin(step, panels, sums, k > 0, workspace);
        } else {
          multiply_blocks(step, upcoming(index, step, terms), panels, sums, k > 0, workspace);
        }
        if (whole && k + 1 == deep) finish(piece, step.rows, sums, workspace.scratch);
      }
    }
  }

  void multiply_thin(const Step& step, const std::byte* spread, const Sums& sums, bool accumulate,
                     const Workspace& workspace) const {
    const int64_t batch = step.tile.batch;
    const Range lines = step.tile.columns;
    if (method == ProductMethod::narrow) {
      const Block left = fetch(*product_.left, batch, step.rows, step.depth, workspace.scratch, is_packed, true);
      return kernels.multiply_narrow(left, spread, lines.size() * pairing.right_parts, sums, accumulate);
    }
    const auto is_packed_across = [](const Strided& piece) { return is_packed(piece.transposed()); };
    kernels.multiply_flat(fetch(*product_.left, batch, step.rows, step.depth, workspace.panels, is_packed_either_way),
                          fetch(*product_.right, batch, lines, step.depth, workspace.scratch, is_packed_across, true),
                          sums, accumulate);
  }

  /// Names a piece of an operand that is not in the cache yet, and which of its equal shares to prefetch.
  struct Upcoming {
    std::optional<Strided> piece;
    int64_t rows = 0;
    int64_t columns = 0;
    int64_t share = 0;
    int64_t shares = 1;
  };

  /// Returns what to prefetch: the next block of the left factor, and either the results, if they are due, or the next
  /// block of the right factor.
  std::array<Upcoming, 2> upcoming(int64_t index, const Step& step, Range terms) const {
    if (!fetches_left_ && !fetches_right_ && !fetches_result_) return {};
    const Tile& piece = step.tile;
    Step next{piece, piece.rows.piece(0, block_rows), terms.piece(0, block_depth)};
    if (step.depth.end < terms.end) {
      next.depth = Range{step.depth.end, terms.end}.piece(0, block_depth);
    } else if (index + 1 < tiles()) {
      next.tile = tile(index + 1);
      next.rows = next.tile.rows.piece(0, block_rows);
    }
    std::array<Upcoming, 2> pieces;
    if (step.depth.end == depth.end && fetches_result_) {
      pieces[1] = {product_.result.at(piece.batch, step.rows.begin, piece.columns.begin), step.rows.size(),
                   piece.columns.size()};
    } else if (!shares_right && fetches_right_) {
      pieces[1] = {product_.right->in_place(next.tile.batch, next.tile.columns, next.depth), next.tile.columns.size(),
                   next.depth.size(), (step.rows.begin - piece.rows.begin) / block_rows, piece.rows.pieces(block_rows)};
    }
    if (step.rows.end < piece.rows.end) {
      next = {piece, Range{step.rows.end, piece.rows.end}.piece(0, block_rows), step.depth};
    }
    if (fetches_left_) {
      pieces[0] = {product_.left->in_place(next.tile.batch, next.rows, next.depth), next.rows.size(),
                   next.depth.size()};
    }
    return pieces;
  }

  /// Returns a block of the left factor, or its three planes.
  std::array<Block, 3> left_blocks(const Step& step, const Workspace& workspace) const {
    // Far-apart rows crowd into few cache sets, which matters once many panels reread them.
    const auto is_compact = [&](int64_t depth_bytes, int64_t row_bytes) {
      const bool reread = task_columns * pairing.sum_columns() > 2 * kernels.panel_width;
      return std::abs(depth_bytes) <= 256 && (!reread || std::abs(row_bytes) <= 2048);
    };
    const Block left =
        fetch(*product_.left, step.tile.batch, step.rows, step.depth, workspace.scratch, [&](const Strided& piece) {
          return pairing.in_planes ? is_packed_either_way(piece) : is_compact(piece.step, piece.row_step);
        });
    if (!pairing.in_planes) return {left};

    const bool along = left.is_packed_along_depth();
    const Block lines = along ? left : left.transposed();
    // Lines that are read across lie an odd number of cache lines apart, which spreads them over all sets.
    const int64_t pitch = (round_up(lines.depth * number_bytes, 64) | (along ? 0 : 64)) / number_bytes;
    // The two parts of a compact block serve as they lie.
    const bool compact = is_compact(left.depth_step * number_bytes, left.row_step * number_bytes);
    const int64_t plane_step = compact ? 0 : lines.rows * pitch;
    kernels.split(lines, pairing.conjugate_left, {workspace.planes, pitch, plane_step});
    std::array<Block, 3> planes;
    for (int i = 0; i < 3; ++i) {
      const Block plane{workspace.planes + i * plane_step * number_bytes, lines.rows, lines.depth, pitch, 1, 1};
      const std::byte* start = static_cast<const std::byte*>(left.data) + i * number_bytes;
      const Block part{start, left.rows, left.depth, left.row_step, left.depth_step, 1};
      planes[i] = compact && i < 2 ? part : (along ? plane : plane.transposed());
    }
    return planes;
  }

  void multiply_blocks(const Step& step, const std::array<Upcoming, 2>& pieces, const std::byte* panels, Sums sums,
                       bool accumulate, const Workspace& workspace) const {
    const std::array<Block, 3> left = left_blocks(step, workspace);
    const int64_t panels_step = sums.row_step * step.depth.size() * number_bytes;
    const int64_t count = pairing.in_planes ? 3 : 1;
    // The errors of all three planes meet in the imaginary part.
    const int64_t most_terms = most_additions / count;
    for (int64_t plane = 0; plane < count; ++plane, panels += panels_step) {
      FetchQueue ahead;
      for (const auto& [piece, height, width, share, shares] : pieces) {
        if (piece) ahead.add(*piece, height, width, share * count + plane, shares * count);
      }
      if (shares_right && fetches_right_) {  // one panel ahead of the kernel
        const int64_t lead = std::min(kernels.panel_width * step.depth.size() * number_bytes, shared_end_ - panels);
        ahead.add(panels + lead, std::min(panels_step, shared_end_ - panels - lead));
      }
      std::byte* first = static_cast<std::byte*>(sums.data) + plane * sums.row_step * number_bytes;
      kernels.multiply(left[plane], panels, step.tile.columns.size() * pairing.sum_columns(),
                       {first, count * sums.row_step}, accumulate, most_terms, ahead);
    }
  }

  Sums block_sums(const Tile& piece, std::byte* sums, int64_t block) const {
    const int64_t row_step = sums_row_step(piece.columns);
    return {sums + block * block_rows * pairing.sum_rows() * row_step * number_bytes, row_step};
  }

  void finish(const Tile& piece, Range lines, Sums sums, void* scratch) {
    for (int64_t j = 0; j < piece.columns.pieces(most_finished_columns); ++j) {
      const int64_t offset = j * most_finished_columns * pairing.sum_columns() * number_bytes;
      if (!finish_sums({static_cast<std::byte*>(sums.data) + offset, sums.row_step}, pairing, arithmetic,
                       product_.result, product_.bias, piece.batch, lines,
                       piece.columns.piece(j, most_finished_columns), scratch)) {
        failure_at(piece.batch, piece.rows.begin, piece.columns.begin) = 1;
        finite_ = false;
      }
    }
  }

  void add_and_finish(int64_t index, int64_t splits, const Buffer& partial_sums) {
    const Tile piece = tile(index);
    std::byte* first = partial_sums.data() + index * splits * tile_bytes();
    const int64_t numbers = piece.rows.size() * pairing.sum_rows() * sums_row_step(piece.columns);
    for (int64_t split = 1; split < splits; ++split) kernels.add(first, first + split * tile_bytes(), numbers);
    const Buffer scratch(scratch_bytes());
    for (int64_t i = 0; i < piece.rows.pieces(block_rows); ++i) {
      finish(piece, piece.rows.piece(i, block_rows), block_sums(piece, first, i), scratch.data());
    }
  }

  const Product& product_;
  bool fetches_left_;
  bool fetches_right_;
  bool fetches_result_;
  Buffer shared_right_;
  const std::byte* shared_end_ = nullptr;
  /// Records for each tile of a 3M product whether it failed.
  Buffer failed_;
  std::atomic<bool> finite_ = true;
};

void multiply_as_given(const Product& product, Accuracy accuracy) {
  BlockedProduct first(product, accuracy);
  first.run();
  // The sums of planes overflow sooner than the parts do, and their differences turn an infinity into NaN.
  if (first.has_failed()) BlockedProduct(product, Accuracy::elementwise).run(&first);
}

}  // namespace

void multiply(const Product& product, Accuracy accuracy) {
  if (!is_faster_transposed(product, accuracy)) return multiply_as_given(product, accuracy);
  multiply_as_given(
      {product.right, product.left, product.depth, product.result.transposed(), product.bias.transposed()}, accuracy);
}

}  // namespace argand::kernels::cpu
