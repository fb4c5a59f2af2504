// A convolution kernel pads only with zeros. For the other modes, each tile of the input is copied with its borders
// into a small buffer, the "slab". To compute an input, the kernel fills slabs, which are then added to their sources.
#include <argand/core/precision.hpp>
#include <argand/kernels/copy.hpp>
#include <argand/ops/detail/borders.hpp>
#include <argand/ops/detail/padded_conv.hpp>
#include <argand/ops/detail/spatial.hpp>

namespace argand::detail {
namespace {

using kernels::ConvOperand;
using kernels::ConvProblem;

constexpr double tile_bytes = 8e6;

/// The part of a run from its position number `from` up to number `to`.
PaddedRun part_of(const PaddedRun& run, int64_t from, int64_t to) {
  from = std::clamp<int64_t>(from, 0, run.length);
  return {run.first + from, std::clamp(to, from, run.length) - from, run.source + from * run.step, run.step};
}

/// The part of a run whose sources lie from `begin` up to `end`.
PaddedRun part_from_sources(const PaddedRun& run, int64_t begin, int64_t end) {
  if (run.step == 0) return part_of(run, 0, run.source >= begin && run.source < end ? run.length : 0);
  if (run.step > 0) return part_of(run, begin - run.source, end - run.source);
  return part_of(run, run.source - end + 1, run.source - begin + 1);
}

/// Runs that follow one another without a gap.
using Span = RecycledVector<PaddedRun>;
using Spans = std::array<Span, 3>;

/// The part of the output, or of a computed input, that is done at once. Channels are never cut.
struct Tile {
  Shape start;
  Shape size;

  View of(View view) const {
    for (const int dim : {0, 2, 3, 4}) view = view.slice(dim, start[dim], size[dim]);
    return view;
  }
};

/// Calls `visit(piece of the slab, the elements of the input that it repeats)` for every combination of runs.
/// `input` starts at the position `origin`.
template <class Visit>
void for_each_piece(const Spans& spans, const View& slab, const View& input, const Shape& origin, const Visit& visit,
                    int axis = 0) {
  if (axis == 3) return visit(slab, input);
  const int dim = 2 + axis;
  for (const PaddedRun& run : spans[axis]) {
    for_each_piece(spans, slab.slice(dim, run.first - spans[axis].front().first, run.length),
                   run.sources(input, dim, origin[dim]), origin, visit, axis + 1);
  }
}

class PaddedConv {
 public:
  PaddedConv(const ConvProblem& problem, PadMode mode, const std::array<int64_t, 3>& after)
      : problem_(problem), computes_input_(problem.computed == ConvOperand::input) {
    for (int axis = 0; axis < 3; ++axis) {
      runs_[axis] = padded_runs(mode, problem.input.shape[2 + axis], problem.axes[axis].padding, after[axis]);
    }
  }

  void run() {
    cut({repeated(5, 0), (computes_input_ ? problem_.input : problem_.output).shape});
    if (weight_total_.defined()) kernels::copy(view_of(weight_total_), problem_.weight);
  }

 private:
  int64_t extent(int axis) const {
    return kernel_extent("conv", problem_.weight.shape[2 + axis], problem_.axes[axis].dilation);
  }
  /// How many input positions a tile's side spans, less the kernel's extent.
  int64_t advance(const Tile& tile, int axis) const {
    return (tile.size[2 + axis] - 1) * (computes_input_ ? 1 : problem_.axes[axis].stride);
  }

  /// Halves the batch, and then the longest side, until a tile's padded input is small.
  void cut(Tile tile) {
    double bytes =
        static_cast<double>(tile.size[0] * problem_.input.shape[1] * element_size(widened(problem_.input.dtype)));
    int dim = 0;
    int64_t longest = 0;
    for (int axis = 0; axis < 3; ++axis) {
      bytes *= static_cast<double>(advance(tile, axis) + extent(axis));
      if (tile.size[0] > 1 || advance(tile, axis) <= std::max(longest, extent(axis))) continue;
      longest = advance(tile, axis);
      dim = 2 + axis;
    }
    if (bytes <= tile_bytes || tile.size[dim] == 1) return computes_input_ ? fold_into(tile) : pad_for(tile);
    Tile rest = tile;
    tile.size[dim] /= 2;
    rest.start[dim] += tile.size[dim];
    rest.size[dim] -= tile.size[dim];
    cut(tile);
    cut(rest);
  }

  Tensor allocate_slab(const Tile& tile, const Spans& spans, DType dtype) const {
    Shape shape = {tile.size[0], problem_.input.shape[1]};
    for (const Span& span : spans) shape.push_back(span.back().end() - span.front().first);
    return allocate("conv", shape, dtype, problem_.input.device, channels_last_order(5));
  }

  /// Computes a tile of the output, or its share of the weight.
  void pad_for(const Tile& tile) {
    ConvProblem part = problem_;
    Spans spans;
    for (int axis = 0; axis < 3; ++axis) {
      const int64_t begin = tile.start[2 + axis] * part.axes[axis].stride - std::exchange(part.axes[axis].padding, 0);
      for (const PaddedRun& run : runs_[axis]) {
        const PaddedRun used = part_of(run, begin - run.first, begin - run.first + advance(tile, axis) + extent(axis));
        if (used.length > 0) spans[axis].push_back(used);
      }
    }
    const Tensor slab = allocate_slab(tile, spans, part.input.dtype);
    for_each_piece(spans, view_of(slab), part.input.slice(0, tile.start[0], tile.size[0]), repeated(5, 0),
                   [](const View& piece, const View& source) { kernels::copy(source, piece); });
    part.input = view_of(slab);
    part.output = tile.of(part.output);
    if (part.computed == ConvOperand::output) return kernels::conv(part);

    const Tensor share = allocate_like(part.weight, widened(part.weight.dtype));
    part.weight = view_of(share);
    kernels::conv(part);
    if (!weight_total_.defined()) {
      weight_total_ = share;
    } else {
      add_into(view_of(weight_total_), view_of(share));
    }
  }

  /// The spans of padded positions that repeat a tile's side.
  RecycledVector<Span> images(const Tile& tile, int axis) const {
    RecycledVector<Span> spans;
    for (const PaddedRun& run : runs_[axis]) {
      const PaddedRun used = part_from_sources(run, tile.start[2 + axis], tile.start[2 + axis] + tile.size[2 + axis]);
      if (used.length == 0) continue;
      if (spans.empty() || spans.back().back().end() != used.first) spans.emplace_back();
      spans.back().push_back(used);
    }
    return spans;
  }

  /// Computes a tile of the input.
  void fold_into(const Tile& tile) const {
    const DType wide = widened(problem_.input.dtype);
    const Tensor sums = allocate_zeros(tile.size, wide, problem_.input.device, channels_last_order(5));
    if (problem_.bias) kernels::copy(problem_.bias, view_of(sums).transpose(1, 4));
    ConvProblem part = problem_;
    part.bias = {};
    part.output = part.output.slice(0, tile.start[0], tile.size[0]);
    for (const Span& depth : images(tile, 0)) {
      for (const Span& height : images(tile, 1)) {
        for (const Span& width : images(tile, 2)) {
          const Spans spans = {depth, height, width};
          const Tensor slab = allocate_slab(tile, spans, wide);
          part.input = view_of(slab);
          for (int axis = 0; axis < 3; ++axis) {
            part.axes[axis].padding = problem_.axes[axis].padding + spans[axis].front().first;
          }
          kernels::conv(part);
          for_each_piece(spans, part.input, view_of(sums), tile.start,
                         [](const View& piece, const View& source) { add_into(source, piece); });
        }
      }
    }
    kernels::copy(view_of(sums), tile.of(problem_.input));
  }

  const ConvProblem& problem_;
  bool computes_input_;
  /// For each axis: the padding before, the input, and the padding after.
  std::array<std::array<PaddedRun, 3>, 3> runs_{};
  Tensor weight_total_;
};

}  // namespace

void padded_conv(const ConvProblem& problem, PadMode mode, const std::array<int64_t, 3>& after) {
  if (mode == PadMode::zeros || problem.input.count() == 0 || problem.output.count() == 0)
    return kernels::conv(problem);
  PaddedConv(problem, mode, after).run();
}

}  // namespace argand::detail
