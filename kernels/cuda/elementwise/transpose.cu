// This is a tiled transposition. It copies between memory orders through tiles of 32 x 32 words in shared memory, so
// that both the reads and the writes coalesce. On the way, 16-bit numbers may be widened to floats.
#include <argand/kernels/copy.hpp>
#include <argand/kernels/cuda/implementations.hpp>
#include <argand/kernels/cuda/support/walk.cuh>
#include <argand/kernels/cuda/support/words.cuh>

#include <optional>

namespace argand::kernels::cuda {
namespace {

constexpr int tile = 32;
/// The pitch is one more than a tile's side, which puts a column's entries in different banks.
constexpr int pitch = tile + 1;
constexpr int lines_at_once = block_threads / tile;
/// Below this, most of a tile's threads would idle.
constexpr int64_t least_side = 8;

/// A block takes a band of tiles along the longer side, which shares the cost of finding its place.
constexpr int tiles_in_band(int64_t word_bytes) { return word_bytes < pack_bytes ? 4 : 2; }

enum Operand : std::uint8_t { source, target };

/// The source is contiguous along `reading`, and the target along `writing`.
struct Layout {
  /// The size of a word in the source.
  int64_t word_bytes;
  Axis reading;
  Axis writing;
  Axes others;
};

/// Describes the source or the target, whose lines are contiguous.
struct Side {
  std::byte* data;
  int64_t line_length;
  /// These strides count bytes.
  int64_t line_stride, tile_stride;
  /// How far along the lines a band's next tile is: a tile's side, or 0.
  int advance;
};

struct Transposition {
  Side from, to;
  /// The walk gives a band's offset in each operand, and then its first position along `reading` and along `writing`.
  Walk<4> bands;
};

template <class Bits>
struct Unchanged {
  using Word = Bits;
  static constexpr int target_bytes = sizeof(Word);

  static ARGAND_LANE void store(std::byte* address, Word word) { as<Word>(address) = word; }
};

template <class Stored, int N>
struct Widened {
  using Word = typename WordOf<Stored, N>::Type;
  static constexpr int target_bytes = N * sizeof(float);

  static ARGAND_LANE void store(std::byte* address, Word word) {
    float numbers[N];
    load_word_of<Stored>(reinterpret_cast<std::byte*>(&word), numbers);
    store_word_of<float>(address, numbers);
  }
};

/// Calls `visit(address, tile, step)` for this thread's words of a band, where `step` counts lines from its first one.
/// From that word on, the lines have `length` words and there are `lines` of them.
template <int Tiles, class Visit>
ARGAND_LANE void for_each_word(const Side& side, const Side& other, std::byte* first, int length, int lines,
                               Visit visit) {
  const int64_t stride = lines_at_once * side.line_stride;
  const auto visit_those = [&](auto is_wanted) {
#pragma unroll
    for (int i = 0; i < Tiles; ++i, first += side.tile_stride) {
      std::byte* address = first;
#pragma unroll
      for (int step = 0; step < tile; step += lines_at_once, address += stride) {
        if (is_wanted(i, step)) visit(address, i, step);
      }
    }
  };
  const auto is_inside = [&](int i, int step) {
    return step < (length > i * side.advance ? lines - i * other.advance : 0);
  };
  // Without a test between them, all of a thread's loads are in flight together.
  if (is_inside(Tiles - 1, tile - lines_at_once)) return visit_those([](int /*tile*/, int /*step*/) { return true; });
  visit_those(is_inside);
}

template <class Move>
ARGAND_KERNEL transpose_kernel(const __grid_constant__ Transposition job) {
  using Word = typename Move::Word;
  constexpr int tiles = tiles_in_band(sizeof(Word));
  const int across = static_cast<int>(threadIdx.x % tile);
  const int line = static_cast<int>(threadIdx.x / tile);
  Word* rows = shared_array<Word>() + line * pitch + across;
  const Word* columns = shared_array<Word>() + across * pitch + line;
  for (int64_t item = blockIdx.x; item < job.bands.count; item += gridDim.x) {
    const Offsets<4> corner = job.bands.offsets(item);
    const auto reads = static_cast<int>(std::min<int64_t>(job.from.line_length - corner.of[2], tiles * tile));
    const auto writes = static_cast<int>(std::min<int64_t>(job.to.line_length - corner.of[3], tiles * tile));
    std::byte* from = job.from.data + corner.of[source] + line * job.from.line_stride + across * sizeof(Word);
    for_each_word<tiles>(
        job.from, job.to, from, reads - across, writes - line,
        [&](std::byte* address, int i, int step) { rows[(i * tile + step) * pitch] = as<Word>(address); });
    __syncthreads();
    std::byte* to = job.to.data + corner.of[target] + line * job.to.line_stride + across * Move::target_bytes;
    for_each_word<tiles>(job.to, job.from, to, writes - across, reads - line, [&](std::byte* address, int i, int step) {
      Move::store(address, columns[i * tile * pitch + step]);
    });
    __syncthreads();
  }
}

bool widens(const CopyProblem& problem) {
  return detail::is_16_bit(problem.source.dtype) && problem.target.dtype == detail::widened(problem.source.dtype);
}

std::optional<Layout> layout_of(const CopyProblem& problem) {
  const View& to = problem.target;
  if ((problem.source.dtype != to.dtype && !widens(problem)) || to.count() < least_side * least_side) return {};
  const View from = problem.source.broadcast_to(to.shape);
  Axes axes(std::array{&from, &to}, to.shape, to.order());
  int64_t word = element_size(from.dtype);
  const int64_t growth = element_size(to.dtype) / word;
  // A short run that both have in common, such as the two parts of a complex number, moves as one word.
  if (axes[0].strides[source] == word && axes[0].strides[target] == word * growth) {
    word *= axes[0].size;
    axes = axes.outer(1);
  }
  const int64_t target_word = word * growth;
  if (word < 2 || (growth > 1 ? 4 : pack_bytes) % word != 0) return {};
  if (!from.is_aligned(word) || !to.is_aligned(target_word)) return {};
  if (!axes.keeps_alignment(source, 0, word) || !axes.keeps_alignment(target, 0, target_word)) return {};
  Layout layout{word, {}, axes[0], {}};
  for (int i = 1; i < axes.rank(); ++i) {
    if (layout.reading.size == 1 && axes[i].strides[source] == word) {
      layout.reading = axes[i];
    } else {
      layout.others.wrap(axes[i]);
    }
  }
  const bool worth_tiles = std::min(layout.reading.size, layout.writing.size) >= least_side;
  if (!worth_tiles || layout.writing.strides[target] != target_word) return {};
  return layout;
}

auto kernel_for(const CopyProblem& problem, int64_t word_bytes) -> void (*)(Transposition) {
  if (widens(problem) && real_dtype(problem.source.dtype) == f16) {
    return word_bytes == 2 ? transpose_kernel<Widened<__half, 1>> : transpose_kernel<Widened<__half, 2>>;
  }
  if (widens(problem)) {
    return word_bytes == 2 ? transpose_kernel<Widened<__nv_bfloat16, 1>> : transpose_kernel<Widened<__nv_bfloat16, 2>>;
  }
  switch (word_bytes) {
    case 2: return transpose_kernel<Unchanged<std::uint16_t>>;
    case 4: return transpose_kernel<Unchanged<std::uint32_t>>;
    case 8: return transpose_kernel<Unchanged<std::uint64_t>>;
    default: return transpose_kernel<Unchanged<uint4>>;
  }
}

}  // namespace

bool is_transposition(const CopyProblem& problem) { return layout_of(problem).has_value(); }

void copy_transposed(const CopyProblem& problem) {
  const auto [word_bytes, reading, writing, others] = layout_of(problem).value_or(Layout{});
  const int tiles = tiles_in_band(word_bytes);
  const bool along_reading = reading.size >= writing.size;
  const auto in_bands = [&](const Axis& axis, int position, bool is_long) {
    const int64_t length = is_long ? tiles * tile : tile;
    Axis bands{detail::ceil_div(axis.size, length), {axis.strides[source] * length, axis.strides[target] * length}};
    bands.strides[position] = length;
    return bands;
  };
  Axes bands;
  bands.wrap(in_bands(writing, 3, !along_reading));
  bands.wrap(in_bands(reading, 2, along_reading));
  for (int i = 0; i < others.rank(); ++i) bands.wrap(others[i]);
  const Axis& longer = along_reading ? reading : writing;
  const Transposition job{{problem.source.data, reading.size, writing.strides[source], longer.strides[source] * tile,
                           along_reading ? tile : 0},
                          {problem.target.data, writing.size, reading.strides[target], longer.strides[target] * tile,
                           along_reading ? 0 : tile},
                          Walk<4>(bands)};
  launch_blocks(problem.target.device, kernel_for(problem, word_bytes), job, job.bands.count,
                word_bytes * tiles * tile * pitch);
}

}  // namespace argand::kernels::cuda
