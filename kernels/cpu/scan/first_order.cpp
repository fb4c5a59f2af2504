// The first-order recurrence on the CPU. Vectors and threads take lines side by side. Where there are too few for that,
// each line is cut into segments, which are then the lines: one pass summarises them, and a second writes the results.
#include <argand/core/allocator.hpp>
#include <argand/kernels/cpu/scan/line_tiles.hpp>
#include <argand/kernels/cpu/scan/scan_kernels.hpp>

#include <cmath>
#include <cstring>
#include <limits>
#include <type_traits>

namespace argand::kernels::cpu {
namespace first_order {
namespace {

#include <argand/kernels/cpu/simd/single_lane.inl>

#include <argand/kernels/math/scan_segment.inl>

constexpr int64_t most_columns = 128;
constexpr int64_t most_segments = 256;
constexpr double cycles_per_number = 2;

DType state_dtype(DType dtype) { return is_floating(dtype) ? promote_types(dtype, f64) : i64; }

void set_to_one(const Strided& row, int64_t count) {
  Constant one(1);
  convert({one.view().data, i64, 0}, row, count);
}

/// Runs groups of a problem's lines, with Z for the state.
template <class Z>
class Sweep {
 public:
  explicit Sweep(const ScanProblem& problem)
      : problem_(problem),
        factors_(problem, problem.factors, problem.reverse),
        terms_(problem, problem.terms, problem.reverse),
        output_(problem, problem.output, problem.reverse),
        dtype_(state_dtype(problem.output.dtype)),
        factor_dtype_(factors_ && is_complex(problem.factors.dtype) ? dtype_ : real_dtype(dtype_)) {}

  /// Calls `task(lines)` for each group of at most `most_columns` lines, in parallel.
  template <class Task>
  void for_each_group(const Task& task) const {
    const Range all{0, problem_.lines()};
    const int threads = threads_for(static_cast<double>(problem_.output.count()) * cycles_per_number * sizeof(Z) / 8);
    // Where time is innermost, each line of a group is a stream of its own for the prefetcher.
    const LineTiles& leading = problem_.keeps_only_last() ? factors_ : output_;
    const int64_t wanted = leading.has_long_rows() ? most_columns : scan_tile_elements / problem_.length();
    const int64_t even_share = detail::ceil_div(all.size(), threads);
    const int64_t width = detail::round_up(std::clamp<int64_t>(std::min(wanted, even_share), 1, most_columns), lanes);
    parallel_for(all.pieces(width), threads, [&](int64_t i) { task(all.piece(i, width)); });
  }

  /// Runs the lines from their `states`, and updates those. With `products`, it writes no results, and multiplies the
  /// products by the factors.
  void run(Range lines, Z* states, Z* products = nullptr) const {
    alignas(64) Z values[scan_tile_elements];
    alignas(64) Z factors[scan_tile_elements];
    alignas(64) Z state[most_columns];
    alignas(64) Z product[most_columns];
    const int64_t columns = detail::round_up(lines.size(), lanes);
    const Range all{0, problem_.length()};
    const int64_t height = std::min(scan_tile_elements / columns, all.size());
    if (columns != lines.size()) {
      for (Z* const tile : {values, factors}) std::fill_n(tile, columns * height, Z{});
      for (Z* const row : {state, product}) std::fill_n(row, columns, Z{});
    }
    std::copy_n(states, lines.size(), state);
    if (products != nullptr) std::copy_n(products, lines.size(), product);

    const Strided value_tile = packed(values, dtype_, columns);
    const Strided factor_tile = packed(factors, factor_dtype_, columns);
    const bool is_constant = !factors_ || factors_.is_constant_in_time();
    if (!factors_) set_to_one(factor_tile, columns);
    if (factors_ && is_constant) factors_.read({0, 1}, lines, factor_tile);
    const auto advance = [&](Z* row, Range steps) {
      run_first_order({value_tile.data, factor_tile.data, reinterpret_cast<std::byte*>(row), dtype_, factor_dtype_,
                       columns, steps.size(), static_cast<bool>(terms_), is_constant, problem_.conjugate});
    };
    for (int64_t i = 0; i < all.pieces(height); ++i) {
      const Range steps = all.piece(i, height);
      if (!is_constant) factors_.read(steps, lines, factor_tile);
      if (terms_) terms_.read(steps, lines, value_tile);
      if (terms_ || products == nullptr) advance(state, steps);
      if (products == nullptr) {
        if (!problem_.keeps_only_last()) output_.write(steps, lines, value_tile);
      } else if (factors_) {
        std::fill_n(values, columns * steps.size(), Z{});
        advance(product, steps);
        // A product could otherwise stay subnormal for good, which is slow.
        std::replace_if(
            product, product + columns, [](Z z) { return size_of(z) < std::numeric_limits<double>::min(); }, Z{});
      }
    }
    std::copy_n(state, lines.size(), states);
    if (products != nullptr) std::copy_n(product, lines.size(), products);
  }

 private:
  static constexpr int lanes = std::is_integral_v<Z> ? 1 : scan_lanes;

  const ScanProblem& problem_;
  LineTiles factors_;
  LineTiles terms_;
  LineTiles output_;
  DType dtype_;
  DType factor_dtype_;
};

template <class Z>
void read_initial(const ScanProblem& problem, const LineTiles& initial, Range lines, Z* states) {
  if (initial) return initial.read({0, 1}, lines, packed(states, state_dtype(problem.output.dtype), lines.size()));
  std::fill_n(states, lines.size(), Z{});
}

/// Returns the problem whose lines are `count` consecutive segments of one line. `first` counts steps of its time.
ScanProblem segments_of(const ScanProblem& problem, int64_t line, int64_t first, int64_t count, int64_t length) {
  const auto cut = [&](const View& view) {
    if (!view) return view;
    View one = view;
    const Shape order = problem.output.order();
    int64_t rest = line;
    for (int i = order.size() - 1; i >= 0; --i) {
      const auto dim = static_cast<int>(order[i]);
      if (dim == problem.dim) continue;
      one = one.slice(dim, rest % view.shape[dim], 1);
      rest /= view.shape[dim];
    }
    one = one.slice(problem.dim, problem.reverse ? problem.length() - first - length : first, length);
    const int64_t stride = view.strides[problem.dim];
    return View{
        one.data, view.dtype, view.device, {count, length}, {stride * (problem.reverse ? -length : length), stride}};
  };
  return {.factors = cut(problem.factors),
          .terms = cut(problem.terms),
          .output = cut(problem.output),
          .dim = 1,
          .reverse = problem.reverse,
          .conjugate = problem.conjugate};
}

/// Returns the last state. The segments depend on the length alone, so that any number of threads gives the same bits.
template <class Z>
Z run_in_segments(const ScanProblem& problem, int64_t line, Z state) {
  const int64_t count = std::min(detail::round_up(detail::ceil_div(problem.length(), 4096), scan_lanes), most_segments);
  const int64_t length = problem.length() / count;
  const ScanProblem segments = segments_of(problem, line, 0, count, length);
  const Sweep<Z> sweep(segments);
  Z products[most_segments];
  Z terms[most_segments]{};
  set_to_one(packed(products, state_dtype(problem.output.dtype)), count);
  sweep.for_each_group([&](Range group) { sweep.run(group, terms + group.begin, products + group.begin); });
  const auto summary = [&](int64_t i) {
    return SegmentSummary<Z>{products[i], terms[i], problem.terms && products[i] == Z{}};
  };

  Z starts[most_segments];
  Z ends[most_segments];
  starts[0] = state;
  for (int64_t i = 1; i < count; ++i) starts[i] = summary(i - 1).after(starts[i - 1]);
  std::copy_n(starts, count, ends);
  sweep.for_each_group([&](Range group) { sweep.run(group, ends + group.begin); });

  // A product does not tell whether it underflowed on the way. So a tiny one is always checked, and the prediction from
  // any other may be off by no more than a long product's rounding.
  const auto is_reliable = [&](int64_t i) {
    const double size = size_of(products[i]);
    if (size < SegmentSummary<Z>::least_sound_factor || !summary(i).is_reliable_for(starts[i])) return false;
    return !problem.factors ||
           size_of(starts[i + 1] - ends[i]) <= 0x1p-36 * (size * size_of(starts[i]) + size_of(terms[i]));
  };
  bool holds = true;
  for (int64_t i = 1; i < count; ++i) {
    holds = prediction_holds(starts[i], ends[i - 1], holds && is_reliable(i - 1));
    if (holds) continue;
    ends[i] = ends[i - 1];
    sweep.run({i, i + 1}, ends + i);
  }
  if (const int64_t left = problem.length() - count * length; left > 0) {
    const ScanProblem rest = segments_of(problem, line, count * length, 1, left);
    Sweep<Z>(rest).run({0, 1}, ends + count - 1);
  }
  return ends[count - 1];
}

template <class Z>
void run_with(const ScanProblem& problem) {
  const LineTiles initial(problem, problem.initial);
  const auto finish = [&](Range lines, Z* states) {
    if (!problem.keeps_only_last()) return;
    const Strided row = packed(states, state_dtype(problem.output.dtype), lines.size());
    LineTiles(problem, problem.output).write({0, 1}, lines, row);
  };
  if constexpr (!std::is_integral_v<Z>) {
    constexpr int64_t long_line = 512;
    if (problem.lines() < scan_lanes && problem.length() >= long_line * problem.lines()) {
      Z states[scan_lanes];
      read_initial(problem, initial, {0, problem.lines()}, states);
      for (int64_t line = 0; line < problem.lines(); ++line)
        states[line] = run_in_segments(problem, line, states[line]);
      return finish({0, problem.lines()}, states);
    }
  }
  const Sweep<Z> sweep(problem);
  sweep.for_each_group([&](Range lines) {
    Z states[most_columns];
    read_initial(problem, initial, lines, states);
    sweep.run(lines, states);
    finish(lines, states);
  });
}

}  // namespace
}  // namespace first_order

void first_order_tiles(const ScanProblem& problem) {
  using namespace first_order;
  if (!is_floating(problem.output.dtype)) return run_with<std::uint64_t>(problem);
  is_complex(problem.output.dtype) ? run_with<first_order::Complex<double>>(problem) : run_with<double>(problem);
}

}  // namespace argand::kernels::cpu
