// Plans a transform of Fourier tiles on the host: how threads share the tiles, the stages of butterflies, and the
// steps.
#include <argand/kernels/cuda/conv/fourier/tile_transform_job.cuh>

#include <bit>

namespace argand::kernels::cuda {
namespace {

/// The logarithm, rounded up.
int bits_for(int64_t count) { return static_cast<int>(std::bit_width(static_cast<std::uint64_t>(count - 1))); }

template <class T>
TransformLayout layout_for(const TileOperand& operand, const TilePiece& piece) {
  const TileOperand::Axis& last = operand.axes[2];
  const bool points_first = operand.channels == 1 || std::abs(last.lattice.byte_step) < std::abs(operand.channel_step);
  const int pair_bits = points_first && last.phases.value % 2 == 0 ? 1 : 0;
  // Threads that run along the points get runs of at least 16.
  const int slot_bits = std::min(points_first ? block_bits - 4 : block_bits,
                                 bits_for(block_spectra_bytes / sizeof(NumberPair<T>)) - piece.point_bits());
  const int lane_bits = std::min(bits_for(operand.channels), slot_bits - pair_bits);
  const int64_t units = int64_t{piece.rows()} * operand.phases() * detail::ceil_div(operand.channels, 1 << lane_bits);
  // A small problem takes smaller blocks, so that there are enough for a card, down to four points for each thread.
  constexpr int64_t wanted_blocks = 512;
  const int least_bits = std::max(pair_bits, block_bits + 2 - piece.point_bits() - lane_bits);
  const int unit_bits = std::max(least_bits, bits_for(detail::ceil_div(units, wanted_blocks)));
  TransformLayout layout{
      lane_bits, std::min({unit_bits, bits_for(units), slot_bits - lane_bits}), points_first, pair_bits, {}};
  // The threads of a lane first spread over the points that the operand has, which for a weight are few.
  int left = block_bits - layout.slot_bits();
  for (const bool whole_tile : {false, true}) {
    for (int axis = 2; axis >= 0; --axis) {
      const int wanted = whole_tile ? piece.length_bits[axis] : bits_for(operand.axes[axis].points.value);
      const int added = std::min(left, wanted - layout.thread_bits[axis]);
      layout.thread_bits[axis] += added;
      left -= added;
    }
  }
  return layout;
}

template <class T>
void plan_stages(TransformJob<T>& job) {
  int shift = job.layout.slot_bits();
  for (int axis = 2; axis >= 0; --axis) {
    const int bits = job.tiles.piece.length_bits[axis];
    if (bits > most_radix_bits) job.root_bits = std::max(job.root_bits, bits);
    for (int left = bits; left > 0;) {
      const auto radix_bits = static_cast<int>(detail::ceil_div(left, detail::ceil_div(left, most_radix_bits)));
      left -= radix_bits;
      TransformStage& stage = job.stages[job.stage_count++] = {radix_bits, left, shift + left, {}};
      for (int r = 0; r < 1 << radix_bits; ++r) stage.places[r] = padded(r << stage.shift, job.layout.slot_bits());
    }
    shift += bits;
  }
}

template <class T>
void plan_steps(TransformJob<T>& job) {
  const int slot_bits = job.layout.slot_bits();
  job.step_count = 1 << std::max(job.tiles.piece.point_bits() + slot_bits - block_bits, 0);
  for (int i = 0; i < job.step_count; ++i) {
    TransformStep& step = job.steps[i];
    int rest = i;
    int shift = slot_bits;
    for (int axis = 2; axis >= 0; --axis) {
      const LatticeAxis& along = job.tiles.operand.axes[axis].lattice;
      const int bits = job.tiles.piece.length_bits[axis] - job.layout.thread_bits[axis];
      const int point = (rest & ((1 << bits) - 1)) << job.layout.thread_bits[axis];
      step.positions.at[axis] = static_cast<int>(point * along.point_step);
      step.bytes += point * along.point_step * along.byte_step;
      step.places += padded(point << shift, slot_bits);
      rest >>= bits;
      shift += job.tiles.piece.length_bits[axis];
    }
  }
}

}  // namespace

template <class T>
int channel_chunks(const TileOperand& operand, const TilePiece& piece) {
  return static_cast<int>(detail::ceil_div(operand.channels, 1 << layout_for<T>(operand, piece).lane_bits));
}

template <class T>
TransformJob<T> plan_transform(const TileSpectra<T>& tiles) {
  TransformJob<T> job{};
  job.tiles = tiles;
  job.layout = layout_for<T>(tiles.operand, tiles.piece);
  job.phases = Divisor<int>(tiles.operand.phases());
  job.chunks = Divisor<int>(channel_chunks<T>(tiles.operand, tiles.piece));
  job.units = tiles.piece.rows() * job.chunks.value * job.phases.value;
  plan_stages(job);
  plan_steps(job);
  return job;
}

template int channel_chunks<float>(const TileOperand&, const TilePiece&);
template int channel_chunks<double>(const TileOperand&, const TilePiece&);
template TransformJob<float> plan_transform(const TileSpectra<float>&);
template TransformJob<double> plan_transform(const TileSpectra<double>&);

}  // namespace argand::kernels::cuda
