#include <argand/kernels/cpu/linalg/lane_batch.hpp>

#include <cstdlib>

namespace argand::kernels::cpu {
namespace {

/// An empty range stands for all columns.
Range or_all_columns(Range columns, const Matrix& source) {
  return columns.size() > 0 ? columns : Range{0, source.columns.count()};
}

/// Copies `count` evenly spaced matrices between the operand, whose first is `first`, and packed ones.
void stage_matrices(const Strided& first, int64_t matrix_step, const Strided& staged, int64_t count, int64_t rows,
                    int64_t columns, bool reads) {
  const auto copy = [reads](const Strided& theirs, const Strided& ours, int64_t length, int64_t lines) {
    reads ? convert(theirs, ours, length, lines) : convert(ours, theirs, length, lines);
  };
  const int64_t pitch = rows * staged.row_step;
  if (rows == 1 || first.row_step == columns * first.step) {
    copy({first.data, first.dtype, first.step, matrix_step}, {staged.data, staged.dtype, staged.step, pitch},
         rows * columns, count);
  } else if (count < rows) {
    for (int64_t i = 0; i < count; ++i) {
      copy({first.data + i * matrix_step, first.dtype, first.step, first.row_step}, staged.at(i * rows, 0), columns,
           rows);
    }
  } else {
    for (int64_t i = 0; i < rows; ++i) {
      copy({first.at(i, 0).data, first.dtype, first.step, matrix_step},
           {staged.at(i, 0).data, staged.dtype, staged.step, pitch}, columns, count);
    }
  }
}

}  // namespace

LaneBatch::LaneBatch(const View& result, DType arithmetic)
    : arithmetic_(real_dtype(arithmetic)),
      kernels_(lane_kernels(arithmetic)),
      lanes_(kernels_.lanes),
      count_(result.count() / (result.shape[-2] * result.shape[-1])) {}

LaneOperand LaneBatch::add(const View& view, DType dtype, bool any_order, int64_t most_columns) {
  const int row = view.rank() - 2;
  const int column = row + 1;
  const Matrix source(view, detail::row_major_order(row), {row}, {column});
  const bool is_transposed = any_order && view.shape[row] > 1 && view.shape[column] > 1 &&
                             std::abs(view.strides[row]) < std::abs(view.strides[column]);
  const int64_t bytes = view.shape[row] * std::min(view.shape[column], most_columns) * element_size(dtype) * lanes_;
  staging_bytes_ = std::max(staging_bytes_, bytes);
  bytes_ += bytes;
  return {is_transposed ? source.transposed() : source, is_transposed, dtype, bytes_ - bytes};
}

LaneMatrices LaneBatch::place(const LaneOperand& operand, const LaneChunk& chunk, Range columns) const {
  const int64_t rows = operand.source.rows.count();
  const int64_t width = or_all_columns(columns, operand.source).size();
  const int64_t step = lanes_ * element_size(operand.dtype);
  const LaneMatrices held{chunk.workspace + chunk.groups * operand.offset,
                          chunk.groups,
                          rows,
                          width,
                          rows * width * step,
                          width * step,
                          step};
  return operand.is_transposed ? held.transposed() : held;
}

LaneMatrices LaneBatch::load(const LaneOperand& operand, const LaneChunk& chunk, Range columns) const {
  move(operand, chunk, or_all_columns(columns, operand.source), true);
  return place(operand, chunk, columns);
}

void LaneBatch::store(const LaneOperand& operand, const LaneChunk& chunk, Range columns) const {
  move(operand, chunk, or_all_columns(columns, operand.source), false);
}

void LaneBatch::move(const LaneOperand& operand, const LaneChunk& chunk, Range columns, bool into_lanes) const {
  const Matrix& source = operand.source;
  const auto [begin, end] = chunk.matrices;
  const int64_t rows = source.rows.count();
  const int64_t width = columns.size();
  const int64_t size = element_size(operand.dtype);
  const int64_t spare = chunk.groups * lanes_ - (end - begin);
  const auto matrix_at = [&](int64_t index) {
    Strided first = source.at(index, 0, columns.begin);
    if (width == 1) first.step = first.row_step;  // a column is then read as one line
    return first;
  };
  const auto transpose = [&](std::byte* matrices, const std::byte* upcoming) {
    const int64_t numbers = chunk.groups * rows * width * detail::parts(operand.dtype);
    std::byte* const held = chunk.workspace + chunk.groups * operand.offset;
    if (numbers >= lanes_)
      return (into_lanes ? kernels_.into_lanes : kernels_.out_of_lanes)(matrices, held, numbers, upcoming);
    const Strided runs = packed(matrices, arithmetic_, numbers).transposed();
    const Strided vectors = packed(held, arithmetic_, lanes_);
    into_lanes ? convert(runs, vectors, lanes_, numbers) : convert(vectors, runs, lanes_, numbers);
  };

  const Strided first = matrix_at(begin);
  if (spare == 0 && source.dtype == operand.dtype && source.batches.run_from(begin) >= end - begin &&
      source.batches.step() == rows * width * size && (rows == 1 || first.row_step == width * size) &&
      (width == 1 || first.step == size)) {
    const bool has_next = source.batches.run_from(begin) >= 2 * (end - begin);
    return transpose(first.data, first.data + (has_next ? (end - begin) * source.batches.step() : 0));
  }

  const Strided staged = packed(chunk.workspace + chunk.groups * bytes_, operand.dtype, width);
  if (!into_lanes) transpose(staged.data, staged.data);
  for (int64_t i = begin; i < end;) {
    const int64_t count = std::min(source.batches.run_from(i), end - i);
    stage_matrices(matrix_at(i), source.batches.step(), staged.at((i - begin) * rows, 0), count, rows, width,
                   into_lanes);
    i += count;
  }
  if (!into_lanes) return;
  std::byte* const last = staged.at((end - begin - 1) * rows, 0).data;
  convert(packed(last, operand.dtype), packed(last + rows * width * size, operand.dtype, rows * width), rows * width,
          spare);
  transpose(staged.data, staged.data);
}

}  // namespace argand::kernels::cpu
