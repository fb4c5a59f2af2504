// This is the CPU's softmax, with the formulas of kernels/math/softmax.inl. It takes a tile, which here is a cache
// block of lines, into a buffer where all passes find it. Vectors run along long contiguous lines, while short or
// strided lines get a lane each. Very long lines are cut into pieces that threads can share, each with a shift of its
// own, and their totals are rescaled when they are merged. The pieces do not depend on the number of threads, so
// results repeat.
#include <argand/core/precision.hpp>
#include <argand/kernels/cpu/backend.hpp>
#include <argand/kernels/cpu/support/shared_work.hpp>
#include <argand/kernels/cpu/support/walk.hpp>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "argand/kernels/cpu/reduce/softmax.cpp"
#include <hwy/foreach_target.h>

#include <argand/kernels/cpu/simd/lanes-inl.hpp>

#undef ARGAND_CALLED
#define ARGAND_CALLED HWY_INLINE

HWY_BEFORE_NAMESPACE();
namespace argand::kernels::cpu::HWY_NAMESPACE {
namespace {

#include <argand/kernels/math/overloads.inl>

#include <argand/kernels/math/network_formulas.inl>

#include <argand/kernels/math/softmax.inl>

template <class T>
class SoftmaxRunner {
 public:
  explicit SoftmaxRunner(const SoftmaxProblem& problem)
      : problem_(problem), formula_(problem), length_(problem.output.shape[problem.dim]) {
    Shape others;
    for (const int64_t dim : problem.output.order()) {
      if (dim != problem.dim) others.push_back(dim);
    }
    const auto lines_of = [&](const View& view) { return view ? Matrix(view, {}, others, {problem.dim}) : Matrix(); };
    input_ = lines_of(problem.input);
    second_input_ = lines_of(problem.second_input());
    output_ = lines_of(problem.output);
    unrounded_ = lines_of(problem.unrounded);
    const int64_t lines = output_.rows.count();
    across_ = length_ < 4 * width || (!output_.is_row_major() && lines >= width);
    tile_lines_ = std::clamp<int64_t>(tile_numbers / detail::round_up(length_, across_ ? 1 : width), 1, lines);
    if (across_) {
      tile_lines_ = detail::round_up(tile_lines_, widest_vector);
    } else if (!output_.is_row_major()) {
      tile_lines_ = lines;  // these few share their cache lines, so one pass splits them all
    }
    pitch_ = std::min(length_, piece_numbers / tile_lines_);
    if (!across_) pitch_ = detail::round_up(pitch_, width);
    pieces_ = detail::ceil_div(length_, pitch_);
    piece_bytes_ = (second_input_.data != nullptr ? 2 : 1) * tile_lines_ * pitch_ * sizeof(T) +
                   groups_in(tile_lines_) * sizeof(Summary);
  }

  void run() const {
    const double cycles_per_element = sizeof(T);
    const int threads = threads_for(cycles_per_element * static_cast<double>(problem_.output.count()));
    const Range all{0, output_.rows.count()};
    const bool shares_pieces = pieces_ > all.pieces(tile_lines_);
    share_pieces(all, tile_lines_, shares_pieces ? 1 : threads, pieces_ * piece_bytes_,
                 [&](Range lines, std::byte* workspace) HWY_ATTR {
                   for (int64_t i = 0; i < lines.pieces(tile_lines_); ++i) {
                     run_tile(lines.piece(i, tile_lines_), workspace, shares_pieces ? threads : 1);
                   }
                 });
  }

 private:
  using L = Lanes<T>;
  static constexpr int64_t width = L::width;
  static constexpr int64_t tile_numbers = 8192 / sizeof(T);
  static constexpr int64_t piece_numbers = 65536 / sizeof(T);

  // A group is one line, or a line in each lane.

  /// Summarises a group within a piece and, after the merge, its whole lines. The piece's terms then lack the factor
  /// `scale`.
  struct Summary {
    L shift, total, scale;
  };

  /// A Piece is the part of the workspace that holds some positions of a tile's lines.
  struct Piece {
    Range lines, positions;
    Summary* summaries;
    T* first;
    T* second;
  };

  /// Describes the vectors of a group in both inputs, which lie every `step` numbers up to `end`.
  struct Vectors {
    T* first;
    T* second;
    int64_t step, end;
  };

  int64_t groups_in(int64_t lines) const { return across_ ? detail::ceil_div(lines, width) : lines; }

  Piece piece_of(Range lines, std::byte* workspace, int64_t index) const {
    auto* summaries = reinterpret_cast<Summary*>(workspace + index * piece_bytes_);
    T* first = reinterpret_cast<T*>(summaries + groups_in(tile_lines_));
    return {lines, Range{0, length_}.piece(index, pitch_), summaries, first, first + tile_lines_ * pitch_};
  }

  Vectors vectors_of(const Piece& piece, int64_t group) const {
    const int64_t start = group * (across_ ? width : pitch_);
    const int64_t count = piece.positions.size();
    return {piece.first + start, piece.second + start, across_ ? tile_lines_ : width,
            across_ ? tile_lines_ * count : count};
  }

  Strided as_lines(T* buffer) const {
    constexpr DType dtype = detail::dtype_of<T>();
    return across_ ? packed(buffer, dtype, tile_lines_).transposed() : packed(buffer, dtype, pitch_);
  }

  void read(const Matrix& from, const Piece& piece, T* buffer, T padding) const {
    const int64_t count = piece.positions.size();
    if (across_ && piece.lines.size() % width != 0) std::fill_n(buffer, tile_lines_ * count, T(0));
    for (int64_t line = 0; !across_ && count % width != 0 && line < piece.lines.size(); ++line) {
      L::broadcast(padding).store(buffer + line * pitch_ + count / width * width);
    }
    from.read(0, piece.lines, piece.positions, as_lines(buffer));
  }

  void run_tile(Range lines, std::byte* workspace, int threads) const {
    const int64_t groups = groups_in(lines.size());
    share_tasks(pieces_, threads, [&](int64_t /*worker*/, int64_t index) HWY_ATTR {
      const Piece piece = piece_of(lines, workspace, index);
      read(input_, piece, piece.first, problem_.cotangent ? 0 : -std::numeric_limits<T>::infinity());
      if (second_input_.data != nullptr) read(second_input_, piece, piece.second, 0);
      for (int64_t group = 0; group < groups; ++group) summarize(vectors_of(piece, group), piece.summaries[group]);
    });
    for (int64_t group = 0; pieces_ > 1 && group < groups; ++group) merge(lines, workspace, group);
    share_tasks(pieces_, threads, [&](int64_t /*worker*/, int64_t index) HWY_ATTR {
      const Piece piece = piece_of(lines, workspace, index);
      for (int64_t group = 0; group < groups; ++group) finish(vectors_of(piece, group), piece.summaries[group]);
      output_.write(0, lines, piece.positions, as_lines(piece.first));
      if (unrounded_.data != nullptr) unrounded_.write(0, lines, piece.positions, as_lines(piece.first));
    });
  }

  /// For a softmax, this leaves the terms in the place of the input.
  HWY_INLINE void summarize(const Vectors vectors, Summary& summary) const {
    const auto [x, other, step, end] = vectors;
    const SoftmaxFormula<L> formula = formula_;  // a local copy, or the compiler would reload it after every store
    L shift = formula.least_shift();
    RunningSum<L> sum;
    if (problem_.cotangent && formula.logarithm) {
      for (int64_t i = 0; i < end; i += step) sum.add(L::load(other + i));
    } else if (problem_.cotangent) {
      for (int64_t i = 0; i < end; i += step) sum.add(formula.strong_product(L::load(x + i), L::load(other + i)));
    } else {
      if (problem_.mask) {
        for (int64_t i = 0; i < end; i += step) formula.masked(L::load(x + i), L::load(other + i)).store(x + i);
      }
      // NaN is passed over here, and spoils the total.
      for (int64_t i = 0; i < end; i += step) shift = larger_of(L::load(x + i), shift);
      if (!across_) shift = hn::MaxOfLanes(typename L::Tag(), shift.vector);
      for (int64_t i = 0; i < end; i += step) {
        const L term = formula.term(L::load(x + i), shift);
        sum.add(term);
        if (!formula.logarithm) term.store(x + i);
      }
    }
    summary.shift = shift;
    summary.total = across_ ? sum.value() : L(hn::SumOfLanes(typename L::Tag(), sum.value().vector));
    summary.scale = L(1);
  }

  /// For the gradient all shifts are equal, so the scales are 1.
  void merge(Range lines, std::byte* workspace, int64_t group) const {
    const auto of_piece = [&](int64_t i) HWY_ATTR { return piece_of(lines, workspace, i).summaries + group; };
    L shift = formula_.least_shift();
    for (int64_t i = 0; i < pieces_; ++i) shift = larger_of(of_piece(i)->shift, shift);
    RunningSum<L> sum;
    for (int64_t i = 0; i < pieces_; ++i) {
      of_piece(i)->scale = formula_.term(of_piece(i)->shift, shift);
      sum.add(of_piece(i)->total * of_piece(i)->scale);
    }
    for (int64_t i = 0; i < pieces_; ++i) {
      of_piece(i)->shift = shift;
      of_piece(i)->total = sum.value();
    }
  }

  HWY_INLINE void finish(const Vectors vectors, const Summary& summary) const {
    const auto [x, other, step, end] = vectors;
    const SoftmaxFormula<L> formula = formula_;
    const L total = summary.total;
    if (problem_.cotangent && formula.logarithm) {
      for (int64_t i = 0; i < end; i += step) {
        formula.log_gradient(L::load(x + i), L::load(other + i), total).store(x + i);
      }
    } else if (problem_.cotangent) {
      for (int64_t i = 0; i < end; i += step) formula.gradient(L::load(x + i), L::load(other + i), total).store(x + i);
    } else if (formula.logarithm) {
      const L shift = summary.shift;
      const L log_total = log(total);
      for (int64_t i = 0; i < end; i += step) formula.log_value(L::load(x + i), shift, log_total).store(x + i);
    } else {
      const L factor = formula.factor(total) * summary.scale;
      for (int64_t i = 0; i < end; i += step) (L::load(x + i) * factor).store(x + i);
    }
  }

  const SoftmaxProblem& problem_;
  SoftmaxFormula<L> formula_;
  int64_t length_;
  /// Each has a row for each line, and no data if it is absent.
  Matrix input_, second_input_, output_, unrounded_;
  /// Whether each lane has a line of its own.
  bool across_ = false;
  int64_t tile_lines_ = 0;
  /// The number of positions that a piece has room for.
  int64_t pitch_ = 0;
  int64_t pieces_ = 0;
  int64_t piece_bytes_ = 0;
};

void run_softmax(const SoftmaxProblem& problem) {
  if (problem.output.dtype == f64) return SoftmaxRunner<double>(problem).run();
  SoftmaxRunner<float>(problem).run();
}

}  // namespace
}  // namespace argand::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace argand::kernels::cpu {

HWY_EXPORT(run_softmax);

void softmax_tiles(const SoftmaxProblem& problem) { HWY_DYNAMIC_DISPATCH(run_softmax)(problem); }

}  // namespace argand::kernels::cpu
#endif
