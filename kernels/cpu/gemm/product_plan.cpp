#include <argand/kernels/cost.hpp>
#include <argand/kernels/cpu/gemm/gemm_cost.hpp>
#include <argand/kernels/cpu/gemm/product_plan.hpp>
#include <argand/kernels/long_sums.hpp>

namespace argand::kernels::cpu {
namespace {

using detail::ceil_div;
using detail::parts;
using detail::round_up;

constexpr int64_t real_block_rows = 120;
constexpr int64_t most_panel_bytes = 32 << 10;
constexpr int64_t most_shared_bytes = 48'000'000;
constexpr int64_t most_tile_bytes = 1 << 20;
constexpr int64_t all_tiles_bytes = 24'000'000;
constexpr int most_threads = 64;

/// The piece length, a multiple of `granule`, that cuts `total` evenly into pieces of at most about `limit`.
int64_t even_piece(int64_t total, int64_t limit, int64_t granule) {
  return round_up(ceil_div(total, ceil_div(total, limit)), granule);
}

/// What the choice of a method knows of a factor.
struct Side {
  int64_t rows;
  int parts;
  bool runs_along_depth;
};

/// What the choice of a method knows of a product.
struct Outline {
  Side left;
  Side right;
  int64_t depth;
  /// Whether neighbours in a row of results lie far apart.
  bool scatters;
  int64_t lanes;
  /// Whether a panel has more than two vectors.
  bool wide;

  ProductMethod method(Accuracy accuracy) const {
    if (accuracy == Accuracy::normwise && left.parts == 2 && right.parts == 2) return ProductMethod::planes;
    // Each dot product ends in a sum across lanes, so more of them need longer rows.
    const int64_t columns = right.rows * right.parts;
    const int64_t least_vectors = 2 * columns <= lanes ? 4 : 64;
    if (lanes > 1 && columns <= lanes && left.runs_along_depth && depth * left.parts >= least_vectors * lanes) {
      return ProductMethod::narrow;
    }
    const bool few_rows = left.rows * left.parts <= MicroKernels::flat_rows && columns >= 4 * lanes;
    return few_rows && !right.runs_along_depth ? ProductMethod::flat : ProductMethod::panels;
  }

  /// Fitted on an Ice Lake core, with AVX-512 and with AVX2. It has two FMA units, as has Zen 3.
  double cycles(Accuracy accuracy) const {
    const ProductMethod chosen = method(accuracy);
    const bool planes = chosen == ProductMethod::planes;
    const auto m = static_cast<double>(left.rows);
    const auto k = static_cast<double>(depth);
    const auto vectors = static_cast<double>(ceil_div(right.rows * (planes ? 1 : right.parts), lanes));
    const double sum_rows = m * (planes ? 3 : left.parts);
    const double left_vectors = m * k * left.parts / static_cast<double>(lanes);
    const double finishing = sum_rows * (4 * vectors + 4) + (scatters ? 3 * m * static_cast<double>(right.rows) : 0);
    if (chosen == ProductMethod::narrow) {
      return static_cast<double>(right.rows * right.parts) * (0.6 * left_vectors + 12 * m + 2 * k) + finishing;
    }
    // A tile of one vector waits for its own sums, and one of two 64-byte vectors for its loads.
    const double least = vectors > 1 && wide ? 1.45 : 1;
    const double multiplying = sum_rows * k * std::max(0.55 * vectors, least);
    if (chosen == ProductMethod::flat) return multiplying + finishing;
    const double packing = k * vectors * (planes ? 3 : 1) * (right.runs_along_depth ? 10 : 5);
    return multiplying + packing + finishing + (planes ? 5 * left_vectors + 1000 : 0);
  }
};

DType arithmetic_of(const Product& product) {
  return product_arithmetic({product.left->dtype, product.right->dtype, product.result.dtype});
}

bool has_wide_panels(const MicroKernels& kernels) { return kernels.panel_width > 2 * kernels.lanes; }

Outline outline_of(const Product& product) {
  const MicroKernels& kernels = micro_kernels(arithmetic_of(product));
  return {{product.result.rows.count(), parts(product.left->dtype), product.left->runs_along_depth()},
          {product.result.columns.count(), parts(product.right->dtype), product.right->runs_along_depth()},
          product.depth,
          !product.result.is_row_major(),
          kernels.lanes,
          has_wide_panels(kernels)};
}

}  // namespace

bool is_faster_transposed(const Product& product, Accuracy accuracy) {
  const Outline given = outline_of(product);
  Outline transposed = given;
  std::swap(transposed.left, transposed.right);
  transposed.scatters = !product.result.transposed().is_row_major();
  return transposed.cycles(accuracy) < 0.97 * given.cycles(accuracy);
}

double relative_cost_of_3m(const ComplexProductShape& shape) {
  if (shape.depth < 16) return unpriced;
  const MicroKernels& kernels = micro_kernels(shape.arithmetic);
  const Side rows{shape.rows, 2, true};
  const Side columns{shape.columns, 2, true};
  const Outline given{rows, columns, shape.depth, false, kernels.lanes, has_wide_panels(kernels)};
  const Outline transposed{columns, rows, shape.depth, true, kernels.lanes, has_wide_panels(kernels)};
  const auto cycles = [&](Accuracy accuracy) { return std::min(given.cycles(accuracy), transposed.cycles(accuracy)); };
  return cycles(Accuracy::normwise) / cycles(Accuracy::elementwise);
}

double packed_cycles_for_each(const GemmProblem& problem) {
  // This is for finding a tile's operands, and for the calls that pack, multiply and finish it.
  constexpr double tile_cycles = 750;
  const MicroKernels& kernels = micro_kernels(product_arithmetic({problem.a.dtype, problem.b.dtype, problem.c.dtype}));
  const Side rows{problem.c.shape[-2], parts(problem.a.dtype), true};
  const Side columns{problem.c.shape[-1], parts(problem.b.dtype), false};
  const Outline given{rows, columns, problem.a.shape[-1], false, kernels.lanes, has_wide_panels(kernels)};
  return tile_cycles + given.cycles(Accuracy::elementwise);
}

ProductPlan::ProductPlan(const Product& product, Accuracy accuracy)
    : arithmetic(arithmetic_of(product)),
      kernels(micro_kernels(arithmetic)),
      number_bytes(element_size(arithmetic)),
      pairing{parts(product.left->dtype), parts(product.right->dtype), product.left->conjugated,
              product.right->conjugated},
      batches(product.result.batches.count()),
      rows{0, product.result.rows.count()},
      columns{0, product.result.columns.count()},
      depth{0, product.depth} {
  const Outline outline = outline_of(product);
  method = outline.method(accuracy);
  pairing.in_planes = method == ProductMethod::planes;
  threads = std::min(most_threads, threads_for(static_cast<double>(batches) * outline.cycles(accuracy)));
  choose_blocks();
  choose_tasks();
}

void ProductPlan::choose_blocks() {
  const int64_t real_columns = columns.size() * pairing.sum_columns();
  int64_t most_rows = real_block_rows / pairing.left_parts;
  int64_t most_columns = pairing.in_planes ? most_finished_columns / 2 : most_finished_columns;
  if (method == ProductMethod::narrow) {
    // A dot product ends in a sum across lanes, which long rows need less often.
    block_depth = even_piece(depth.size(), most_additions * kernels.lanes / pairing.left_parts, 1);
    // The last block, too, must fill a vector.
    while ((depth.size() - 1) % block_depth + 1 < kernels.lanes) --block_depth;
    if (block_depth > 256) most_rows = 2 * MicroKernels::row_multiple / pairing.left_parts;
  } else if (method == ProductMethod::flat) {
    block_depth = std::min(depth.size(), MicroKernels::flat_depth);
    most_columns = 8192;  // long lines stream best
  } else {
    // A panel takes half of the L1 cache or a little more: 32 KB with AVX-512, else 16 KB.
    const int64_t row_bytes = std::min(kernels.panel_width, sums_row_step(columns)) * number_bytes;
    block_depth = even_piece(depth.size(), std::min<int64_t>(256, most_panel_bytes / row_bytes), 1);
  }
  block_rows = std::min(rows.size(), even_piece(rows.size(), most_rows, MicroKernels::row_multiple));
  task_columns = even_piece(real_columns, most_columns, 2 * kernels.lanes);
  if (task_columns < real_columns) task_columns = round_up(task_columns, kernels.panel_width);
  task_columns /= pairing.sum_columns();
}

void ProductPlan::choose_tasks() {
  // Packing the right factor once serves many short tasks; otherwise each task packs its own and should be tall.
  const double shared_bytes = static_cast<double>(batches) * static_cast<double>(depth.size()) *
                              static_cast<double>(packed_width(columns) * number_bytes);
  shares_right = method != ProductMethod::flat && shared_bytes <= most_shared_bytes &&
                 rows.size() > block_rows * threads && depth.size() <= 4 * rows.size();
  task_depth = depth.size();
  task_rows = block_rows;
  if (shares_right) return;

  const int64_t row_bytes = sums_row_step(columns.piece(0, task_columns)) * pairing.sum_rows() * number_bytes;
  const int64_t most_rows = std::min(most_tile_bytes, all_tiles_bytes / threads) / row_bytes;
  task_rows = even_piece(rows.size(), std::max(most_rows, block_rows), MicroKernels::row_multiple);
  // Cut the longest side until every thread has an equal share.
  for (int64_t tasks = tiles(); tasks % threads != 0 && tasks < int64_t{2} * threads;) {
    if (!cut_tasks()) break;
    tasks = tiles() * depth.pieces(task_depth);
  }
  block_rows = std::min(block_rows, task_rows);
}

bool ProductPlan::cut_tasks() {
  const auto cut = [](int64_t& length, Range range, int64_t granule) {
    if (length <= granule) return false;
    length = std::min(length - granule, round_up(ceil_div(range.size(), range.pieces(length) + 1), granule));
    return true;
  };
  const int64_t longest = std::max(task_rows, task_columns);
  const int64_t partial_bytes = tiles() * (depth.pieces(task_depth) + 1) * tile_bytes();
  if (task_depth > 4 * std::max(longest, block_depth) && partial_bytes <= all_tiles_bytes) {
    task_depth = round_up(task_depth, block_depth);
    return cut(task_depth, depth, block_depth);
  }
  if (task_columns == longest && cut(task_columns, columns, 2 * kernels.lanes)) return true;
  return cut(task_rows, rows, MicroKernels::row_multiple);
}

int64_t ProductPlan::packed_width(Range range) const {
  if (method == ProductMethod::narrow) return range.size() * pairing.right_parts * pairing.left_parts;
  return sums_row_step(range) * (pairing.in_planes ? 3 : 1);
}

int64_t ProductPlan::tile_bytes() const {
  const int64_t height = round_up(std::min(task_rows, rows.size()), MicroKernels::row_multiple) * pairing.sum_rows();
  return round_up(height * sums_row_step(columns.piece(0, task_columns)) * number_bytes, 64);
}

int64_t ProductPlan::scratch_bytes() const {
  const int64_t width = columns.piece(0, task_columns).size();
  const int64_t numbers =
      std::max({block_rows * pairing.left_parts * block_depth, width * pairing.right_parts * block_depth,
                2 * block_rows * std::min(width, most_finished_columns)});
  return round_up(numbers * number_bytes, 64);
}

int64_t ProductPlan::planes_bytes() const {
  // Rows of either direction are padded by less than two cache lines.
  const int64_t padding = 128 / number_bytes;
  return pairing.in_planes ? round_up(3 * (block_rows + padding) * (block_depth + padding) * number_bytes, 64) : 0;
}

int64_t ProductPlan::panels_bytes() const {
  if (shares_right) return 0;
  // A flat product packs nothing, and keeps its few rows of the left factor there.
  const bool flat = method == ProductMethod::flat;
  const int64_t width = flat ? block_rows * pairing.left_parts : packed_width(columns.piece(0, task_columns));
  return round_up(width * block_depth * number_bytes, 64);
}

}  // namespace argand::kernels::cpu
