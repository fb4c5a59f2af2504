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
#include <cstring>
#include <optional>

#include <argand/kernels/cpu/attention/tile_product-inl.hpp>

#undef ARGAND_CALLED
#define ARGAND_CALLED HWY_INLINE

HWY_BEFORE_NAMESPACE();
namespace argand::kernels::cpu::HWY_NAMESPACE::tiled_attention {

#include <argand/kernels/math/overloads.inl>

#include <argand/kernels/math/network_formulas.inl>

#include <argand/kernels/math/philox.inl>
#include <argand/kernels/math/softmax.inl>

/// Computes exp(x) / 2^headroom for x <= 0, and 0 where that would be subnormal. Without the other ranges, it is short
/// enough to be inlined, and takes a third of the time of `exp`.
template <class T>
class FallingExp {
 public:
  using L = Lanes<T>;

  HWY_INLINE explicit FallingExp(int headroom)
      : rounder_(1.5 / Limits::epsilon() + (Limits::max_exponent - 1 - headroom)),
        least_((Limits::min_exponent + headroom) * std::numbers::ln2) {}

  HWY_INLINE L operator()(L x) const {
    // With x = n ln 2 + r, this sum rounds n, and has the result's exponent field in its last bits.
    const L biased = fma(x, L(std::numbers::log2e), rounder_);
    const L n = biased - rounder_;
    const L r = fma(n, L(-ln2_tail), fma(n, L(-ln2_head), x));
    // The even and the odd terms of Taylor's series are two chains that run side by side.
    const L square = r * r;
    L even(inverse_factorials[degree - 1]);
    L odd(inverse_factorials[degree]);
    HWY_UNROLL(6)
    for (int power = degree - 3; power >= 2; power -= 2) {
      even = fma(even, square, L(inverse_factorials[power]));
      odd = fma(odd, square, L(inverse_factorials[power + 1]));
    }
    const L series = fma(fma(odd, r, even), square, r);
    const auto bits = hn::BitCast(hn::RebindToUnsigned<typename L::Tag>(), biased.vector);
    const L power_of_two = hn::BitCast(typename L::Tag(), hn::ShiftLeft<Limits::digits - 1>(bits));
    return hn::IfThenZeroElse((x < least_).mask, ((series + L(1)) * power_of_two).vector);
  }

 private:
  using Limits = std::numeric_limits<T>;
  static constexpr int degree = sizeof(T) == 4 ? 7 : 13;
  /// The head is so short that n times it is exact.
  static constexpr double ln2_head = sizeof(T) == 4 ? 0x1.63p-1 : 0x1.62e42feep-1;
  static constexpr double ln2_tail = sizeof(T) == 4 ? std::numbers::ln2 - ln2_head : 0x1.a39ef35793c76p-33;
  static constexpr std::array<double, 14> inverse_factorials = [] {
    std::array<double, 14> terms{1};
    for (int i = 1; i < 14; ++i) terms[i] = terms[i - 1] / i;
    return terms;
  }();

  L rounder_, least_;
};

/// Works through one strip. Buffers with a lane for each query hold zeros in the spare lanes.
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
  /// These two move between a row for each query and a lane for each.
  void load_lanes(const Strided& from, int64_t columns, Tile to) const {
    load_rows(from.transposed(), columns, count, to);
  }
  void store_lanes(Tile from, int64_t columns, const Strided& to) const {
    convert(packed(from.data, dtype, from.row_step).transposed(), to, columns, count);
  }

  HWY_NOINLINE void apply_scale(Tile numbers, int64_t rows, int64_t columns) const {
    const L scale(job.problem.scale);
    for (int64_t row = 0; row < rows; ++row) {
      for (int64_t c = 0; c < columns; c += L::width)
        (L::load(numbers.row(row) + c) * scale).store(numbers.row(row) + c);
    }
  }
  HWY_NOINLINE void clear_lanes(Tile numbers, int64_t rows) const {
    for (int64_t row = 0; row < rows; ++row) {
      for (int64_t c = 0; c < lanes; c += L::width) L(0).store(numbers.row(row) + c);
    }
  }

  void load_queries() const {
    load_lanes(rows_of(job.query), job.features, tile(job.workspace.queries));
    apply_scale(tile(job.workspace.queries), job.features, count);
  }

  Tile key_rows(Range keys) const { return factor(job.key, keys, job.features, job.workspace.keys); }
  Tile value_rows(Range keys) const { return factor(job.value, keys, job.value_features, job.workspace.values); }

  /// Fills the tile of scores, and returns the keys. It does neither if the mask hides the whole tile.
  HWY_NOINLINE std::optional<Tile> score(Range keys) const {
    const MaskEffect effect = job.mask.data != nullptr ? stage_mask(keys) : MaskEffect::none;
    if (effect == MaskEffect::hides_all) return std::nullopt;
    const Tile rows = key_rows(keys);
    const Tile scores = tile(job.workspace.scores);
    multiply_tiles<T>({rows, tile(job.workspace.queries), scores, keys.size(), job.features, lanes});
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
      draw_run((first_row + row) * job.key_count + keys.begin, rows_in_run * keys.size(), staging + row * keys.size());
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

  /// Rows that lie far apart would evict each other from the cache, so they are packed if several panels read them.
  HWY_NOINLINE Tile factor(const Matrix& matrix, Range keys, int64_t columns, int64_t start) const {
    constexpr int64_t size = sizeof(T);
    const Strided rows = matrix.at(strip.entry, keys.begin, 0);
    if (lanes <= 2 * L::width || (rows.step == size && rows.row_step == columns * size)) {
      return {reinterpret_cast<T*>(rows.data), rows.row_step / size, rows.step / size};
    }
    convert(rows, packed(buffer(start), dtype, columns), columns, keys.size());
    return {buffer(start), columns};
  }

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
    auto all_hidden = L(0) == L(0);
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

  /// Writes dropout's factors for `size` consecutive weights.
  void draw_run(int64_t first, int64_t size, T* HWY_RESTRICT factors) const {
    std::uint64_t seed = 0;
    std::memcpy(&seed, job.problem.seed.data, sizeof(seed));
    auto* HWY_RESTRICT words = reinterpret_cast<std::uint32_t*>(buffer(job.workspace.random_words));
    const int64_t skipped = first % 4;
    const int64_t counters = detail::ceil_div(skipped + size, 4);
    for (int64_t i = 0; i < counters; ++i) {
      const PhiloxWords drawn = philox(seed, 0, first / 4 + i);
      words[4 * i] = drawn.a;
      words[4 * i + 1] = drawn.b;
      words[4 * i + 2] = drawn.c;
      words[4 * i + 3] = drawn.d;
    }
    const auto least = static_cast<std::uint32_t>(std::ceil(static_cast<float>(job.problem.dropout_p) * 0x1p24F));
    const auto kept = static_cast<T>(job.problem.kept_scale());
    for (int64_t i = 0; i < size; ++i) factors[i] = words[skipped + i] >> 8 >= least ? kept : 0;
  }

  T* workspace_;
};

}  // namespace argand::kernels::cpu::HWY_NAMESPACE::tiled_attention
HWY_AFTER_NAMESPACE();

#endif
