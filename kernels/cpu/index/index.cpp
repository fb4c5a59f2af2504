// These are the CPU's gathers, and the scatters that work on the table itself. They use no atomics: an entry meets its
// values in an order that depends only on the shapes, so results are the same for any number of threads.
//
// index_walk.hpp divides the problem among threads, and index_folds.cpp has the other scatters.
#include <argand/core/allocator.hpp>
#include <argand/kernels/cpu/backend.hpp>
#include <argand/kernels/cpu/index/index_walk.hpp>

#include <cstring>

namespace argand::kernels::cpu {
namespace {

// These move data between `count` adjacent entries and as many values.

template <int Size>
struct Read {
  static constexpr int64_t size = Size;
  static constexpr bool writes_table = false;
  static void apply(const std::byte* entries, std::byte* values, int64_t count) {
    std::memcpy(values, entries, count * size);
  }
};

template <int Size>
struct Write {
  static constexpr int64_t size = Size;
  static constexpr bool writes_table = true;
  static void apply(std::byte* entries, const std::byte* values, int64_t count) {
    std::memcpy(entries, values, count * size);
  }
};

template <class T, int Parts>
struct Add {
  static constexpr int64_t size = sizeof(T) * Parts;
  static constexpr bool writes_table = true;
  static void apply(std::byte* __restrict entries, const std::byte* __restrict values, int64_t count) {
    for (int64_t i = 0; i < count * Parts; ++i)
      reinterpret_cast<T*>(entries)[i] += reinterpret_cast<const T*>(values)[i];
  }
};

constexpr int64_t cache_line = 64;

template <class Move>
void move_elements(const Patch patch) {
  patch.for_each_value([&](int64_t position) { return patch.table.at(position, 0).data; },
                       [&](int64_t row, int64_t i, int64_t position) {
                         Move::apply(patch.table.at(position, i).data, patch.values.at(row, i).data, 1);
                       });
}

/// Skips the rows of the table outside `owned`.
template <class Move>
void move_rows(const Patch patch, const Range owned) {
  constexpr int64_t ahead = 8;
  // Further along a row, the processor's own prefetcher has caught on.
  const int64_t prefetched = std::min(patch.width * Move::size, 8 * cache_line);
  const auto is_owned = [&](int64_t position) { return position >= owned.begin && position < owned.end; };
  for (int64_t row = patch.rows.begin; row < patch.rows.end; ++row) {
    if (const int64_t next = patch.likely_position(std::min(row + ahead, patch.rows.end - 1)); is_owned(next)) {
      for (int64_t i = 0; i < prefetched; i += cache_line) __builtin_prefetch(patch.table.at(next, 0).data + i);
    }
    const int64_t position = patch.position(row, 0);
    if (is_owned(position)) Move::apply(patch.table.at(position, 0).data, patch.values.at(row, 0).data, patch.width);
  }
}

Range share_of(Range whole, int64_t share, int64_t shares) {
  return whole.piece(share, detail::ceil_div(whole.size(), shares));
}

/// Where there are too few strips, readers of the table share out the values, and writers the rows of the table.
template <class Move>
void move_all(const IndexProblem& problem) {
  const IndexWalk walk(problem);
  const bool rows = walk.has_whole_rows();
  const int threads = threads_for(static_cast<double>(problem.values.count()) * (rows ? Move::size / 8.0 : 4));
  const int64_t width = rows ? 16384 / Move::size : walk.strip_width(256, Move::writes_table ? threads : 1);
  const int64_t strips = walk.strips(width);
  const int64_t shares = Move::writes_table && !rows ? 1 : detail::ceil_div(threads, strips);
  parallel_for(strips * shares, threads, [&](int64_t task) {
    walk.for_each_patch(task / shares, width, [&](Patch patch) {
      Range owned{0, patch.limit};
      Range& divided = Move::writes_table ? owned : patch.rows;
      divided = share_of(divided, task % shares, shares);
      rows ? move_rows<Move>(patch, owned) : move_elements<Move>(patch);
    });
  });
}

template <template <int> class Move>
void move_sized(const IndexProblem& problem) {
  switch (element_size(problem.table.dtype)) {
    case 1: return move_all<Move<1>>(problem);
    case 2: return move_all<Move<2>>(problem);
    case 4: return move_all<Move<4>>(problem);
    case 8: return move_all<Move<8>>(problem);
    default: return move_all<Move<16>>(problem);
  }
}

/// Returns into how many pieces a lone column is cut, each with a table of its own. Clearing and adding up those tables
/// stays a small part of the work.
int64_t pieces_for(const IndexProblem& problem) {
  constexpr int64_t most = 16;
  constexpr int64_t shortest = 1 << 15;
  const int64_t length = problem.values.shape[problem.dim];
  if (problem.values.count() != length) return 1;
  return std::clamp<int64_t>(length / std::max(4 * problem.table.count(), shortest), 1, most);
}

template <class T, int Parts>
void add_all(const IndexProblem& problem) {
  using Move = Add<T, Parts>;
  const int64_t pieces = pieces_for(problem);
  if (pieces == 1) return move_all<Move>(problem);
  IndexWalk(problem).for_each_patch(0, 1, [&](const Patch& whole) {
    const detail::Buffer buffer((pieces - 1) * whole.limit * Move::size);
    const Strided spares = packed(buffer.data(), problem.table.dtype, whole.limit);
    const int threads = threads_for(4 * static_cast<double>(whole.rows.size()));
    parallel_for(pieces, threads, [&](int64_t piece) {
      Patch patch = whole;
      patch.rows = share_of(whole.rows, piece, pieces);
      if (piece > 0) {
        patch.table = spares.at(piece - 1, 0).transposed();
        std::fill_n(&element<T>(patch.table, 0, 0), whole.limit * Parts, -T(0));  // only -0 changes no term
      }
      move_elements<Move>(patch);
    });
    parallel_ranges(whole.limit, cache_line, threads, [&, table = whole.table, spares](Range range) {
      for (int64_t spare = 0; spare < pieces - 1; ++spare) {
        for (int64_t i = range.begin; i < range.end; ++i) Move::apply(table.at(i, 0).data, spares.at(spare, i).data, 1);
      }
    });
  });
}

}  // namespace

void gather_elements(const IndexProblem& problem) { move_sized<Read>(problem); }

void scatter_elements(const ScatterProblem& problem) {
  if (problem.combiner == Combiner::replace) return move_sized<Write>(problem);
  if (!problem.is_addition()) return scatter_folds(problem);
  switch (problem.table.dtype) {
    case f32: return add_all<float, 1>(problem);
    case f64: return add_all<double, 1>(problem);
    case cf32: return add_all<float, 2>(problem);
    case cf64: return add_all<double, 2>(problem);
    default: return add_all<std::uint64_t, 1>(problem);
  }
}

}  // namespace argand::kernels::cpu
