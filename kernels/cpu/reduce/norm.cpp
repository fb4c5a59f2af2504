// This is the CPU's normalisation, whose steps kernels/norm.hpp explains. This file cuts the data into tiles, which
// here are cache blocks, and norm_rows.* has the vector loops. Each tile leaves partial sums of its own, and tiles
// depend on the sizes alone, so results do not depend on the thread count.
#include <argand/kernels/cpu/backend.hpp>
#include <argand/kernels/cpu/reduce/norm_rows.hpp>
#include <argand/kernels/cpu/support/caches.hpp>
#include <argand/kernels/cpu/support/convert.hpp>
#include <argand/kernels/cpu/support/parallel.hpp>
#include <argand/kernels/partial_sums.hpp>

#include <cmath>
#include <limits>
#include <optional>
#include <type_traits>

namespace argand::kernels::cpu {
namespace {

#include <argand/kernels/cpu/simd/single_lane.inl>

#include <argand/kernels/math/norm_passes.inl>

#include <argand/kernels/math/norm_tables.inl>

using detail::ceil_div;
using detail::round_up;

struct Tile {
  int64_t sample;
  /// These say which tile of its sample this is, downwards and across.
  int64_t band, strip;
  Range rows, columns;
};

/// Sees each sample as a matrix. Rows of few interleaved channels are joined, `fold` to one, so that they fill vectors;
/// those that are left over make a shorter last row, in a band of its own.
struct Tiling {
  Tiling(const NormProblem& problem, int64_t vector_width)
      : width(vector_width), tile_columns(longest_norm_sum * width), samples(problem.x.shape[0]) {
    const int64_t given_rows = problem.x.shape[1];
    period = problem.x.shape[2];
    // A joined row costs a longer copy of each table, which only enough rows repay.
    const auto may_join = [&] { return 2 * fold * period <= tile_columns && 16 * fold <= given_rows; };
    const auto is_wasteful = [&] { return fold * period % width != 0 || fold * period < 8 * width; };
    while (problem.layout == NormLayout::interleaved && is_wasteful() && may_join()) fold *= 2;
    rows = given_rows / fold;
    columns = fold * period;
    left_over = given_rows % fold * period;
    tile_rows = problem.layout == NormLayout::planes ? ceil_div(4 * tile_columns, columns) : longest_norm_sum;
    bands = ceil_div(rows, tile_rows) + (left_over > 0 ? 1 : 0);
    strips = ceil_div(columns, tile_columns);
  }

  int64_t count() const { return samples * bands * strips; }

  Tile operator[](int64_t index) const {
    const int64_t strip = index % strips;
    const int64_t band = index / strips % bands;
    const int64_t sample = index / strips / bands;
    if (left_over > 0 && band == bands - 1) return {sample, band, strip, {rows, rows + 1}, {0, left_over}};
    return {sample, band, strip, Range{0, rows}.piece(band, tile_rows), Range{0, columns}.piece(strip, tile_columns)};
  }

  int64_t width, tile_columns, samples;
  int64_t fold = 1;
  /// The length of a row before joining.
  int64_t period;
  int64_t rows, columns, left_over, tile_rows, bands, strips;
};

/// Lays a table out as NormRows needs it.
template <class T>
class Table {
 public:
  Table() = default;
  /// An entry serves `lines_per_entry` consecutive rows or columns.
  Table(const View& table, bool by_column, int64_t lines_per_entry, const Tiling& tiling) {
    if (!table) return;
    data_ = reinterpret_cast<const T*>(table.data);
    size_ = table.shape[2];
    by_column_ = by_column;
    const int64_t entries = by_column ? round_up(tiling.columns, tiling.width) : table.shape[1];
    sample_step_ = table.shape[0] > 1 ? entries * size_ : 0;
    if (!by_column) return;
    vectors_ = detail::Buffer(table.shape[0] * entries * size_ * int64_t{sizeof(T)});
    for (int64_t sample = 0; sample < table.shape[0]; ++sample) {
      spread_over_lanes(data_ + sample * table.shape[1] * size_, table.shape[1], lines_per_entry, tiling.width,
                        vectors_.data<T>() + sample * entries * size_, entries);
    }
    data_ = vectors_.data<T>();
  }

  /// `entry` is the one that the first row has, if the table runs along the rows.
  const T* at(const Tile& tile, int64_t entry) const {
    return data_ + tile.sample * sample_step_ + (by_column_ ? tile.columns.begin : entry) * size_;
  }

 private:
  /// Goes round the `count` entries until `columns` are filled.
  void spread_over_lanes(const T* from, int64_t count, int64_t repeats, int64_t width, T* to, int64_t columns) const {
    int64_t entry = 0;
    int64_t repeated = 0;
    for (int64_t first = 0; first < columns; first += width) {
      for (int64_t lane = 0; lane < width; ++lane) {
        for (int64_t i = 0; i < size_; ++i) to[first * size_ + i * width + lane] = from[entry * size_ + i];
        if (++repeated < repeats) continue;
        repeated = 0;
        if (++entry == count) entry = 0;
      }
    }
  }

  const T* data_ = nullptr;
  int64_t size_ = 0;
  int64_t sample_step_ = 0;
  bool by_column_ = false;
  detail::Buffer vectors_;
};

template <class T>
class TiledPass {
 public:
  explicit TiledPass(const NormProblem& problem)
      : problem_(problem), kernel_(find_norm_kernel(problem)), tiling_(problem, kernel_.width) {
    const NormStep step = problem.step;
    const bool interleaved = problem.layout == NormLayout::interleaved;
    const auto of_sets = [&](const View& table) {
      return Table<T>(table, interleaved, problem.lines_per_set, tiling_);
    };
    if (step != NormStep::means) pivots_ = of_sets(problem.pivots);
    if (step != NormStep::means && step != NormStep::moments) {
      frames_ = of_sets(problem.frames);
      affines_ = Table<T>(problem.affines, problem.layout != NormLayout::planes, 1, tiling_);
    }
    if (step == NormStep::apply_gradient) slopes_ = of_sets(problem.slopes);
    if (!adds_up(step)) return;

    sum_size_ = problem.line_sums().shape[2];
    if (!interleaved) row_sums_.emplace(problem.line_sums(), tiling_.samples, tiling_.strips, tiling_.rows);
    if (interleaved || problem.sums_channels_apart()) {
      column_sums_.emplace(interleaved ? problem.line_sums() : problem.channel_sums, tiling_.samples,
                           tiling_.bands * tiling_.fold, tiling_.period);
    }
  }

  void run() const {
    const double cycles = static_cast<double>(problem_.x.count() * problem_.parts());
    parallel_ranges(tiling_.count(), 1, threads_for(0.5 * cycles), [this](Range tiles) {
      Buffers buffers;
      for (int64_t i = tiles.begin; i < tiles.end; ++i) run(tiling_[i], buffers);
      finish_streaming();
    });
    if (row_sums_) row_sums_->add_up();
    if (column_sums_) column_sums_->add_up();
  }

 private:
  static constexpr int64_t most_columns = longest_norm_sum * 64 / sizeof(T);

  /// Inputs start as 0, since what lies beyond the end of a row is computed on, and subnormal numbers are slow.
  struct Buffers {
    alignas(64) T x[2 * most_columns]{};
    alignas(64) T cotangent[2 * most_columns]{};
    alignas(64) T result[2 * most_columns];
    alignas(64) T column_sums[record_size(2) * most_columns];
  };

  Strided place_of(const View& data, const Tile& tile, int64_t row) const {
    const int64_t first = tile.sample * data.shape[1] * data.shape[2];
    return packed(data.data, data.dtype, tiling_.columns).at(row, first + tile.columns.begin);
  }

  /// Returns the rows in place if whole vectors can be read there. Otherwise they are converted into `buffer`, which
  /// has its pitch.
  NormRows::Array readable(const View& data, const Tile& tile, Range rows, const Strided& buffer) const {
    const Strided from = place_of(data, tile, rows.begin);
    const int64_t reach = from.data - data.data + (rows.size() - 1) * from.row_step + buffer.row_step;
    if (from.dtype == buffer.dtype && reach <= data.count() * from.step) return {from.data, from.row_step};
    convert(from, buffer, tile.columns.size(), rows.size());
    return {buffer.data, buffer.row_step};
  }

  void run(const Tile& tile, Buffers& buffers) const {
    const int64_t padded = round_up(tile.columns.size(), tiling_.width);
    const int64_t summed = std::min(tiling_.columns - tile.columns.begin, tiling_.tile_columns);
    if (column_sums_) std::fill_n(buffers.column_sums, round_up(summed, tiling_.width) * sum_size_, T{0});
    const int64_t height = most_columns / padded;
    for (int64_t row = tile.rows.begin; row < tile.rows.end; row += height) {
      run(tile, {row, std::min(row + height, tile.rows.end)}, padded, buffers);
    }
    if (!column_sums_) return;
    T* shares = column_sums_->template data<T>() +
                ((tile.sample * tiling_.bands + tile.band) * tiling_.columns + tile.columns.begin) * sum_size_;
    for (int64_t first = 0; first < summed; first += tiling_.width) {
      const T* vectors = buffers.column_sums + first * sum_size_;
      for (int64_t i = 0; i < sum_size_; ++i) {
        for (int64_t lane = 0; lane < std::min(tiling_.width, summed - first); ++lane) {
          shares[(first + lane) * sum_size_ + i] = vectors[i * tiling_.width + lane];
        }
      }
    }
  }

  void run(const Tile& tile, Range rows, int64_t padded, Buffers& buffers) const {
    const int64_t set = rows.begin / problem_.lines_per_set;
    NormRows job{.x = readable(problem_.x, tile, rows, packed(buffers.x, problem_.arithmetic, padded)),
                 .rows = rows.size(),
                 .columns = tile.columns.size(),
                 .rows_per_set = problem_.lines_per_set,
                 .rows_before = rows.begin % problem_.lines_per_set,
                 .share = problem_.share(),
                 .pivots = pivots_.at(tile, set),
                 .frames = frames_.at(tile, set),
                 .affines = affines_.at(tile, rows.begin),
                 .slopes = slopes_.at(tile, set),
                 .column_sums = column_sums_ ? buffers.column_sums : nullptr};
    if (problem_.step == NormStep::gradient_sums || problem_.step == NormStep::apply_gradient) {
      job.cotangent = readable(problem_.cotangent, tile, rows, packed(buffers.cotangent, problem_.arithmetic, padded));
    }
    if (row_sums_) {
      job.row_sums = row_sums_->template data<T>() +
                     ((tile.sample * tiling_.strips + tile.strip) * tiling_.rows + rows.begin) * sum_size_;
    }
    if (adds_up(problem_.step)) return kernel_.run(job);

    const Strided target = place_of(problem_.result, tile, rows.begin);
    const bool direct = target.dtype == problem_.arithmetic && padded == job.columns;
    const Strided written = direct ? target : packed(buffers.result, problem_.arithmetic, padded);
    job.result = {written.data, written.row_step};
    job.streamed = direct && outgrows_caches(2 * problem_.result.count() * target.step) &&
                   (reinterpret_cast<std::intptr_t>(target.data) | target.row_step) % 64 == 0;
    kernel_.run(job);
    if (!direct) convert(written, target, job.columns, job.rows);
  }

  const NormProblem& problem_;
  NormKernel kernel_;
  Tiling tiling_;
  Table<T> pivots_, frames_, affines_, slopes_;
  int64_t sum_size_ = 0;
  std::optional<PartialSums> row_sums_, column_sums_;
};

template <NormStep Step, class T, class Z>
void make_tables(const NormTables<T, Z>& tables) {
  const double cycles = (Step == NormStep::scales ? 8 : 40) * static_cast<double>(tables.items());
  parallel_ranges(tables.items(), widest_vector, threads_for(cycles), [&](Range items) {
    for (int64_t i = items.begin; i < items.end; ++i) tables.template make<Step>(i);
  });
}

template <class T, class Z>
void run_in(const NormProblem& problem) {
  switch (problem.step) {
    case NormStep::scales: return make_tables<NormStep::scales>(NormTables<T, Z>(problem));
    case NormStep::frames: return make_tables<NormStep::frames>(NormTables<T, Z>(problem));
    case NormStep::slopes: return make_tables<NormStep::slopes>(NormTables<T, Z>(problem));
    default: return TiledPass<T>(problem).run();
  }
}

}  // namespace

void norm_tiles(const NormProblem& problem) {
  switch (problem.arithmetic) {
    case f32: return run_in<float, float>(problem);
    case f64: return run_in<double, double>(problem);
    case cf32: return run_in<float, Complex<float>>(problem);
    default: return run_in<double, Complex<double>>(problem);
  }
}

}  // namespace argand::kernels::cpu
