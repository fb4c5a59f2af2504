#include <argand/kernels/cpu/scan/line_tiles.hpp>

namespace argand::kernels::cpu {
namespace {

constexpr int64_t staging_bytes = scan_tile_elements * element_size(cf64);

}  // namespace

LineTiles::LineTiles(const ScanProblem& problem, const View& view, bool reverse) : reverse_(reverse) {
  if (!view) return;
  Shape line_dims;
  for (const int64_t dim : problem.output.order()) {
    if (dim != problem.dim) line_dims.push_back(dim);
  }
  elements_ = Matrix(view, {}, {problem.dim}, line_dims);
}

bool LineTiles::has_long_rows() const {
  return elements_.columns.step() == element_size(elements_.dtype) && elements_.columns.run_length() >= 16;
}

/// `convert` is fast at transposing and at widening, but not at both at once.
bool LineTiles::needs_staging(Range lines, const Strided& tile) const {
  return tile.dtype != elements_.dtype && lines.size() > 1 && !has_long_rows();
}

Range LineTiles::in_memory_order(Range steps) const {
  const int64_t length = elements_.rows.count();
  return reverse_ ? Range{length - steps.end, length - steps.begin} : steps;
}

/// It is the tile that is walked backwards, so that the operand's elements stay adjacent.
Strided LineTiles::in_memory_order(const Strided& tile, Range steps) const {
  return reverse_ ? Strided{tile.at(steps.size() - 1, 0).data, tile.dtype, tile.step, -tile.row_step} : tile;
}

void LineTiles::read(Range steps, Range lines, const Strided& tile) const {
  if (!needs_staging(lines, tile)) {
    return elements_.read(0, in_memory_order(steps), lines, in_memory_order(tile, steps));
  }
  alignas(64) std::byte staging[staging_bytes];
  const Strided staged = packed(staging, elements_.dtype, lines.size());
  elements_.read(0, in_memory_order(steps), lines, in_memory_order(staged, steps));
  convert(staged, tile, lines.size(), steps.size());
}

void LineTiles::write(Range steps, Range lines, const Strided& tile) const {
  if (!needs_staging(lines, tile)) {
    return elements_.write(0, in_memory_order(steps), lines, in_memory_order(tile, steps));
  }
  alignas(64) std::byte staging[staging_bytes];
  const Strided staged = packed(staging, elements_.dtype, lines.size());
  convert(tile, staged, lines.size(), steps.size());
  elements_.write(0, in_memory_order(steps), lines, in_memory_order(staged, steps));
}

}  // namespace argand::kernels::cpu
