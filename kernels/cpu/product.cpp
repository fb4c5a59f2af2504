// The blocked, threaded product behind our GEMM and im2col convolution. A panel of the right factor stays in the L1
// cache while a block of the left one passes by from L2. Sums gather in a tile of the arithmetic type and are rounded
// once, when they are written out.
#include <argand/core/allocator.hpp>
#include <argand/kernels/cpu/product.hpp>

#include <cstring>

namespace argand::kernels::cpu {
namespace {

using detail::Buffer;
using detail::ceil_div;
using detail::parts;
using detail::round_up;

// In real rows and columns.
constexpr int64_t block_rows = 120;
constexpr int64_t most_columns = 512;

constexpr int64_t panel_bytes = 16 << 10;
constexpr int64_t most_shared_bytes = 48'000'000;
constexpr int64_t most_tile_bytes = 1 << 20;
constexpr int64_t all_tiles_bytes = 24'000'000;
constexpr int most_threads = 64;

/// The piece length, a multiple of `granule`, that cuts `total` evenly into pieces of at most about `limit`.
int64_t even_piece(int64_t total, int64_t limit, int64_t granule) {
  return round_up(ceil_div(total, ceil_div(total, limit)), granule);
}

class BlockedProduct {
 public:
  explicit BlockedProduct(const Product& product)
      : product_(product),
        arithmetic_(product_arithmetic({product.left->dtype, product.right->dtype, product.result.dtype})),
        kernels_(micro_kernels(arithmetic_)),
        number_bytes_(element_size(arithmetic_)),
        pairing_{parts(product.left->dtype), parts(product.right->dtype), product.left->conjugated,
                 product.right->conjugated},
        batches_(product.result.batches.count()),
        rows_{0, product.result.rows.count()},
        columns_{0, product.result.columns.count()},
        depth_{0, product.depth} {
    choose_blocks();
    choose_tasks();
  }

  void run() {
    if (shares_right_) pack_shared_right();
    const int64_t splits = depth_.pieces(task_depth_);
    if (splits == 1) return parallel_for(tiles(), threads_, [&](int64_t i) { run_task(tile(i), depth_, nullptr); });

    // Too few tiles for the threads: each takes part of the depth, and the parts are added in a fixed order.
    const Buffer partial_sums(tiles() * splits * tile_bytes());
    parallel_for(tiles() * splits, threads_, [&](int64_t i) {
      run_task(tile(i / splits), depth_.piece(i % splits, task_depth_), partial_sums.data() + i * tile_bytes());
    });
    parallel_for(tiles(), threads_, [&](int64_t i) {
      const Tile piece = tile(i);
      std::byte* first = partial_sums.data() + i * splits * tile_bytes();
      const int64_t numbers = piece.rows.size() * pairing_.left_parts * sums_row_step(piece.columns);
      for (int64_t split = 1; split < splits; ++split) kernels_.add(first, first + split * tile_bytes(), numbers);
      const Buffer scratch(scratch_bytes());
      finish(piece, first, scratch.data());
    });
  }

 private:
  struct Tile {
    int64_t batch;
    Range rows;
    Range columns;
  };

  void choose_blocks() {
    const int64_t real_columns = columns_.size() * pairing_.right_parts;
    narrow_ = 2 * real_columns <= kernels_.lanes && product_.left->runs_along_depth() &&
              depth_.size() * pairing_.left_parts >= 4 * kernels_.lanes;
    // A dot product ends in a sum across lanes, which long rows pay for less often.
    const int64_t most_depth =
        narrow_ ? 4096 : std::min<int64_t>(256, panel_bytes / (2 * kernels_.lanes * number_bytes_));
    block_depth_ = even_piece(depth_.size(), most_depth, 1);
    // The last block, too, must fill a vector.
    while (narrow_ && (depth_.size() - 1) % block_depth_ + 1 < kernels_.lanes) --block_depth_;
    const int64_t real_rows = narrow_ && block_depth_ > 256 ? 2 * MicroKernels::row_multiple : block_rows;
    block_rows_ = std::min(rows_.size(), real_rows / pairing_.left_parts);
    task_columns_ = even_piece(real_columns, most_columns, 2 * kernels_.lanes) / pairing_.right_parts;
  }

  void choose_tasks() {
    const auto real_rows = static_cast<double>(batches_ * rows_.size() * pairing_.left_parts);
    const double vectors = static_cast<double>(sums_row_step(columns_)) / static_cast<double>(kernels_.lanes);
    threads_ = std::min(most_threads, threads_for(real_rows * static_cast<double>(depth_.size() + 8) * vectors / 2));

    // Packing the right factor once serves many short tasks; otherwise each task packs its own and should be tall.
    const double shared_bytes = static_cast<double>(batches_) * static_cast<double>(depth_.size()) *
                                static_cast<double>(packed_width(columns_) * number_bytes_);
    shares_right_ =
        shared_bytes <= most_shared_bytes && rows_.size() > block_rows_ * threads_ && depth_.size() <= 4 * rows_.size();
    task_depth_ = depth_.size();
    task_rows_ = block_rows_;
    if (shares_right_) return;

    const int64_t row_bytes = sums_row_step(columns_.piece(0, task_columns_)) * pairing_.left_parts * number_bytes_;
    const int64_t most_rows = std::min(most_tile_bytes, all_tiles_bytes / threads_) / row_bytes;
    task_rows_ = even_piece(rows_.size(), std::max(most_rows, block_rows_), MicroKernels::row_multiple);
    // Cut the longest side until every thread has an equal share.
    for (int64_t tasks = tiles(); tasks % threads_ != 0 && tasks < int64_t{2} * threads_;) {
      if (!cut_tasks()) break;
      tasks = tiles() * depth_.pieces(task_depth_);
    }
  }

  bool cut_tasks() {
    const auto cut = [](int64_t& length, Range range, int64_t granule) {
      if (length <= granule) return false;
      length = std::min(length - granule, round_up(ceil_div(range.size(), range.pieces(length) + 1), granule));
      return true;
    };
    const int64_t longest = std::max(task_rows_, task_columns_);
    const int64_t partial_bytes = tiles() * (depth_.pieces(task_depth_) + 1) * tile_bytes();
    if (task_depth_ > 4 * std::max(longest, block_depth_) && partial_bytes <= all_tiles_bytes) {
      task_depth_ = round_up(task_depth_, block_depth_);
      return cut(task_depth_, depth_, block_depth_);
    }
    if (task_columns_ == longest && cut(task_columns_, columns_, 2 * kernels_.lanes)) return true;
    return cut(task_rows_, rows_, MicroKernels::row_multiple);
  }

  int64_t tiles() const { return batches_ * rows_.pieces(task_rows_) * columns_.pieces(task_columns_); }

  Tile tile(int64_t index) const {
    const int64_t down = rows_.pieces(task_rows_);
    const int64_t across = columns_.pieces(task_columns_);
    return {index / (down * across), rows_.piece(index % down, task_rows_),
            columns_.piece(index / down % across, task_columns_)};
  }

  int64_t sums_row_step(Range columns) const { return round_up(columns.size() * pairing_.right_parts, kernels_.lanes); }

  /// The packed numbers for each step of the depth.
  int64_t packed_width(Range columns) const {
    return narrow_ ? columns.size() * pairing_.right_parts * pairing_.left_parts : sums_row_step(columns);
  }

  int64_t tile_bytes() const {
    const int64_t rows = round_up(std::min(task_rows_, rows_.size()), MicroKernels::row_multiple) * pairing_.left_parts;
    return round_up(rows * sums_row_step(columns_.piece(0, task_columns_)) * number_bytes_, 64);
  }

  /// Room for a block of either factor, or of results.
  int64_t scratch_bytes() const {
    const int64_t columns = columns_.piece(0, task_columns_).size();
    const int64_t numbers = std::max({block_rows_ * pairing_.left_parts * block_depth_,
                                      columns * pairing_.right_parts * block_depth_, 2 * block_rows_ * columns});
    return round_up(numbers * number_bytes_, 64);
  }

  /// A piece of a factor in the arithmetic type. `usable` decides whether one that is so in place may stay there.
  template <class Usable>
  Block fetch(const Factor& factor, int64_t batch, Range rows, Range depth, void* scratch, const Usable& usable) const {
    const DType dtype = detail::with_domain(arithmetic_, is_complex(factor.dtype));
    std::optional<Strided> piece = dtype == factor.dtype ? factor.in_place(batch, rows, depth) : std::nullopt;
    if (!piece || !usable(*piece)) {
      piece = factor.runs_along_depth() ? packed(scratch, dtype, depth.size())
                                        : packed(scratch, dtype, rows.size()).transposed();
      factor.read(batch, rows, depth, *piece);
    }
    return {piece->data, rows.size(), depth.size(), piece->row_step / number_bytes_, piece->step / number_bytes_,
            parts(dtype)};
  }

  Block fetch_left(int64_t batch, Range rows, Range depth, void* scratch) const {
    return fetch(*product_.left, batch, rows, depth, scratch, [&](const Strided& piece) {
      if (narrow_) return piece.step == element_size(piece.dtype);
      // Far-apart rows crowd into few cache sets, which matters once many panels reread them.
      const bool reread = task_columns_ * pairing_.right_parts > 8 * kernels_.lanes;
      return std::abs(piece.step) <= 256 && (!reread || std::abs(piece.row_step) <= 2048);
    });
  }

  void pack_right(int64_t batch, Range columns, Range depth, void* scratch, void* panels) const {
    const Block right = fetch(*product_.right, batch, columns, depth, scratch, [](const Strided&) { return true; });
    if (!narrow_) return kernels_.pack(right, panels);
    kernels_.spread(right, pairing_.left_parts, panels, depth.size() * pairing_.left_parts);
  }

  std::byte* shared_panels(int64_t batch, Range columns, Range depth) const {
    const int64_t before = (batch * depth_.size() + depth.begin) * packed_width(columns_);
    return shared_right_.data() + (before + packed_width({0, columns.begin}) * depth.size()) * number_bytes_;
  }

  void pack_shared_right() {
    const int64_t numbers = batches_ * depth_.size() * packed_width(columns_);
    shared_right_ = Buffer(numbers * number_bytes_);
    const int64_t across = columns_.pieces(task_columns_);
    const int64_t deep = depth_.pieces(block_depth_);
    const int threads = std::min(threads_, threads_for(2 * static_cast<double>(numbers)));
    parallel_for(batches_ * across * deep, threads, [&](int64_t i) {
      const Buffer scratch(scratch_bytes());
      const int64_t batch = i / (across * deep);
      const Range columns = columns_.piece(i / deep % across, task_columns_);
      const Range depth = depth_.piece(i % deep, block_depth_);
      pack_right(batch, columns, depth, scratch.data(), shared_panels(batch, columns, depth));
    });
  }

  /// Leaves the tile's sums in `partial_sums` or, if that is null, finishes them.
  void run_task(const Tile& piece, Range task_depth, std::byte* partial_sums) const {
    const int64_t panels_bytes = shares_right_ ? 0 : packed_width(piece.columns) * block_depth_ * number_bytes_;
    const int64_t sums_bytes = partial_sums == nullptr ? tile_bytes() : 0;
    const Buffer workspace(scratch_bytes() + sums_bytes + panels_bytes);
    std::byte* scratch = workspace.data();
    std::byte* sums = partial_sums == nullptr ? scratch + scratch_bytes() : partial_sums;
    std::byte* own_panels = scratch + scratch_bytes() + sums_bytes;
    // Dot products write no padding, which adding partial sums would read.
    if (narrow_ && partial_sums != nullptr) std::memset(sums, 0, tile_bytes());

    const auto kernel = narrow_ ? kernels_.multiply_narrow : kernels_.multiply;
    for (int64_t k = 0; k < task_depth.pieces(block_depth_); ++k) {
      const Range depth = task_depth.piece(k, block_depth_);
      if (!shares_right_) pack_right(piece.batch, piece.columns, depth, scratch, own_panels);
      const std::byte* panels = shares_right_ ? shared_panels(piece.batch, piece.columns, depth) : own_panels;
      for (int64_t i = 0; i < piece.rows.pieces(block_rows_); ++i) {
        kernel(fetch_left(piece.batch, piece.rows.piece(i, block_rows_), depth, scratch), panels,
               piece.columns.size() * pairing_.right_parts, block_sums(piece, sums, i), k > 0);
      }
    }
    if (partial_sums == nullptr) finish(piece, sums, scratch);
  }

  Sums block_sums(const Tile& piece, std::byte* sums, int64_t block) const {
    const int64_t row_step = sums_row_step(piece.columns);
    return {sums + block * block_rows_ * pairing_.left_parts * row_step * number_bytes_, row_step};
  }

  void finish(const Tile& piece, std::byte* sums, void* scratch) const {
    for (int64_t i = 0; i < piece.rows.pieces(block_rows_); ++i) {
      finish_sums(block_sums(piece, sums, i), pairing_, arithmetic_, product_.result, product_.bias, piece.batch,
                  piece.rows.piece(i, block_rows_), piece.columns, scratch);
    }
  }

  const Product& product_;
  DType arithmetic_;
  const MicroKernels& kernels_;
  int64_t number_bytes_;
  Pairing pairing_;
  int64_t batches_;
  Range rows_;
  Range columns_;
  Range depth_;

  bool narrow_ = false;
  int64_t block_rows_ = 0;
  int64_t block_depth_ = 0;
  int threads_ = 1;
  int64_t task_rows_ = 0;
  int64_t task_columns_ = 0;
  int64_t task_depth_ = 0;
  bool shares_right_ = false;
  Buffer shared_right_;
};

}  // namespace

void finish_sums(const Sums& sums, const Pairing& pairing, DType arithmetic, const Matrix& result, const Matrix& bias,
                 int64_t batch, Range rows, Range columns, void* buffer) {
  const DType dtype = detail::with_domain(arithmetic, pairing.left_parts == 2 || pairing.right_parts == 2);
  const Strided in_place = result.at(batch, rows.begin, columns.begin);
  Strided target = packed(buffer, dtype, columns.size());
  const bool direct = result.dtype == dtype && in_place.step == target.step && in_place.row_step == target.row_step &&
                      result.rows.is_even() && result.columns.is_even();
  if (direct) target = in_place;
  // Usually one row of bias serves all.
  alignas(64) std::byte bias_row[most_columns * element_size(cf64)];
  Block addends{bias_row, rows.size(), columns.size(), 0, parts(dtype), parts(dtype)};
  if (bias.data == nullptr) {
    std::memset(bias_row, 0, columns.size() * element_size(dtype));
  } else if (bias.rows.is_even() && bias.rows.step() == 0) {
    bias.read(batch, rows.piece(0, 1), columns, packed(bias_row, dtype));
  } else {
    bias.read(batch, rows, columns, target);
    addends.data = target.data;
    addends.row_step = columns.size() * parts(dtype);
  }
  micro_kernels(arithmetic).combine(sums, pairing, addends, target.data);
  if (!direct) result.write(batch, rows, columns, target);
}

void multiply(const Product& product) {
  // Packing transposes a right factor that runs along its depth. With few rows to use it on, that would cost more
  // than the product, so the factors trade places and the large one is read as it lies.
  const int64_t rows = product.result.rows.count();
  const bool swap = product.right->runs_along_depth() && rows * parts(product.left->dtype) <= 128 &&
                    2 * rows <= std::min(product.result.columns.count(), product.depth);
  if (!swap) return BlockedProduct(product).run();
  const Product swapped{product.right, product.left, product.depth, product.result.transposed(),
                        product.bias.transposed()};
  BlockedProduct(swapped).run();
}

}  // namespace argand::kernels::cpu
