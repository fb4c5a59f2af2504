#pragma once

#include <argand/kernels/cpu/gemm/product.hpp>

namespace argand::kernels::cpu {

/// Selects the kernel that multiplies.
enum class ProductMethod : std::uint8_t {
  /// Blocks of the left factor stream by packed panels of the right one.
  panels,
  /// Gauss's 3M method does that three times, on the planes of two complex factors.
  planes,
  /// With very few columns, the results are dot products with the left factor's rows.
  narrow,
  /// With very few rows, multiples of the right factor's lines are added up (axpy).
  flat,
};

/// Says how a product is cut into tasks for the threads, and those into blocks for the caches.
struct ProductPlan {
  /// A Tile is the cache block of results that one task computes.
  struct Tile {
    int64_t batch;
    Range rows;
    Range columns;
  };

  ProductPlan(const Product& product, Accuracy accuracy);

  int64_t tiles() const { return batches * rows.pieces(task_rows) * columns.pieces(task_columns); }
  Tile tile(int64_t index) const {
    const int64_t down = rows.pieces(task_rows);
    const int64_t across = columns.pieces(task_columns);
    return {index / (down * across), rows.piece(index % down, task_rows),
            columns.piece(index / down % across, task_columns)};
  }

  /// Returns how many numbers a row of sums has.
  int64_t sums_row_step(Range range) const {
    return detail::round_up(range.size() * pairing.sum_columns(), kernels.lanes);
  }
  /// Returns how many packed numbers the right factor has for each step of the depth.
  int64_t packed_width(Range range) const;
  int64_t tile_bytes() const;
  /// Returns the room for a block of either factor, or of results.
  int64_t scratch_bytes() const;
  /// Returns the room for the planes of a block of the left factor.
  int64_t planes_bytes() const;
  /// Returns the room for the panels of a task that packs its own.
  int64_t panels_bytes() const;

  DType arithmetic;
  const MicroKernels& kernels;
  int64_t number_bytes;
  Pairing pairing;
  ProductMethod method;
  int64_t batches;
  Range rows;
  Range columns;
  Range depth;

  int64_t block_rows = 0;
  int64_t block_depth = 0;
  int threads = 1;
  int64_t task_rows = 0;
  int64_t task_columns = 0;
  int64_t task_depth = 0;
  /// Whether the right factor is packed once, for all tasks.
  bool shares_right = false;

 private:
  void choose_blocks();
  void choose_tasks();
  bool cut_tasks();
};

/// Returns whether the transposed product, in which the factors trade places, is expected to be faster.
bool is_faster_transposed(const Product& product, Accuracy accuracy);

}  // namespace argand::kernels::cpu
