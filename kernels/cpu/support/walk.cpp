#include <argand/kernels/cpu/support/walk.hpp>

#include <cstdlib>

namespace argand::kernels::cpu {
namespace {

/// Calls `move(elements, buffer, count, rows)` on as few rectangles as cover the range.
template <class Move>
void for_each_rectangle(const Sequence& sequence, Range range, const Strided& buffer, const Move& move) {
  const Walk& walk = sequence.walk;
  for (int64_t i = range.begin; i < range.end;) {
    const int64_t count = std::min(walk.run_from(i), range.end - i);
    int64_t rows = 1;
    if (count == walk.run_length() && !walk.is_even()) {
      rows = std::min((range.end - i) / count, walk.runs_in_line() - i / count % walk.runs_in_line());
    }
    move(Strided{sequence.data + walk.byte_offset(i), sequence.dtype, walk.step(), walk.run_step()},
         packed(buffer.at(0, i - range.begin).data, buffer.dtype, count), count, rows);
    i += count * rows;
  }
}

template <class Move>
void for_each_rectangle(const Matrix& matrix, int64_t batch, Range rows, Range columns, const Strided& buffer,
                        const Move& move) {
  for (int64_t row = rows.begin; row < rows.end;) {
    const int64_t height = std::min(matrix.rows.run_from(row), rows.end - row);
    for (int64_t column = columns.begin; column < columns.end;) {
      const int64_t width = std::min(matrix.columns.run_from(column), columns.end - column);
      move(matrix.at(batch, row, column), buffer.at(row - rows.begin, column - columns.begin), width, height);
      column += width;
    }
    row += height;
  }
}

void convert_back(const Strided& elements, const Strided& buffer, int64_t count, int64_t rows) {
  convert(buffer, elements, count, rows);
}

}  // namespace

Walk::Walk(const View& view, const Shape& dims) : rank_(0) {
  const int64_t size = element_size(view.dtype);
  for (int i = dims.size() - 1; i >= 0; --i) {
    const int64_t length = view.shape[dims[i]];
    if (length == 1) continue;
    const int64_t step = view.strides[dims[i]] * size;
    count_ *= length;
    if (rank_ > 0 && step == steps_[rank_ - 1] * sizes_[rank_ - 1]) {
      sizes_[rank_ - 1] *= length;
    } else {
      sizes_[rank_] = length;
      steps_[rank_++] = step;
    }
  }
  if (rank_ == 0) steps_[rank_++] = size;
}

void Sequence::read(Range range, void* buffer, DType as) const {
  for_each_rectangle(*this, range, packed(buffer, as), convert);
}

void Sequence::write(Range range, void* buffer, DType from) const {
  for_each_rectangle(*this, range, packed(buffer, from), convert_back);
}

Matrix Matrix::transposed() const {
  Matrix result = *this;
  std::swap(result.rows, result.columns);
  return result;
}

bool Matrix::is_row_major() const {
  return rows.count() == 1 || (columns.count() > 1 && std::abs(columns.step()) <= std::abs(rows.step()));
}

void Matrix::read(int64_t batch, Range row_range, Range column_range, const Strided& buffer) const {
  for_each_rectangle(*this, batch, row_range, column_range, buffer, convert);
}

void Matrix::write(int64_t batch, Range row_range, Range column_range, const Strided& buffer) const {
  for_each_rectangle(*this, batch, row_range, column_range, buffer, convert_back);
}

}  // namespace argand::kernels::cpu
