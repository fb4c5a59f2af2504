// These are the steps that attention's forward and backward passes share. A tile of scores has a row for each key and a
// lane for each query. So the softmax needs no sums across lanes, and keys and values are multiplied as they lie. The
// file is included once for each instruction set.
#if defined(ARGAND_KERNELS_CPU_SCORE_TILES_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef ARGAND_KERNELS_CPU_SCORE_TILES_INL
#undef ARGAND_KERNELS_CPU_SCORE_TILES_INL
#else
#define ARGAND_KERNELS_CPU_SCORE_TILES_INL
#endif

#include <argand/core/precision.hpp>
#include <argand/kernels/cpu/attention/attention_job.hpp>
#include <argand/kernels/elementwise.hpp>
#include <argand/kernels/softmax.hpp>

#include <bit>
#include <optional>

#include <argand/kernels/cpu/attention/dropout_factors-inl.hpp>
#include <argand/kernels/cpu/attention/falling_exp-inl.hpp>
#include <argand/kernels/cpu/attention/tile_product-inl.hpp>

#undef ARGAND_CALLED
#define ARGAND_CALLED HWY_INLINE

HWY_BEFORE_NAMESPACE();
namespace argand::kernels::cpu::HWY_NAMESPACE::tiled_attention {

#include <argand/kernels/math/overloads.inl>

#include <argand/kernels/math/network_formulas.inl>

#include <argand/kernels/math/softmax.inl>

/// Works through one strip. Lanes beyond its queries are loaded as zeros, and reach no result.
template <class T>
class ScoreTiles {
 public:
  using L = Lanes<T>;
  using Tile = TileMatrix<T>;
  using Formula = SoftmaxFormula<L>;
  static constexpr DType dtype = detail::dtype_of<T>();
  static constexpr T hidden = -std::numeric_limits<T>::infinity();

  ScoreTiles(const AttentionJob& given_job, const AttentionStrip& given_strip, std::byte* workspace)
      : job(given_job),
        strip(given_strip),
        count(strip.queries.size()),
        lanes(detail::round_up(count, L::width)),
        seen{strip.keys.begin, std::min(strip.keys.end, job.keys_seen_by(strip.queries))},
        workspace_(reinterpret_cast<T*>(workspace)) {}

  T* buffer(int64_t start) const { return workspace_ + start; }
  Tile tile(int64_t start) const { return {buffer(start), job.workspace.pitch}; }
  /// The strip's rows of a matrix that has one for each query.
  Strided rows_of(const Matrix& matrix) const { return matrix.at(strip.entry, strip.queries.begin, 0); }
  Strided kept_terms() const { return job.terms.at(strip.entry, 0, strip.queries.begin); }

  /// The terms are divided by a power of two above the number of keys, so that a sum of values overflows no sooner
  /// than their average.
  HWY_INLINE FallingExp<T> term_formula() const {
    return FallingExp<T>(static_cast<int>(std::bit_width(static_cast<std::uint64_t>(job.key_count))));
  }

  /// Copies a matrix, and pads its rows with zeros to whole vectors.
  static HWY_NOINLINE void load_rows(const Strided& from, int64_t rows, int64_t columns, Tile to) {
    if (columns % L::width != 0) {
      for (int64_t row = 0; row < rows; ++row) L(0).store(to.row(row) + columns / L::width * L::width);
    }
    convert(from, packed(to.data, dtype, to.row_step), columns, rows);
  }
  /// Copies a matrix with a row for each query into a tile with a lane for each.
  void load_lanes(const Strided& from, int64_t columns, Tile to) const {
    load_rows(from.transposed(), columns, count, to);
  }

  /// Returns rows of a matrix, padded to whole vectors: in place if they are so, and else in the buffer at `start`.
  /// Many rows that lie far apart are copied too, since they would evict each other from the cache.
  HWY_NOINLINE Tile padded_rows(const Matrix& matrix, Range rows, int64_t columns, int64_t start) const {
    constexpr int64_t size = sizeof(T);
    constexpr int64_t few = 16;
    const Strided from = matrix.at(strip.entry, rows.begin, 0);
    if (from.step == size && columns % L::width == 0 &&
        (from.row_step == columns * size || (from.row_step > 0 && std::min(count, rows.size()) <= few))) {
      return {reinterpret_cast<T*>(from.data), from.row_step / size};
    }
    const Tile copy{buffer(start), detail::round_up(columns, L::width)};
    load_rows(from, rows.size(), columns, copy);
    return copy;
  }
  Tile query_rows() const { return padded_rows(job.query, strip.queries, job.features, job.workspace.query_rows); }
  Tile key_rows(Range keys) const { return padded_rows(job.key, keys, job.features, job.workspace.key_rows); }
  Tile value_rows(Range keys) const {
    return padded_rows(job.value, keys, job.value_features, job.workspace.value_rows);
  }
  Tile result_rows(const Matrix& result, int64_t first, int64_t columns) const {
    return {reinterpret_cast<T*>(result.at(strip.entry, first, 0).data), columns};
  }

  HWY_NOINLINE void apply_scale(Tile numbers, int64_t rows) const {
    const L scale(job.problem.scale);
    for (int64_t c = 0; c < lanes; c += L::width) {
      for (int64_t row = 0; row < rows; ++row) (L::load(numbers.row(row) + c) * scale).store(numbers.row(row) + c);
    }
  }

  /// A few queries would leave most lanes idle, so their scores are dot products along the features.
  bool takes_dot_products() const { return 2 * count < L::width; }

  /// Gives the tile of `scale` times left x right^T, for padded rows of the keys and of a few queries.
  template <bool ZeroWins>
  HWY_NOINLINE void dot_products(Tile left, Tile right, int64_t keys, int64_t depth, T scale, Tile products) const {
    for (int64_t key = 0; key < keys; ++key) {
      L(0).store(products.row(key));
      for (int64_t query = 0; query < count; ++query) {
        products.row(key)[query] = scale * padded_dot<ZeroWins>(left.row(key), right.row(query), depth);
      }
    }
  }

  /// Returns the queries as `score` takes them.
  Tile load_queries() const {
    if (takes_dot_products()) return query_rows();
    const Tile queries = tile(job.workspace.queries);
    load_lanes(rows_of(job.query), job.features, queries);
    apply_scale(queries, job.features);
    return queries;
  }

  /// Fills the tile of scores, and returns the keys' padded rows. It does neither if the mask hides the whole tile.
  HWY_NOINLINE std::optional<Tile> score(Tile queries, Range keys) const {
    const MaskEffect effect = job.mask.data != nullptr ? stage_mask(keys) : MaskEffect::none;
    if (effect == MaskEffect::hides_all) return std::nullopt;
    const Tile rows = key_rows(keys);
    const Tile scores = tile(job.workspace.scores);
    if (takes_dot_products()) {
      dot_products<false>(rows, queries, keys.size(), job.features, static_cast<T>(job.problem.scale), scores);
    } else {
      multiply_tiles<T>({rows, queries, scores, keys.size(), job.features, lanes});
    }
    if (effect == MaskEffect::mixed) add_mask(scores, keys.size());
    if (job.problem.is_causal) {
      for (int64_t key = std::max(keys.begin, strip.queries.begin + 1); key < keys.end; ++key) {
        std::fill_n(scores.row(key - keys.begin), key - strip.queries.begin, hidden);
      }
    }
    return rows;
  }

  /// Returns a tile of dropout's factors.
  HWY_NOINLINE Tile draw_dropout(Range keys) const {
    const int64_t first_row = job.places.byte_offset(strip.entry) * job.query_count + strip.queries.begin;
    T* staging = buffer(job.workspace.staging);
    const int64_t rows_in_run = keys.size() == job.key_count ? count : 1;
    for (int64_t row = 0; row < count; row += rows_in_run) {
      draw_factors(job.problem, (first_row + row) * job.key_count + keys.begin, rows_in_run * keys.size(),
                   reinterpret_cast<std::uint32_t*>(buffer(job.workspace.random_words)), staging + row * keys.size());
    }
    load_lanes(packed(staging, dtype, keys.size()), keys.size(), tile(job.workspace.operand));
    return tile(job.workspace.operand);
  }

  const AttentionJob& job;
  const AttentionStrip& strip;
  /// The number of queries, and the same rounded up to whole vectors.
  const int64_t count, lanes;
  /// The strip's keys, without those that lie in the future of all its queries.
  const Range seen;

 private:
  enum class MaskEffect : std::uint8_t { none, mixed, hides_all };

  bool queries_share_mask() const { return job.mask.rows.step() == 0; }

  /// Writes what the mask adds to the staging buffer, in a row for each query or in one for all.
  MaskEffect stage_mask(Range keys) const {
    T* offsets = buffer(job.workspace.staging);
    const int64_t rows = queries_share_mask() ? 1 : count;
    const int64_t size = rows * keys.size();
    convert(job.mask.at(strip.entry, strip.queries.begin, keys.begin), packed(offsets, dtype, keys.size()), keys.size(),
            rows);
    std::fill(offsets + size, offsets + detail::round_up(size, L::width), T{offsets[0]});
    const bool is_boolean = job.mask.dtype == boolean;
    auto all_hidden = L(0) < L(1);
    auto all_zero = all_hidden;
    for (int64_t i = 0; i < size; i += L::width) {
      L offset = L::load(offsets + i);
      if (is_boolean) offset = select(offset == L(0), L(hidden), L(0));
      offset.store(offsets + i);
      all_hidden = all_hidden && offset == L(hidden);
      all_zero = all_zero && offset == L(0);
    }
    if (all_hidden.all()) return MaskEffect::hides_all;
    return all_zero.all() ? MaskEffect::none : MaskEffect::mixed;
  }

  void add_mask(Tile scores, int64_t keys) const {
    T* staging = buffer(job.workspace.staging);
    const Tile offsets = tile(job.workspace.operand);
    const bool is_shared = queries_share_mask();
    if (!is_shared) load_lanes(packed(staging, dtype, keys), keys, offsets);
    for (int64_t key = 0; key < keys; ++key) {
      for (int64_t c = 0; c < lanes; c += L::width) {
        const L offset = is_shared ? L::broadcast(staging[key]) : L::load(offsets.row(key) + c);
        Formula::masked(L::load(scores.row(key) + c), offset).store(scores.row(key) + c);
      }
    }
  }

  T* workspace_;
};

}  // namespace argand::kernels::cpu::HWY_NAMESPACE::tiled_attention
HWY_AFTER_NAMESPACE();

#endif
