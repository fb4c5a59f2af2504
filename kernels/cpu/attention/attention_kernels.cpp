// These are the two passes of the CPU's attention, each for one strip of scores. score_tiles-inl.hpp gives the layout.
#include <argand/kernels/cpu/attention/attention_job.hpp>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "argand/kernels/cpu/attention/attention_kernels.cpp"
#include <hwy/foreach_target.h>

#include <argand/kernels/cpu/attention/score_tiles-inl.hpp>

HWY_BEFORE_NAMESPACE();
namespace argand::kernels::cpu::HWY_NAMESPACE {
namespace tiled_attention {
namespace {

/// The online softmax: a query's sums are shifted by its largest score so far, and shrink whenever that rises.
template <class T>
class ForwardStrip {
 public:
  explicit ForwardStrip(const ScoreTiles<T>& tiles) : tiles_(tiles) {}

  void run() const {
    tiles_.load_queries();
    tiles_.clear_lanes(sums_, job_.value_features);
    for (int64_t c = 0; c < tiles_.lanes; c += L::width) {
      Formula::least_shift().store(shifts_ + c);
      L(0).store(totals_ + c);
    }
    for (int64_t i = 0; i < tiles_.seen.pieces(tile_keys); ++i) {
      const Range keys = tiles_.seen.piece(i, tile_keys);
      if (!tiles_.score(keys)) continue;
      for (int64_t c = 0; c < tiles_.lanes; c += L::width) make_terms(c, keys.size(), i > 0);
      if (job_.problem.seed) drop_terms(keys);
      multiply_tiles<T>({tiles_.value_rows(keys).transposed(), scores_, sums_, job_.value_features, keys.size(),
                         tiles_.lanes, /*accumulates=*/true, job_.problem.hides_keys()});
    }
    normalize();
  }

 private:
  using L = Lanes<T>;
  using Tile = TileMatrix<T>;
  using Formula = SoftmaxFormula<L>;

  /// Turns one vector of queries' scores into terms.
  void make_terms(int64_t lane, int64_t keys, bool has_sums) const {
    const Tile scores{scores_.data + lane, scores_.row_step};
    const L old_shift = L::load(shifts_ + lane);
    // NaN is passed over here, and spoils the total.
    L shift = old_shift;
    for (int64_t key = 0; key < keys; ++key) shift = larger_of(L::load(scores.row(key)), shift);
    const FallingExp<T> term_of = tiles_.term_formula();
    L total(0);
    for (int64_t key = 0; key < keys; ++key) {
      const L term = term_of(L::load(scores.row(key)) - shift);
      term.store(scores.row(key));
      total = total + term;
    }
    shift.store(shifts_ + lane);
    L earlier = L::load(totals_ + lane);
    if (has_sums && !(shift == old_shift).all()) {
      const L shrinkage = FallingExp<T>(0)(old_shift - shift);
      earlier = earlier * shrinkage;
      for (int64_t row = 0; row < job_.value_features; ++row) {
        Formula::strong_product(L::load(sums_.row(row) + lane), shrinkage).store(sums_.row(row) + lane);
      }
    }
    (earlier + total).store(totals_ + lane);
  }

  void drop_terms(Range keys) const {
    const Tile factors = tiles_.draw_dropout(keys);
    for (int64_t key = 0; key < keys.size(); ++key) {
      for (int64_t c = 0; c < tiles_.lanes; c += L::width) {
        (L::load(scores_.row(key) + c) * L::load(factors.row(key) + c)).store(scores_.row(key) + c);
      }
    }
  }

  void normalize() const {
    const Tile sums = sums_;
    const int64_t rows = job_.value_features;
    for (int64_t c = 0; c < tiles_.lanes; c += L::width) {
      const L total = L::load(totals_ + c);
      const L factor = select(total == L(0), L(0), L(1) / total);
      factor.store(totals_ + c);
      for (int64_t row = 0; row < rows; ++row) (L::load(sums.row(row) + c) * factor).store(sums.row(row) + c);
    }
    tiles_.store_lanes(sums, rows, tiles_.rows_of(job_.output));
    convert(packed(shifts_, tiles_.dtype, job_.workspace.pitch),
            job_.statistics.at(tiles_.strip.entry, 0, tiles_.strip.queries.begin), tiles_.count, 2);
  }

  const ScoreTiles<T>& tiles_;
  const AttentionJob& job_ = tiles_.job;
  const Tile scores_ = tiles_.tile(job_.workspace.scores);
  const Tile sums_ = tiles_.tile(job_.workspace.sums);
  T* const shifts_ = tiles_.tile(job_.workspace.statistics).row(0);
  T* const totals_ = tiles_.tile(job_.workspace.statistics).row(1);
};

/// With the weights P and the cotangent G, the scores have the gradient P (G V^T - mean), where a query's mean is the
/// product of its cotangent and its output.
template <class T>
class BackwardStrip {
 public:
  explicit BackwardStrip(const ScoreTiles<T>& tiles) : tiles_(tiles) {}

  void run() const {
    if (strip_.queries.begin == 0) {
      clear_keys(job_.key_gradient, job_.features);
      clear_keys(job_.value_gradient, job_.value_features);
    }
    if (tiles_.seen.size() <= 0) return;
    load_operands();
    if (problem_.query_gradient) {
      if (strip_.keys.begin == 0) tiles_.clear_lanes(sums_, job_.features);
      if (strip_.keys.begin > 0) tiles_.load_lanes(tiles_.rows_of(job_.query_gradient), job_.features, sums_);
    }
    for (int64_t i = 0; i < tiles_.seen.pieces(tile_keys); ++i) run_tile(tiles_.seen.piece(i, tile_keys));
    if (problem_.query_gradient) {
      // Until the last keys, the gradient holds the sums as they are, for the next strip to go on from.
      if (tiles_.seen.end == job_.keys_seen_by(strip_.queries)) tiles_.apply_scale(sums_, job_.features, tiles_.count);
      tiles_.store_lanes(sums_, job_.features, tiles_.rows_of(job_.query_gradient));
    }
  }

 private:
  using L = Lanes<T>;
  using Tile = TileMatrix<T>;
  using Formula = SoftmaxFormula<L>;

  Tile gradient_rows(const Matrix& gradient, int64_t first_key, int64_t columns) const {
    return {reinterpret_cast<T*>(gradient.at(strip_.entry, first_key, 0).data), columns};
  }
  Tile padded_rows(int64_t start, int64_t columns) const {
    return {tiles_.buffer(start), detail::round_up(columns, L::width)};
  }

  void clear_keys(const Matrix& gradient, int64_t columns) const {
    if (gradient.data == nullptr) return;
    std::fill_n(gradient_rows(gradient, strip_.keys.begin, columns).data, strip_.keys.size() * columns, T(0));
  }

  void load_operands() const {
    tiles_.load_queries();
    tiles_.load_rows(job_.statistics.at(strip_.entry, 0, strip_.queries.begin), 2, tiles_.count, statistics_);
    if (problem_.key_gradient) {
      tiles_.load_rows(tiles_.rows_of(job_.query), tiles_.count, job_.features, query_rows_);
      tiles_.apply_scale(query_rows_, tiles_.count, job_.features);
    }
    if (problem_.value_gradient) {
      tiles_.load_rows(tiles_.rows_of(job_.cotangent), tiles_.count, job_.value_features, cotangent_rows_);
    }
    if (!problem_.needs_score_gradient()) return;
    tiles_.load_lanes(tiles_.rows_of(job_.cotangent), job_.value_features, cotangents_);
    tiles_.load_lanes(tiles_.rows_of(job_.output), job_.value_features, sums_);
    for (int64_t c = 0; c < tiles_.lanes; c += L::width) {
      // This sum rounds as the product G V^T does, so the two cancel exactly for a query that attends to one key.
      L mean(0);
      for (int64_t first = 0; first < job_.value_features; first += most_additions) {
        L run(0);
        for (int64_t row = first; row < std::min(first + most_additions, job_.value_features); ++row) {
          const L cotangent = L::load(cotangents_.row(row) + c);
          run = fma(select(cotangent == L(0), L(0), L::load(sums_.row(row) + c)), cotangent, run);
        }
        mean = mean + run;
      }
      mean.store(statistics_.row(2) + c);
    }
  }

  void run_tile(Range keys) const {
    const std::optional<Tile> key_rows = tiles_.score(keys);
    if (!key_rows) return;
    const bool zero_wins = problem_.hides_keys();
    if (problem_.needs_score_gradient()) {
      multiply_tiles<T>({tiles_.value_rows(keys), cotangents_, score_gradients_, keys.size(), job_.value_features,
                         tiles_.lanes, /*accumulates=*/false, zero_wins});
    }
    const Tile dropout = problem_.seed ? tiles_.draw_dropout(keys) : Tile{nullptr, 0};
    for (int64_t c = 0; c < tiles_.lanes; c += L::width) make_weights(c, keys.size(), dropout);

    const auto add_to_keys = [&](const Matrix& gradient, Tile left, Tile right, int64_t columns) HWY_ATTR {
      if (gradient.data == nullptr) return;
      multiply_tiles<T>({left, right, gradient_rows(gradient, keys.begin, columns), keys.size(), tiles_.count, columns,
                         /*accumulates=*/true, zero_wins});
    };
    add_to_keys(job_.value_gradient, scores_, cotangent_rows_, job_.value_features);
    add_to_keys(job_.key_gradient, score_gradients_, query_rows_, job_.features);
    if (problem_.query_gradient) {
      multiply_tiles<T>({key_rows->transposed(), score_gradients_, sums_, job_.features, keys.size(), tiles_.lanes,
                         /*accumulates=*/true, zero_wins});
    }
    if (problem_.mask_gradient) add_to_mask(keys);
  }

  /// For one vector of queries, turns the scores into the weights after dropout, and G V^T into the scores' gradient.
  void make_weights(int64_t lane, int64_t keys, Tile dropout) const {
    const L shift = L::load(statistics_.row(0) + lane);
    const L factor = L::load(statistics_.row(1) + lane);
    const bool needs_gradient = problem_.needs_score_gradient();
    const L mean = needs_gradient ? L::load(statistics_.row(2) + lane) : L(0);
    const FallingExp<T> term_of = tiles_.term_formula();
    T* const scores = scores_.data;
    T* const gradients = score_gradients_.data;
    const int64_t pitch = scores_.row_step;
    for (int64_t i = lane; i < keys * pitch; i += pitch) {
      const L term = term_of(L::load(scores + i) - shift);
      select(term == L(0), term, term * factor).store(scores + i);
    }
    for (int64_t i = lane; i < keys * pitch; i += pitch) {
      const L weight = L::load(scores + i);
      if (needs_gradient) {
        L gradient = L::load(gradients + i);
        if (dropout.data != nullptr) gradient = Formula::strong_product(gradient, L::load(dropout.data + i));
        Formula::gradient(weight, gradient, mean).store(gradients + i);
      }
      if (dropout.data != nullptr) (weight * L::load(dropout.data + i)).store(scores + i);
    }
  }

  void add_to_mask(Range keys) const {
    const Tile staged{tiles_.buffer(job_.workspace.staging), keys.size()};
    tiles_.store_lanes(score_gradients_, keys.size(), packed(staged.data, tiles_.dtype, keys.size()));
    const Strided target = job_.mask_gradient.at(strip_.entry, strip_.queries.begin, keys.begin);
    for (int64_t row = 0; row < tiles_.count; ++row) {
      T* HWY_RESTRICT sums = reinterpret_cast<T*>(target.at(row, 0).data);
      for (int64_t key = 0; key < keys.size(); ++key) sums[key] += staged.row(row)[key];
    }
  }

  const ScoreTiles<T>& tiles_;
  const AttentionJob& job_ = tiles_.job;
  const AttentionProblem& problem_ = job_.problem;
  const AttentionStrip& strip_ = tiles_.strip;
  const Tile scores_ = tiles_.tile(job_.workspace.scores);
  const Tile score_gradients_ = tiles_.tile(job_.workspace.score_gradients);
  const Tile cotangents_ = tiles_.tile(job_.workspace.cotangents);
  /// This holds the outputs at first, and then the queries' gradient.
  const Tile sums_ = tiles_.tile(job_.workspace.sums);
  /// Its rows are the shifts, the factors and the means.
  const Tile statistics_ = tiles_.tile(job_.workspace.statistics);
  const Tile query_rows_ = padded_rows(job_.workspace.query_rows, job_.features);
  const Tile cotangent_rows_ = padded_rows(job_.workspace.cotangent_rows, job_.value_features);
};

template <template <class> class Pass, class T>
void run_strip(const AttentionJob& job, const AttentionStrip& strip, std::byte* workspace) {
  const ScoreTiles<T> tiles(job, strip, workspace);
  Pass<T>(tiles).run();
}

template <class T>
AttentionKernel pass_of(const AttentionProblem& problem) {
  return problem.cotangent ? run_strip<BackwardStrip, T> : run_strip<ForwardStrip, T>;
}

}  // namespace
}  // namespace tiled_attention

namespace {

AttentionKernel find_attention_kernel(const AttentionProblem& problem) {
  using tiled_attention::pass_of;
  return problem.output.dtype == f64 ? pass_of<double>(problem) : pass_of<float>(problem);
}

}  // namespace
}  // namespace argand::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace argand::kernels::cpu {

HWY_EXPORT(find_attention_kernel);

AttentionKernel attention_kernel(const AttentionProblem& problem) {
  return HWY_DYNAMIC_DISPATCH(find_attention_kernel)(problem);
}

}  // namespace argand::kernels::cpu
#endif
