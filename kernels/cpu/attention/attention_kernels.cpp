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

  void run() {
    const Tile queries = tiles_.load_queries();
    for (int64_t c = 0; c < tiles_.lanes; c += L::width) {
      Formula::least_shift().store(shifts_ + c);
      L(0).store(totals_ + c);
    }
    for (int64_t i = 0; i < tiles_.seen.pieces(tile_keys); ++i) {
      const Range keys = tiles_.seen.piece(i, tile_keys);
      if (!tiles_.score(queries, keys)) {
        if (job_.problem.terms) set_to_zero(tiles_.kept_terms(), tiles_.count, keys.size());
        continue;
      }
      for (int64_t c = 0; c < tiles_.lanes; c += L::width) make_terms(c, keys.size());
      if (job_.problem.terms)
        convert(packed(scores_.data, tiles_.dtype, scores_.row_step), tiles_.kept_terms(), tiles_.count, keys.size());
      if (job_.problem.seed) drop_terms(keys);
      multiply_tiles<T>({scores_.transposed(), tiles_.value_rows(keys), sums_, tiles_.count, keys.size(),
                         job_.value_features, std::exchange(has_sums_, true), job_.problem.hides_keys()});
    }
    normalize();
  }

 private:
  using L = Lanes<T>;
  using Tile = TileMatrix<T>;
  using Formula = SoftmaxFormula<L>;

  /// Turns one vector of queries' scores into terms.
  void make_terms(int64_t lane, int64_t keys) const {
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
    if (has_sums_ && !(shift == old_shift).all()) {
      const L shrinkage = FallingExp<T>(0)(old_shift - shift);
      earlier = earlier * shrinkage;
      T factors[L::width];
      shrinkage.store(factors);
      for (int64_t i = 0; i < std::min(L::width, tiles_.count - lane); ++i) scale_sums(lane + i, factors[i]);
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

  /// A factor of 0 clears the sums, whatever they hold.
  void scale_sums(int64_t query, T factor) const {
    T* const sums = sums_.row(query);
    const int64_t size = job_.value_features;
    if (factor == 0) {
      std::fill_n(sums, size, T(0));
    } else if (factor != 1) {
      int64_t i = 0;
      for (; i + L::width <= size; i += L::width) (L::load(sums + i) * L::broadcast(factor)).store(sums + i);
      for (; i < size; ++i) sums[i] *= factor;
    }
  }

  void normalize() const {
    const Tile statistics = tiles_.result_rows(job_.statistics, 0, job_.query_count);
    for (int64_t query = 0; query < tiles_.count; ++query) {
      const T factor = totals_[query] == 0 ? 0 : 1 / totals_[query];
      scale_sums(query, factor);
      statistics.row(0)[tiles_.strip.queries.begin + query] = shifts_[query];
      statistics.row(1)[tiles_.strip.queries.begin + query] = factor;
    }
  }

  const ScoreTiles<T>& tiles_;
  const AttentionJob& job_ = tiles_.job;
  const Tile scores_ = tiles_.tile(job_.workspace.scores);
  const Tile sums_ = tiles_.result_rows(job_.output, tiles_.strip.queries.begin, job_.value_features);
  T* const shifts_ = tiles_.tile(job_.workspace.statistics).row(0);
  T* const totals_ = tiles_.tile(job_.workspace.statistics).row(1);
  bool has_sums_ = false;
};

/// With the weights P and the cotangent G, the scores have the gradient P (G V^T - mean). A query's mean is that of
/// G V^T under its weights, which equals the product of its cotangent and its output.
template <class T>
class BackwardStrip {
 public:
  explicit BackwardStrip(const ScoreTiles<T>& tiles) : tiles_(tiles) {}

  void run() {
    const Range seen = tiles_.seen;
    clear_keys({std::max(seen.begin, seen.end), strip_.keys.end});
    if (seen.size() <= 0) return;
    load_operands();
    for (int64_t i = 0; i < seen.pieces(tile_keys); ++i) run_tile(seen.piece(i, tile_keys));
    if (!queries_have_sums_) clear_rows(job_.query_gradient, strip_.queries, job_.features);
  }

 private:
  using L = Lanes<T>;
  using Tile = TileMatrix<T>;
  using Formula = SoftmaxFormula<L>;

  void clear_rows(const Matrix& gradient, Range rows, int64_t columns) const {
    if (gradient.data == nullptr || rows.size() == 0) return;
    std::fill_n(tiles_.result_rows(gradient, rows.begin, columns).data, rows.size() * columns, T(0));
  }
  /// The first queries start the sums of all keys, even of those that they do not see.
  void clear_keys(Range keys) const {
    if (keys_have_sums_) return;
    clear_rows(job_.key_gradient, keys, job_.features);
    clear_rows(job_.value_gradient, keys, job_.value_features);
  }

  void load_operands() {
    if (!problem_.terms) queries_ = tiles_.load_queries();
    if (problem_.key_gradient) query_rows_ = tiles_.query_rows();
    const int64_t size = job_.value_features;
    cotangent_rows_ = tiles_.padded_rows(job_.cotangent, strip_.queries, size, job_.workspace.cotangent_rows);
    tiles_.load_rows(job_.statistics.at(strip_.entry, 0, strip_.queries.begin), 2, tiles_.count, statistics_);
    if (!problem_.needs_score_gradient()) return;
    if (!tiles_.takes_dot_products()) tiles_.load_lanes(tiles_.rows_of(job_.cotangent), size, cotangents_);
    if (!has_one_tile_) take_means_from_outputs();
  }

  /// The sums take their terms in the order of G V^T. So if one key has all the weight, its score's gradient is exactly
  /// 0, and not a rounding error that large keys would magnify.
  void take_means_from_outputs() const {
    const Range features{0, job_.value_features};
    T* const means = statistics_.row(2);
    // No tile has needed the buffer of the values yet.
    const int64_t buffer = job_.workspace.value_rows;
    if (tiles_.takes_dot_products()) {
      const Tile outputs = tiles_.padded_rows(job_.output, strip_.queries, features.size(), buffer);
      L(0).store(means);
      for (int64_t query = 0; query < tiles_.count; ++query) {
        means[query] = padded_dot<true>(outputs.row(query), cotangent_rows_.row(query), features.size());
      }
      return;
    }
    const Tile outputs = tiles_.tile(buffer);
    tiles_.load_lanes(tiles_.rows_of(job_.output), features.size(), outputs);
    for (int64_t c = 0; c < tiles_.lanes; c += L::width) {
      L mean(0);
      for (int64_t i = 0; i < features.pieces(most_additions); ++i) {
        const Range block = features.piece(i, most_additions);
        L total(0);
        for (int64_t feature = block.begin; feature < block.end; ++feature) {
          const L factor = L::load(cotangents_.row(feature) + c);
          total = fma(select(factor == L(0), L(0), L::load(outputs.row(feature) + c)), factor, total);
        }
        mean = mean + total;
      }
      mean.store(means + c);
    }
  }

  /// Fills the tile with the terms that were kept, or else with the scores. The result is as that of `score`.
  std::optional<Tile> load_tile(Range keys) const {
    if (!problem_.terms) return tiles_.score(queries_, keys);
    tiles_.load_rows(tiles_.kept_terms(), keys.size(), tiles_.count, scores_);
    return tiles_.key_rows(keys);
  }

  void run_tile(Range keys) {
    const std::optional<Tile> key_rows = load_tile(keys);
    if (!key_rows) return clear_keys(keys);
    const bool zero_wins = problem_.hides_keys();
    if (problem_.needs_score_gradient() && tiles_.takes_dot_products()) {
      tiles_.template dot_products<true>(tiles_.value_rows(keys), cotangent_rows_, keys.size(), job_.value_features, 1,
                                         gradients_);
    } else if (problem_.needs_score_gradient()) {
      multiply_tiles<T>({tiles_.value_rows(keys), cotangents_, gradients_, keys.size(), job_.value_features,
                         tiles_.lanes, /*accumulates=*/false, zero_wins});
    }
    const T* dropout = problem_.seed ? tiles_.draw_dropout(keys).data : nullptr;
    for (int64_t c = 0; c < tiles_.lanes; c += L::width) make_weights(c, keys.size(), dropout);
    if (problem_.mask_gradient) {
      add_to_mask(keys);
      tiles_.apply_scale(gradients_, keys.size());
    }

    const auto add_to_keys = [&](const Matrix& gradient, Tile left, Tile right, int64_t columns) HWY_ATTR {
      if (gradient.data == nullptr) return;
      multiply_tiles<T>({left, right, tiles_.result_rows(gradient, keys.begin, columns), keys.size(), tiles_.count,
                         columns, keys_have_sums_, zero_wins});
    };
    add_to_keys(job_.value_gradient, scores_, cotangent_rows_, job_.value_features);
    add_to_keys(job_.key_gradient, gradients_, query_rows_, job_.features);
    if (problem_.query_gradient) {
      const Tile sums = tiles_.result_rows(job_.query_gradient, strip_.queries.begin, job_.features);
      multiply_tiles<T>({gradients_.transposed(), *key_rows, sums, tiles_.count, keys.size(), job_.features,
                         std::exchange(queries_have_sums_, true), zero_wins});
    }
  }

  /// For one vector of queries, turns the tile into the weights after dropout, and G V^T into the scores' gradient.
  /// That takes on the scale too, unless the mask needs it without.
  void make_weights(int64_t lane, int64_t keys, const T* dropout) const {
    T* const scores = scores_.data;
    T* const gradients = gradients_.data;
    const int64_t pitch = scores_.row_step;
    const auto for_each_key = [&](const auto& visit) HWY_ATTR {
      for (int64_t i = lane; i < keys * pitch; i += pitch) visit(i);
    };
    const L shift = L::load(statistics_.row(0) + lane);
    const L factor = L::load(statistics_.row(1) + lane);
    const FallingExp<T> term_of = tiles_.term_formula();
    const bool has_terms = static_cast<bool>(problem_.terms);
    for_each_key([&](int64_t i) HWY_ATTR {
      const L term = has_terms ? L::load(scores + i) : term_of(L::load(scores + i) - shift);
      select(term == L(0), term, term * factor).store(scores + i);
    });
    if (problem_.needs_score_gradient()) {
      if (dropout != nullptr) {
        for_each_key([&](int64_t i) HWY_ATTR {
          Formula::strong_product(L::load(gradients + i), L::load(dropout + i)).store(gradients + i);
        });
      }
      L mean = has_one_tile_ ? L(0) : L::load(statistics_.row(2) + lane);
      if (has_one_tile_) {
        for_each_key([&](int64_t i) HWY_ATTR {
          mean = mean + Formula::strong_product(L::load(scores + i), L::load(gradients + i));
        });
      }
      const L scale(problem_.mask_gradient ? 1 : problem_.scale);
      for_each_key([&](int64_t i) HWY_ATTR {
        (Formula::gradient(L::load(scores + i), L::load(gradients + i), mean) * scale).store(gradients + i);
      });
    }
    if (dropout == nullptr) return;
    for_each_key([&](int64_t i) HWY_ATTR { (L::load(scores + i) * L::load(dropout + i)).store(scores + i); });
  }

  void add_to_mask(Range keys) const {
    const Tile staged{tiles_.buffer(job_.workspace.staging), keys.size()};
    convert(packed(gradients_.data, tiles_.dtype, gradients_.row_step).transposed(),
            packed(staged.data, tiles_.dtype, keys.size()), keys.size(), tiles_.count);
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
  const Tile gradients_ = tiles_.tile(job_.workspace.score_gradients);
  const Tile cotangents_ = tiles_.tile(job_.workspace.cotangents);
  /// Its rows are the shifts, the factors and the means.
  const Tile statistics_ = tiles_.tile(job_.workspace.statistics);
  /// With all keys in one tile, the means are cheaper to take from that than from the outputs.
  const bool has_one_tile_ = !gradient_reads_output(problem_.key);
  /// These say whether the gradients already hold the sums of earlier tiles.
  const bool keys_have_sums_ = strip_.queries.begin > 0;
  bool queries_have_sums_ = strip_.keys.begin > 0;
  Tile queries_{}, query_rows_{}, cotangent_rows_{};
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
