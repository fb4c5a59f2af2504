#include <argand/kernels/cpu/conv/fourier/tile_workers.hpp>
#include <argand/kernels/cpu/gemm/product.hpp>

namespace argand::kernels::cpu {

using detail::Buffer;
using detail::ceil_div;

TileWorkers::TileWorkers(const ConvProblem& problem, const TilePlan& plan)
    : arithmetic(product_arithmetic({problem.input.dtype, problem.weight.dtype, problem.output.dtype})),
      kernels(tile_kernels(arithmetic)),
      grid(problem),
      tiling(problem, grid, plan.lengths),
      frequencies(plan.lengths[0] * plan.lengths[1] * plan.lengths[2]),
      weights(grid.signal_channels, ceil_div(grid.other_channels, kernels.lanes), kernels),
      plan_(plan),
      computes_weight_(problem.computed == ConvOperand::weight),
      rows_{0, grid.signal_channels},
      vectors_{0, ceil_div(grid.other_channels, kernels.lanes)},
      line_length_(plan.slab_rows > 0 ? plan.lengths[plan.first_axis()] : 1),
      line_taps_(plan.slab_rows > 0 ? tiling.taps[plan.first_axis()] : 1),
      slab_(plan.slab_rows, TilePlan::slab_vectors, kernels),
      workers_(plan.threads) {
  weight_bytes = frequencies / line_length_ * line_taps_ * weights.frequency_step;
}

TileWorkers::Worker& TileWorkers::worker(int64_t index) {
  std::optional<Worker>& slot = workers_[index];
  if (slot) return *slot;
  const Triple& lengths = plan_.lengths;
  return slot.emplace(
      Worker{index,
             {tiling.signal, arithmetic, lengths, lengths},
             {tiling.other, arithmetic, tiling.kept, lengths},
             {tiling.weight, arithmetic, tiling.taps, lengths, plan_.slab_rows > 0 ? plan_.first_axis() : -1},
             Buffer(kernels.product_scratch_bytes(computes_weight_ ? rows_.end : plan_.block)),
             Buffer(line_length_ * slab_.frequency_step)});
}

TileWorkers::Block& TileWorkers::block_of(Worker& owner) const {
  if (owner.block) return *owner.block;
  Spectra signal(plan_.block, ceil_div(rows_.end, kernels.lanes), kernels);
  Spectra other(plan_.block, vectors_.end, kernels);
  // Products that run in order overwrite the spectra that they have used up, which halves what the cache must hold.
  const bool overlaps = !computes_weight_ && !plan_.shared;
  if (overlaps) signal.frequency_step = other.frequency_step = std::max(signal.frequency_step, other.frequency_step);
  const int64_t lead = (overlaps ? line_length_ : frequencies) * other.frequency_step;
  Buffer memory(lead + frequencies * signal.frequency_step);
  std::byte* data = memory.data();
  return owner.block.emplace(Block{std::move(memory), signal.at(data + lead), other.at(data)});
}

void TileWorkers::for_each_piece(const Spectra& stored, Worker* alone,
                                 const std::function<void(Worker&, const Piece&)>& multiply) {
  if (plan_.slab_rows == 0) {
    return for_each(frequencies, alone, [&](Worker& worker, int64_t frequency) {
      const std::span next(stored.from(frequency + 1).data, stored.from(std::min(frequency + 2, frequencies)).data);
      multiply(worker, {frequency, rows_, vectors_, stored.from(frequency).matrix(), next});
    });
  }
  const int64_t panels = vectors_.pieces(TilePlan::slab_vectors);
  for_each(frequencies / line_length_ * panels, alone, [&](Worker& worker, int64_t task) {
    const int64_t line = task / panels;
    const Range vectors = vectors_.piece(task % panels, TilePlan::slab_vectors);
    const Spectra slab = slab_.at(worker.slab.data());
    for (int64_t i = 0; i < rows_.pieces(plan_.slab_rows); ++i) {
      const Range rows = rows_.piece(i, plan_.slab_rows);
      const Spectra taps = stored.from(line * line_taps_, rows.begin, vectors.begin);
      if (!computes_weight_) worker.weight.complete(taps, line_taps_, slab, line_length_, rows.size(), vectors.size());
      for (int64_t k = 0; k < line_length_; ++k) {
        multiply(worker, {line * line_length_ + k, rows, vectors, slab.from(k).matrix(), {}});
      }
      if (computes_weight_) worker.weight.complete(slab, line_length_, taps, line_taps_, rows.size(), vectors.size());
    }
  });
}

}  // namespace argand::kernels::cpu
